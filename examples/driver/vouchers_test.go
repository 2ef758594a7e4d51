package vouchers

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle/oracletest"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/driver/actiontest"
)

func TestTheOracleConforms(t *testing.T) {
	oracletest.Run(t, func(t *testing.T) oracletest.System {
		s := startServer(t)
		at := func(code string) int {
			return slices.IndexFunc(s.vouchers, func(v voucher) bool { return v.Code == code })
		}
		return oracletest.System{
			Oracle: &reader{s.service()}, Surface: "issued", ID: "code", Value: "amount",
			Insert: func(rows ...oracletest.Row) {
				for _, row := range rows {
					s.locked(func() { s.vouchers = append(s.vouchers, voucher{row.ID, row.Value}) })
				}
			},
			Update: func(row oracletest.Row) { s.locked(func() { s.vouchers[at(row.ID)].Amount = row.Value }) },
			Delete: func(code string) { s.locked(func() { s.vouchers = slices.Delete(s.vouchers, at(code), at(code)+1) }) },
			Break: func() func() {
				s.setFault(actiontest.Refuse)
				return func() { s.setFault("") }
			},
		}
	})
}

func TestTheActionConforms(t *testing.T) {
	actiontest.Run(t, func(t *testing.T) actiontest.System {
		s := startServer(t)
		return actiontest.System{
			Actuator: &issuer{s.service()}, API: `custom: {code: "${item.id}", amount: 5}`,
			Received: func() (codes []string) {
				s.locked(func() { codes = slices.Clone(s.received) })
				return codes
			},
			Contacts: func() (n int) {
				s.locked(func() { n = s.contacts })
				return n
			},
			Break: s.setFault,
		}
	})
}

// run seals, authorizes and runs the workflow for three vouchers.
func run(t *testing.T, s *server) *runner.Result {
	dir := t.TempDir()
	keys := map[string]ed25519.PrivateKey{}
	for _, role := range []string{"author", "controller", "runner"} {
		key, err := gate.GenerateKey(filepath.Join(dir, role))
		require.NoError(t, err)
		keys[role] = key
	}
	text, err := os.ReadFile("deployment.yaml")
	require.NoError(t, err)
	file := filepath.Join(dir, "deployment.yaml")
	require.NoError(t, os.WriteFile(file, bytes.ReplaceAll(text, []byte("127.0.0.1:7000"), []byte(s.service().Address)), 0o600))
	deployment, err := gate.LoadDeployment(file)
	require.NoError(t, err)

	t.Setenv("VOUCHERS_TOKEN", token)
	r, err := runner.Open(t.Context(), deployment, runner.Options{Kinds: Kinds()})
	require.NoError(t, err)
	defer r.Close()

	workflow, err := gate.LoadWorkflow(".")
	require.NoError(t, err)
	sealed, err := gate.Seal(workflow, keys["author"])
	require.NoError(t, err)
	var request runner.Request
	request.Bundle, err = r.OpenBundle(sealed)
	require.NoError(t, err)
	for _, code := range []string{"V-1", "V-2", "V-3"} {
		item := gate.Row{"code": {Type: gate.Text, Text: code}, "amount": {Type: gate.Decimal, Text: "12.50"}}
		request.Inputs.Items = append(request.Inputs.Items, item)
	}
	store, err := r.StoreID(t.Context())
	require.NoError(t, err)
	toSign := gate.Request{Bundle: request.Bundle, Inputs: request.Inputs, Deployment: deployment.Digest(), Store: store}
	request.Authorization, err = gate.Authorize(toSign, keys["controller"], time.Now(), time.Hour)
	require.NoError(t, err)

	result, err := r.Run(t.Context(), request)
	require.NoError(t, err)
	return result
}

func TestARunIsVerified(t *testing.T) {
	s := startServer(t)
	result := run(t, s)
	assert.Equal(t, runner.Verified, result.Outcome, result.Reason)
	s.locked(func() { assert.Equal(t, []voucher{{"V-1", "12.50"}, {"V-2", "12.50"}, {"V-3", "12.50"}}, s.vouchers) })
}

func TestALostWriteIsCaught(t *testing.T) {
	s := startServer(t)
	s.locked(func() { s.lose = "V-2" })
	result := run(t, s)
	assert.Equal(t, runner.ReconciliationRequired, result.Outcome)
	assert.Contains(t, result.Reason, "V-2: issue: the target acknowledged the write, but its effects are not there")
	s.locked(func() {
		assert.Equal(t, []string{"V-1", "V-2"}, s.received, "nothing is sent again, and nothing follows")
	})
}
