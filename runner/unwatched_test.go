package runner_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

// twoWrites has a write w, and then a write v that logs an event and also does statement.
func (w *world) twoWrites(effects, first, statement string) {
	w.oneWrite("", effects+`}, {id: v, require: {surface: db.accounts, where: {number: "001"}}, api: {target: bank, path: /v, json: {}},
  effects: {insert: db.log, where: {event: v}}`, first)
	w.on("v", func(http.ResponseWriter, func()) { w.exec(`INSERT INTO log (event) VALUES ('v');` + statement) })
}

func TestAnEffectOnAnIgnoredColumnIsReadAgain(t *testing.T) {
	const effects = `effects: {update: db.accounts, where: {number: "009"}, has: {iban: new, seen_at: today}}`
	const first = `UPDATE accounts SET iban = 'new', seen_at = 'today' WHERE number = '009'`
	t.Run("and holds", func(t *testing.T) {
		w := newWorld(t)
		w.twoWrites(effects, first, `UPDATE accounts SET seen_at = 'x' WHERE number = '001'`)
		w.expect(w.run(), verified)
	})
	t.Run("and was undone", func(t *testing.T) {
		w := newWorld(t)
		w.twoWrites(effects, first, `UPDATE accounts SET seen_at = ''`)
		r := w.run()
		w.expect(r, inDoubt)
		assert.Contains(t, r.Reason, `an effect of w no longer holds in db.accounts: where number = "009", seen_at is "", not "today"`)
		require.NoError(t, w.decide(r, gate.Accept))
		r = w.resume(r)
		w.expect(r, verified)
		assert.Contains(t, r.Items[0].Reason, "an accepted change edited a record that w")
	})
	t.Run("and was undone by a write to the same record", func(t *testing.T) {
		w := newWorld(t)
		w.twoWrites(effects, first, `UPDATE accounts SET seen_at = '', owner = 'Zoe' WHERE number = '009'`)
		w.edit("workflow.yaml", "effects: {insert: db.log, where: {event: v}}",
			`effects: [{insert: db.log, where: {event: v}}, {update: db.accounts, where: {number: "009"}, has: {owner: Zoe}}]`)
		w.expect(w.run(), inDoubt)
	})
}

func TestAnEffectOnANamedQueryIsReadAgain(t *testing.T) {
	const queries = `    queries:
      tokens: SELECT token FROM sessions WHERE token LIKE 'mine%'
      events: {sql: "SELECT 'all' AS name, count(*) AS n FROM log", key: [name]}
`
	for statement, want := range map[string]runner.Outcome{
		`INSERT INTO sessions VALUES ('other')`: verified, `DELETE FROM sessions`: inDoubt, `INSERT INTO sessions VALUES ('mine')`: inDoubt,
	} {
		t.Run(statement, func(t *testing.T) {
			w := newWorld(t)
			w.extend("deployment.yaml", queries)
			w.twoWrites(`effects: {insert: db.tokens, where: {token: mine}}`, `INSERT INTO sessions VALUES ('mine')`, statement)
			w.expect(w.run(), want)
		})
	}
	t.Run("a total of watched rows may move on", func(t *testing.T) {
		w := newWorld(t)
		w.extend("deployment.yaml", queries)
		w.twoWrites(`effects: [{insert: db.log, where: {event: w}}, {update: db.events, where: {name: all}, has: {n: 1}}]`,
			`INSERT INTO log (event) VALUES ('w')`, `SELECT 1`)
		w.expect(w.run(), verified)
	})
	t.Run("a refused write that lands there", func(t *testing.T) {
		w := newWorld(t)
		w.extend("deployment.yaml", queries)
		w.oneWrite("", `effects: {insert: db.tokens, where: {token: mine}}`, "")
		w.on("w", answer(http.StatusConflict))
		w.progress = func(e runner.Event) {
			if e.Kind == "stopped" {
				w.exec(`INSERT INTO sessions VALUES ('mine')`)
			}
		}
		r := w.run()
		w.expect(r, inDoubt)
		require.NoError(t, w.decide(r, gate.Accept))
		w.expect(w.resume(r), verified)
		assert.Equal(t, "w", w.sent())
	})
}

