package runner_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

const exampleWorkflow = `
countersign: 1
name: payments
items: {key: id, fields: {id: text}}
steps:
  - id: pay
    require: {surface: paid, where: {id: "${item.id}"}, count: 0}
    api: {target: bank, path: "/pay/${item.id}"}
    effects: {insert: paid, where: {id: "${item.id}"}}
`

const exampleDeployment = `
countersign: 1
store: store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
targets: {bank: {url: "%s"}}
oracles: {paid: {csv: paid.csv}}
settle: {deadline: 50ms, quiet: 0s}
`

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A bank that answers 200 and saves nothing does not get past a run.
func Example() {
	bank := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer bank.Close()
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	must(0, os.WriteFile(filepath.Join(dir, "paid.csv"), []byte("id\n"), 0o644))
	must(0, os.WriteFile(filepath.Join(dir, "deployment.yaml"), fmt.Appendf(nil, exampleDeployment, bank.URL), 0o644))
	author := must(gate.GenerateKey(filepath.Join(dir, "author")))
	controller := must(gate.GenerateKey(filepath.Join(dir, "controller")))
	must(gate.GenerateKey(filepath.Join(dir, "runner")))

	deployment := must(gate.LoadDeployment(filepath.Join(dir, "deployment.yaml")))
	r := must(runner.Open(ctx, deployment, runner.Options{}))
	defer r.Close()

	bundle := must(r.OpenBundle(must(gate.Seal(must(gate.ParseWorkflow([]byte(exampleWorkflow), nil)), author))))
	inputs := gate.Inputs{Items: []gate.Row{{"id": {Type: gate.Text, Text: "P-1"}}}}
	toSign := gate.Request{Bundle: bundle, Inputs: inputs, Deployment: deployment.Digest(), Store: must(r.StoreID(ctx))}
	authorization := must(gate.Authorize(toSign, controller, time.Now(), time.Hour))

	result := must(r.Run(ctx, runner.Request{Bundle: bundle, Inputs: inputs, Authorization: authorization}))
	fmt.Println(result.Outcome)
	fmt.Println(result.Reason)
	// Output:
	// RECONCILIATION_REQUIRED
	// P-1: pay: the target acknowledged the write, but its effects are not there: in paid where id = "P-1", the record is not there
}
