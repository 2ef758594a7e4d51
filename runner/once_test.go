package runner_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

func TestASecondKeyParameterKeepsClaims(t *testing.T) {
	w := debits(t, "db.accounts", "a\n")
	w.edit("workflow.yaml", "items: {key: n,", "params: {period: text, day: text}\nitems: {key: [n, params.period],")
	w.on("debit a", w.does(debitAccount))
	w.expect(w.post("2026-01", "mon"), verified)
	w.edit("workflow.yaml", "params.period]", "params.period, params.day]")
	w.on("debit a", w.does(debitAccount))
	assert.Equal(t, verified, w.post("2026-01", "mon").Outcome)
	assert.Equal(t, "90", w.query(accountBalance))
}

func TestAResentWriteIsNotConfirmedByAnotherItem(t *testing.T) {
	w := debits(t, "db.purse", "a\nb\n")
	w.edit("workflow.yaml", "items: {key: n,", "on_halt: next_item\nitems: {key: n, lock: \"${'one'}\",")
	w.on("debit a", answer(409))
	w.on("debit b", answer(502))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Resend))
	w.on("debit a", w.does(debitWallet))
	w.on("debit b", w.does(debitWallet))
	assert.Equal(t, inDoubt, w.resume(r).Outcome)
}

func TestOneChangeDoesNotConfirmTwoParallelItems(t *testing.T) {
	w := debits(t, "db.purse", "a\nb\n")
	var both sync.WaitGroup
	both.Add(2)
	landed := make(chan struct{})
	w.on("debit a", func(http.ResponseWriter, func()) { both.Done(); both.Wait(); w.exec(debitWallet); close(landed) })
	w.on("debit b", func(out http.ResponseWriter, _ func()) { both.Done(); <-landed; out.WriteHeader(http.StatusConflict) })
	request := w.request()
	request.Parallel = 2
	assert.Equal(t, inDoubt, w.runIn(t.Context(), request).Outcome)
}

func TestSkippedAfterStepsAreNotDoneAgain(t *testing.T) {
	w := newBatchWorld(t, "on_halt: next_item\nafter_halt: once\n")
	w.edit("workflow.yaml", "  - id: close\n", "  - id: close\n    if_done: skip\n")
	w.exec(`INSERT INTO log VALUES ('T1+T3', 'closed')`)
	r := w.resume(w.run())
	assert.Equal(t, 1, strings.Count(w.batches(), "T1"), "%s: %s", r.Outcome, w.batches())
}

func TestOneDeleteDoesNotConfirmTwoItems(t *testing.T) {
	w := newWorld(t)
	w.exec(`INSERT INTO transfers (ref) VALUES ('voucher')`)
	w.put("items.csv", "n\na\nb\n")
	w.put("workflow.yaml", `countersign: 1
name: vouchers
items: {key: n, fields: {n: text}}
steps:
  - id: take
    require: {surface: db.accounts, where: {number: "009"}}
    api: {target: bank, path: /take, json: {ref: "${item.n}"}}
    effects: {delete: db.transfers, where: {ref: voucher}}
`)
	// The first request waits until the other item has either stopped or sent its own.
	other := make(chan struct{})
	arrived, release := atomic.Bool{}, sync.OnceFunc(func() { close(other) })
	take := func(out http.ResponseWriter, _ func()) {
		if arrived.Swap(true) {
			release()
			out.WriteHeader(http.StatusConflict)
			return
		}
		<-other
		w.exec(`DELETE FROM transfers`)
	}
	w.on("take a", take)
	w.on("take b", take)
	w.progress = func(e runner.Event) {
		if e.Kind == "stopped" {
			release()
		}
	}
	request := w.request()
	request.Parallel = 2
	r := w.runIn(t.Context(), request)
	assert.ElementsMatch(t, []runner.Outcome{verified, runner.HaltedBeforeEffect}, []runner.Outcome{r.Items[0].Outcome, r.Items[1].Outcome})
	assert.Contains(t, r.Reason, "another item is changing the record")
}

func TestAKeyThatAnotherRecordHasTakenIsNotWrittenTo(t *testing.T) {
	w := newWorld(t)
	w.exec(`CREATE TABLE notes (id INTEGER PRIMARY KEY, ref TEXT, state TEXT)`)
	w.put("items.csv", "n\na\n")
	w.put("workflow.yaml", `countersign: 1
name: notes
items: {key: n, fields: {n: text}}
steps:
  - id: open
    require: {surface: db.accounts, where: {number: "009"}}
    api: {target: bank, path: /open, json: {ref: "${item.n}"}}
    effects: {insert: db.notes, where: {ref: "${item.n}"}, has: {state: open}, as: note}
  - id: shut
    require: {surface: db.accounts, where: {number: "009"}}
    api: {target: bank, path: /shut, json: {ref: "${item.n}"}}
    effects: {update: db.notes, where: {id: "${note.id}"}, has: {state: shut}}
`)
	w.on("open a", w.does(`INSERT INTO notes (ref, state) VALUES ('a', 'open')`))
	w.on("shut a", answer(409))
	r := w.run()
	w.exec(`DELETE FROM notes`)
	r = w.resume(r)
	require.NoError(t, w.decide(r, gate.Accept))
	r = w.resume(r)
	w.exec(`INSERT INTO notes (ref, state) VALUES ('theirs', 'open')`)
	r = w.resume(r)
	require.NoError(t, w.decide(r, gate.Accept))
	w.on("shut a", w.does(`UPDATE notes SET state = 'shut'`))
	r = w.resume(r)
	assert.Equal(t, "open", w.query(`SELECT state FROM notes`))
	assert.Contains(t, r.Reason, "may now be another record's")
}
