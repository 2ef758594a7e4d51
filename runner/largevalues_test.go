package runner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

// withContract gives the bank a large value that no step reads.
func withContract(t *testing.T) *world {
	w := newWorld(t)
	w.exec(`CREATE TABLE contracts (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO contracts VALUES (1, ?)`, strings.Repeat("whereas ", 1000))
	return w
}

func TestAChangedLargeValueIsJournaledByItsDigest(t *testing.T) {
	w := withContract(t)
	w.on("book T2", w.also(`UPDATE contracts SET body = body || 'amended'`))
	r := w.run()
	w.expect(r, inDoubt)
	assert.Regexp(t, `body went from "\[8000 bytes, sha256:\w{64}]" to "\[8007 bytes, sha256:\w{64}]"`, r.Reason)
	require.NoError(t, w.decide(r, gate.Accept))
	r = w.resume(r)
	assert.Equal(t, allCalls, w.sent())
	w.expect(r, r.Outcome) // exports the evidence
	assert.NotEqual(t, inDoubt, r.Outcome)
	assert.NotContains(t, w.read("out/journal.jsonl"), "whereas")
}

func TestAForeignRuleReadsLargeValuesWhole(t *testing.T) {
	w := withContract(t)
	w.extend("deployment.yaml", "    foreign: after.body == before.body + 'signed'\n")
	w.on("book T1", w.also(`UPDATE contracts SET body = body || 'signed'`))
	w.on("book T2", w.also(`UPDATE contracts SET body = body || 'signed'`))
	w.on("book T3", w.also(`UPDATE contracts SET body = body || 'voided'`))
	w.expect(w.run(), inDoubt)
	assert.Equal(t, "book T1, release T1, book T2, release T2, book T3", w.sent())
	assert.NotContains(t, w.read("out/journal.jsonl"), "whereas")
}

func TestALargeRecordWithNoKeyIsStillTheStepsOwn(t *testing.T) {
	w := newWorld(t)
	w.exec(`ALTER TABLE log ADD terms TEXT GENERATED ALWAYS AS (printf('%.5000c', 'x'))`)
	w.on("book T2", w.also(`DELETE FROM log WHERE transfer = '1'`))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Accept))
	r = w.resume(r)
	require.Equal(t, allCalls, w.sent())
	assert.NotEqual(t, verified, r.Items[0].Outcome, "its log record is gone")
}
