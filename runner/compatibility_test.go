package runner_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

// The sample is a run whose first payment was resent by a decision, and whose
// second is in doubt. Its keys sign nothing else. Never regenerate it.
func TestVersion1StillOpens(t *testing.T) {
	w := &world{T: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(w.dir, os.DirFS("testdata/v1")))
	stored, err := runner.Verify(w.path("run"), w.keys())
	require.NoError(t, err)
	assert.Equal(t, inDoubt, stored.Outcome)

	request, err := gate.OpenRequest([]byte(w.read("request.json")))
	require.NoError(t, err)
	authorization, err := gate.OpenAuthorization([]byte(w.read("run/authorization.json")))
	require.NoError(t, err)
	assert.Equal(t, []string{authorization.Bundle, authorization.Inputs, authorization.Deployment},
		[]string{request.Bundle.Digest(), request.Inputs.Digest(), w.deployment().Digest()}, "no digest may change")

	_, err = w.runner().Decide(t.Context(), stored.Run, []byte(w.read("decision.json")))
	require.NoError(t, err)
	// The payment has landed after all, so the resume has nothing to send.
	w.extend("paid.csv", "P-2,7.00\n")
	r := w.resume(&runner.Result{Run: stored.Run})
	w.expect(r, verified, verified, verified)
	assert.Equal(t, []int{3, 2}, []int{r.Writes, r.Decisions})
}

// The sample is a run under version 2 of the rules, with a parameter in its key. It
// left out one payment as done, made one, and has one in doubt. Never regenerate it.
func TestVersion2StillOpens(t *testing.T) {
	w := &world{T: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(w.dir, os.DirFS("testdata/v2")))
	stored, err := runner.Verify(w.path("run"), w.keys())
	require.NoError(t, err)
	assert.Equal(t, inDoubt, stored.Outcome)

	w.extend("paid.csv", "P-3,3.00\n")
	r := w.resume(&runner.Result{Run: stored.Run})
	w.expect(r, verified, verified, verified)
	assert.Equal(t, []int{2, 1}, []int{r.Writes, len(r.Skipped)})
}
