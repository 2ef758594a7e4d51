package refunds_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/examples/refunds"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

// run runs a new project unchanged, apart from the port.
func run(t *testing.T, faults ...fixtures.Fault) *runner.Result {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	require.NoError(t, refunds.Create(dir))
	shop, err := fixtures.Open(dir, fixtures.Options{Faults: faults, Wrap: fixtures.ShopLock("the-token")})
	require.NoError(t, err)
	defer shop.Close()
	text, err := os.ReadFile(path("deployment.yaml"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path("deployment.yaml"), bytes.Replace(text, []byte("http://127.0.0.1:8080"), []byte(shop.URLs()[fixtures.Shop]), 1), 0o644))

	d, err := gate.LoadDeployment(path("deployment.yaml"))
	require.NoError(t, err)
	w, err := gate.LoadWorkflow(dir)
	require.NoError(t, err)
	items, err := worklist.Read(path("items.csv"), w.Items)
	require.NoError(t, err)
	author, err := gate.LoadPrivateKey(path("keys/author.key"))
	require.NoError(t, err)
	controller, err := gate.LoadPrivateKey(path("keys/controller.key"))
	require.NoError(t, err)
	r, err := runner.Open(t.Context(), d, runner.Options{Getenv: func(string) string { return "the-token" }})
	require.NoError(t, err)
	defer r.Close()

	sealed, err := gate.Seal(w, author)
	require.NoError(t, err)
	request := runner.Request{Inputs: gate.Inputs{Items: items}}
	request.Bundle, err = r.OpenBundle(sealed)
	require.NoError(t, err)
	store, err := r.StoreID(t.Context())
	require.NoError(t, err)
	request.Authorization, err = gate.Authorize(gate.Request{Bundle: request.Bundle, Inputs: request.Inputs, Deployment: d.Digest(), Store: store}, controller, time.Now(), time.Hour)
	require.NoError(t, err)
	result, err := r.Run(t.Context(), request)
	require.NoError(t, err)
	assert.Len(t, shop.Log().Fired, len(faults))
	return result
}

func TestRunsAsItStands(t *testing.T) {
	result := run(t)
	assert.Equal(t, runner.Verified, result.Outcome, result.Reason)
	assert.Equal(t, 9, result.Confirmed)
}

func TestTheTutorialsOtherLiesAreCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("each waits out the settle deadline")
	}
	for class, evidence := range map[string]string{
		"duplicate":                  "db.refunds",
		"wrong_value.refunds.amount": "1200.01",
		"wrong_record":               "db.",
		"sibling_edited":             "310.01",
	} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			fault, err := fixtures.ParseFault(class + "@refund:A-2")
			require.NoError(t, err)
			result := run(t, fault)
			assert.Equal(t, runner.ReconciliationRequired, result.Outcome)
			assert.Contains(t, result.Reason, evidence)
			assert.Equal(t, 4, result.Writes, "no mail follows the faulty refund")
		})
	}
}
