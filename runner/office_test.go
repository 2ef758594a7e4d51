package runner_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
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

// An office is what the examples work in: keys, a deployment, and a bank that lists its payments in a file.
type office struct {
	dir                string
	bank               *httptest.Server
	author, controller ed25519.PrivateKey
	deployment         *gate.Deployment
	runner             *runner.Runner
	lost               sync.Map
}

func newOffice() *office {
	o := &office{dir: must(os.MkdirTemp("", "example"))}
	o.bank = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		id := strings.TrimPrefix(r.URL.Path, "/pay/")
		if _, lost := o.lost.LoadAndDelete(id); !lost {
			o.save(id)
		}
	}))
	o.save("id")
	must(0, os.WriteFile(o.path("deployment.yaml"), fmt.Appendf(nil, exampleDeployment, o.bank.URL), 0o644))
	o.author, o.controller = must(gate.GenerateKey(o.path("author"))), must(gate.GenerateKey(o.path("controller")))
	must(gate.GenerateKey(o.path("runner")))
	o.deployment = must(gate.LoadDeployment(o.path("deployment.yaml")))
	o.runner = must(runner.Open(context.Background(), o.deployment, runner.Options{}))
	return o
}

func (o *office) path(name string) string { return filepath.Join(o.dir, name) }

func (o *office) save(line string) {
	file := must(os.OpenFile(o.path("paid.csv"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644))
	must(fmt.Fprintln(file, line))
	must(0, file.Close())
}

// lose makes the bank acknowledge a payment once without saving it.
func (o *office) lose(id string) { o.lost.Store(id, true) }

func (o *office) authorized(ids ...string) (request runner.Request) {
	request.Bundle = must(gate.OpenBundle(must(gate.Seal(must(gate.ParseWorkflow([]byte(exampleWorkflow), nil)), o.author))))
	for _, id := range ids {
		request.Inputs.Items = append(request.Inputs.Items, gate.Row{"id": {Type: gate.Text, Text: id}})
	}
	store := must(o.runner.StoreID(context.Background()))
	toSign := gate.Request{Bundle: request.Bundle, Inputs: request.Inputs, Deployment: o.deployment.Digest(), Store: store}
	request.Authorization = must(gate.Authorize(toSign, o.controller, time.Now(), time.Hour))
	return request
}

func (o *office) close() {
	o.runner.Close()
	o.bank.Close()
	os.RemoveAll(o.dir)
}
