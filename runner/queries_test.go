package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

func TestALateInsertOnAWatchedQueryNeedsANewRecord(t *testing.T) {
	w := newWorld(t)
	w.extend("deployment.yaml", "    queries:\n      notices: SELECT transfer FROM log\n")
	w.exec(`INSERT INTO log VALUES ('Zed', 'old')`)
	w.oneWrite("", `effects: [{update: db.accounts, where: {number: "009"}, has: {iban: new}, as: acc},
  {insert: db.notices, where: {transfer: "${acc.owner}"}}]`, `UPDATE accounts SET iban = 'new' WHERE number = '009'`)
	assert.Equal(t, inDoubt, w.run().Outcome)
}

// notices has item a skip for a record of a query over the log, and item b write one and remove a's.
func notices(t *testing.T) *world {
	w := newWorld(t)
	w.extend("deployment.yaml", "    queries:\n      notices: SELECT transfer FROM log WHERE event = 'closed'\n")
	w.exec(`INSERT INTO log VALUES ('a', 'closed')`)
	w.put("items.csv", "n\na\nb\n")
	w.put("workflow.yaml", `countersign: 1
name: notices
items: {key: n, fields: {n: text}}
steps:
  - id: note
    when: item.n == 'a'
    if_done: skip
    require: {surface: db.accounts, where: {number: "009"}}
    api: {target: bank, path: /close, json: {id: "${item.n}"}}
    effects: {insert: db.notices, where: {transfer: "${item.n}"}}
  - id: pay
    when: item.n == 'b'
    require: {surface: db.accounts, where: {number: "009"}}
    api: {target: bank, path: /pay, json: {amount: "1"}}
    effects: {insert: db.transfers, where: {account: "009", amount: 1}}
`)
	w.on("pay", w.also(`DELETE FROM log`))
	return w
}

func TestRemovingWhatASkipOnAWatchedQueryRestsOnMarksItsItem(t *testing.T) {
	w := notices(t)
	r := w.run()
	require.NoError(t, w.decide(r, gate.Accept))
	assert.Equal(t, runner.PartiallyCompleted, w.resume(r).Outcome)
}

func TestAForeignRuleDoesNotExcuseALostEffectOnAQuery(t *testing.T) {
	w := notices(t)
	w.extend("deployment.yaml", "    foreign: surface == 'log'\n")
	w.exec(`DELETE FROM log`)
	assert.Equal(t, inDoubt, w.run().Outcome)
}

func TestATwinOnAQueryShowsAfterAStatusChange(t *testing.T) {
	w := newWorld(t)
	w.edit("deployment.yaml", "[sessions,", "[sessions, transfers,")
	w.extend("deployment.yaml", "    queries:\n      paid: {sql: \"SELECT id, ref, state FROM transfers\", key: [id]}\n")
	w.put("items.csv", "n\na\n")
	w.put("workflow.yaml", `countersign: 1
name: notes
items: {key: n, fields: {n: text}}
steps:
  - id: open
    require: {surface: db.accounts, where: {number: "009"}}
    api: {target: bank, path: /open, json: {ref: "${item.n}"}}
    effects: {insert: db.paid, where: {ref: "${item.n}", state: open}, any: [id], as: note}
  - id: shut
    require: {surface: db.accounts, where: {number: "009"}}
    api: {target: bank, path: /shut, json: {ref: "${item.n}"}}
    effects: {update: db.paid, where: {id: "${note.id}"}, has: {state: shut}}
`)
	const insert = `INSERT INTO transfers (ref, state) VALUES ('a', 'open');`
	w.on("open a", w.does(insert))
	w.on("shut a", w.does(insert+`UPDATE transfers SET state = 'shut' WHERE id = 1`))
	r := w.run()
	assert.Equal(t, inDoubt, r.Outcome)
}