func TestARecordThatVanishesBeforeALookupStopsTheRun(t *testing.T) {
	for name, where := range map[string]string{
		"by text": `{event: hold, transfer: "${item.account}"}`, "by number": `{event: hold, transfer: "${int(item.account)}"}`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600) INSERT INTO log SELECT 'old ' || i, 'old' FROM n;
				INSERT INTO log VALUES ('002', 'hold')`)
			w.edit("workflow.yaml", "as: account}\n", "as: account}\n      - {surface: db.log, where: "+where+", count: 0}\n")
			w.progress = func(e runner.Event) {
				if e.Kind == "started" && e.Item == "T2" {
					w.exec(`DELETE FROM log WHERE event = 'hold'`)
				}
			}
			w.on("book T2", w.also(`INSERT INTO log VALUES ('002', 'hold')`))
			w.expect(w.run(), inDoubt)
			assert.False(t, strings.Contains(w.sent(), "T2"), w.sent())
		})
	}
}

func (w *world) does(statement string) fault {
	return func(http.ResponseWriter, func()) { w.exec(statement) }
}

// debits takes 10 from account 001 of a surface, once for each item.
func debits(t *testing.T, surface, items string) *world {
	w := newWorld(t)
	w.exec(`CREATE TABLE wallets (number TEXT PRIMARY KEY, balance INTEGER); INSERT INTO wallets VALUES ('001', 100)`)
	w.edit("deployment.yaml", "[sessions,", "[sessions, wallets,")
	w.extend("deployment.yaml", "    queries:\n      purse: {sql: \"SELECT number, balance FROM wallets\", key: [number]}\n")
	w.put("items.csv", "n\n"+items)
	w.put("workflow.yaml", `countersign: 1
name: debits
items: {key: n, fields: {n: text}}
steps:
  - id: debit
    require: {surface: `+surface+`, where: {number: "001"}, as: p}
    api: {target: bank, path: /debit, json: {ref: "${item.n}"}}
    effects: {update: `+surface+`, where: {number: "001"}, has: {balance: "${decimal(p.balance) - 10}"}}
`)
	return w
}

const debitWallet = `UPDATE wallets SET balance = balance - 10`

func TestARefusedWriteThatLandsOnAQueryIsNotSentAgain(t *testing.T) {
	w := debits(t, "db.purse", "a\n")
	w.on("debit a", answer(409))
	r := w.run()
	w.exec(debitWallet)
	w.on("debit a", w.does(debitWallet))
	w.resume(r)
	assert.Equal(t, "90", w.query(`SELECT balance FROM wallets`))
}

func TestAnUndoneEffectOnAQueryIsNotHiddenByTheNextWrite(t *testing.T) {
	w := debits(t, "db.purse", "a\nb\n")
	w.on("debit a", w.does(debitWallet))
	w.on("debit b", w.does(debitWallet))
	w.progress = func(e runner.Event) {
		if e.Kind == "finished" && e.Item == "a" {
			w.exec(`UPDATE wallets SET balance = 100`)
		}
	}
	r := w.run()
	w.expect(r, inDoubt)
}

func TestALateInsertOnAQueryNeedsANewRecord(t *testing.T) {
	w := newWorld(t)
	w.extend("deployment.yaml", "    queries:\n      tokens: SELECT token FROM sessions\n")
	w.exec(`INSERT INTO sessions VALUES ('Zed')`)
	w.oneWrite("", `effects: [{update: db.accounts, where: {number: "009"}, has: {iban: new}, as: acc},
  {insert: db.tokens, where: {token: "${acc.owner}"}}]`, `UPDATE accounts SET iban = 'new' WHERE number = '009'`)
	r := w.run()
	w.expect(r, inDoubt)
}

func TestASkippedDeleteOnAQueryIsReadAgain(t *testing.T) {
	w := newWorld(t)
	w.extend("deployment.yaml", "    queries:\n      tokens: SELECT token FROM sessions\n")
	w.twoWrites(`if_done: skip, effects: {delete: db.tokens, where: {token: mine}}`, ``, `INSERT INTO sessions VALUES ('mine')`)
	r := w.run()
	w.expect(r, inDoubt)
}

func TestAnAcceptedLapseMarksEveryItemThatWroteTheRecord(t *testing.T) {
	w := debits(t, "db.purse", "a\nb\n")
	w.on("debit a", w.does(debitWallet))
	w.on("debit b", w.does(debitWallet))
	w.progress = func(e runner.Event) {
		if e.Kind == "finished" && e.Item == "b" {
			w.exec(`DELETE FROM wallets`)
		}
	}
	r := w.run()
	require.NoError(t, w.decide(r, gate.Accept))
	r = w.resume(r)
	assert.Equal(t, partial, r.Items[0].Outcome)
}
