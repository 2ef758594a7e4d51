package runner_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/readback"
	"github.com/countersign/countersign/runner"
)

func TestHealthyRun(t *testing.T) {
	w := newWorld(t)
	r := w.run()
	w.expect(r, verified, verified, verified, verified)
	assert.Equal(t, allCalls, w.sent())
	assert.Equal(t, []int{7, 7, 1}, []int{r.Writes, r.Confirmed, r.LargestAuditGap})
	assert.Equal(t, "87.50 80.00 99.01 5.00", w.query(`SELECT group_concat(balance, ' ') FROM accounts`))
}

func TestWrongStateIsNeverSilent(t *testing.T) {
	for name, c := range map[string]struct{ statement, reason string }{
		"wrong amount":      {`UPDATE transfers SET amount = 200 WHERE ref = 'T2'`, `amount is "200", not "20.00"`},
		"unnamed column":    {`UPDATE transfers SET note = 'x' WHERE ref = 'T2'`, "the effect does not name it"},
		"unnamed on update": {`UPDATE accounts SET iban = NULL WHERE number = '002'`, "to null"},
		"twice":             {`INSERT INTO transfers (ref, account, amount, state) SELECT ref, account, amount, state FROM transfers WHERE ref = 'T2'`, "2 records"},
		"twice, no key":     {`INSERT INTO log VALUES ('1', 'booked')`, "db.log gained a record"},
		"sibling missing":   {`DELETE FROM log WHERE transfer = '2'`, "the record is not there"},
		"collateral":        {`UPDATE accounts SET iban = 'XX' WHERE number = '009'`, `iban went from "DE11000000009" to "XX"`},
		"deleted":           {`DELETE FROM accounts WHERE number = '009'`, "lost a record"},
		"earlier undone":    {`UPDATE transfers SET state = 'booked' WHERE ref = 'T1'`, `state went from "released"`},
		"new table":         {`CREATE TABLE hidden (x)`, "db.hidden was created"},
		"new trigger":       {`CREATE TRIGGER t AFTER DELETE ON log BEGIN SELECT 1; END`, "the definition of db.log changed"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.on("book T2", w.also(c.statement))
			r := w.run()
			w.expect(r, inDoubt, inDoubt, inDoubt, notStarted)
			assert.Contains(t, r.Reason, c.reason)
			assert.Equal(t, "book T1, release T1, book T2", w.sent())
		})
	}
}

func TestDeliveryAndState(t *testing.T) {
	for name, c := range map[string]struct {
		fault fault
		want  []runner.Outcome
	}{
		"acknowledged, not saved": {answer(200), []runner.Outcome{inDoubt, verified, inDoubt, notStarted}},
		"500, not saved":          {answer(500), []runner.Outcome{inDoubt, verified, inDoubt, notStarted}},
		"refused":                 {answer(409), []runner.Outcome{partial, verified, halted, notStarted}},
		"saved, then refused":     {func(w http.ResponseWriter, commit func()) { commit(); w.WriteHeader(409) }, []runner.Outcome{verified}},
		"saved, then dropped":     {func(_ http.ResponseWriter, commit func()) { commit(); panic(http.ErrAbortHandler) }, []runner.Outcome{verified}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.on("book T2", c.fault)
			w.expect(w.run(), c.want...)
			assert.Equal(t, 1, strings.Count(w.sent(), "book T2"))
		})
	}
}

func TestLagWithinTheDeadline(t *testing.T) {
	w := newWorld(t)
	w.edit("deployment.yaml", "40ms", "1m")
	w.on("book T2", func(_ http.ResponseWriter, commit func()) { time.AfterFunc(30*time.Millisecond, commit) })
	w.expect(w.run(), verified)
}

func TestClosingAuditCatchesALateWrite(t *testing.T) {
	w := newWorld(t)
	w.progress = func(e runner.Event) {
		if e.Kind == "finished" && e.Item == "(after)" {
			w.exec(`INSERT INTO log VALUES ('3', 'closed')`)
		}
	}
	w.expect(w.run(), inDoubt, inDoubt, inDoubt, inDoubt)
}

func TestTargetDown(t *testing.T) {
	w := newWorld(t)
	w.server.Close()
	w.expect(w.run(), runner.FailedPlatform, runner.FailedPlatform, notStarted)
}

func TestWeakerRigorsAreFooledAndSaySo(t *testing.T) {
	const collateral = `UPDATE accounts SET iban = 'XX' WHERE number = '009'`
	t.Run("readback", func(t *testing.T) {
		w := newWorld(t)
		w.on("book T2", w.also(collateral))
		w.readback = readback.Set()
		w.expect(w.run(), runner.CompletedUnverified, runner.CompletedUnverified)
	})
	t.Run("demo", func(t *testing.T) {
		w := newWorld(t)
		w.edit("deployment.yaml", "standard", "demo")
		w.on("release T2", answer(200))
		request := w.request()
		request.Authorization = nil
		w.expect(w.runIn(t.Context(), request), runner.CompletedUnverified, runner.CompletedUnverified)
	})
	t.Run("demo on a production store", func(t *testing.T) {
		w := newWorld(t)
		w.run()
		w.edit("deployment.yaml", "standard", "demo")
		assert.Contains(t, w.run().Reason, "refuses the demo profile")
	})
}

func TestIdentityMismatch(t *testing.T) {
	for onHalt, want := range map[string][]runner.Outcome{"stop": {partial, verified, halted, notStarted}, "next_item": {partial, verified, halted, verified}} {
		t.Run(onHalt, func(t *testing.T) {
			w := newWorld(t)
			w.extend("workflow.yaml", "on_halt: "+onHalt)
			w.edit("items.csv", "Bo", "Bob")
			r := w.run()
			w.expect(r, want...)
			assert.Equal(t, `book: db.accounts is not as required: where number = "002", owner is "Bo", not "Bob"`, r.Items[1].Reason)
			assert.NotContains(t, w.sent(), "T2")
			assert.Equal(t, onHalt == "next_item", strings.Contains(w.sent(), "close"))
		})
	}
}

func TestControlFlow(t *testing.T) {
	w := newWorld(t)
	w.exec(`INSERT INTO log VALUES ('x2', 'closed')`)
	w.put("items.csv", "n\n2\n3\n4\n")
	w.put("workflow.yaml", `countersign: 1
name: flow
on_halt: next_item
items: {key: n, fields: {n: integer}}
steps:
  - read: {surface: db.accounts, where: {balance: 100}, count: any, as: full}
  - choose:
      - when: item.n > size(full)
        steps: {halt: "only ${size(full)} accounts"}
      - steps:
          - id: marks
            for_each: "${['x', 'y']}"
            as: mark
            steps:
              - id: mark
                when: mark == 'x' || item.n == 3
                if_done: skip
                audit: before
                require: {surface: db.accounts, where: {number: "009"}}
                api: {target: bank, path: /close, json: {id: "${mark}${item.n}"}}
                effects: {insert: db.log, where: {transfer: "${mark}${item.n}"}, has: {event: closed}}
`)
	r := w.run()
	w.expect(r, partial, verified, verified, halted)
	assert.Equal(t, "the workflow halted: only 3 accounts", r.Items[2].Reason)
	assert.Equal(t, "x2,x3,y3", w.query(`SELECT group_concat(transfer) FROM log`))
	assert.Contains(t, w.read("out/journal.jsonl"), `"step":"marks[2]/mark"`)
}

func TestAuthorizationsAndKeysAreSingleUse(t *testing.T) {
	w := newWorld(t)
	w.on("book T2", answer(409))
	request := w.request()
	first := w.runIn(t.Context(), request)

	again := w.runIn(t.Context(), request)
	w.expect(again, rejected, rejected)
	assert.Contains(t, again.Reason, "already used by run "+first.Run)

	request = w.request()
	assert.Equal(t, "run "+first.Run+` has already verified "T1"; leave such items out with --skip-done`, w.runIn(t.Context(), request).Reason)
	request.SkipDone = true
	rest := w.runIn(t.Context(), request)
	w.expect(rest, verified, verified, verified)
	assert.Equal(t, "T1", rest.Skipped[0].Key)

	w.edit("items.csv", "12.5", "13")
	request = w.request()
	request.SkipDone = true
	assert.Contains(t, w.runIn(t.Context(), request).Reason, "with other values")

	_, err := w.runner().Resume(t.Context(), first.Run, 1)
	assert.ErrorContains(t, err, "run "+rest.Run+` now holds "T2", "T3"`)
	assert.Equal(t, "book T1, release T1, book T2, book T2, release T2, book T3, release T3, close", w.sent())
}

func TestBadInputUsesNothingUp(t *testing.T) {
	w := newWorld(t)
	request := w.request()
	secretless, err := runner.Open(t.Context(), w.deployment(), runner.Options{Getenv: func(string) string { return "" }})
	require.NoError(t, err)
	defer secretless.Close()
	_, err = secretless.Run(t.Context(), request)
	assert.ErrorContains(t, err, "deployment.yaml:7: the secret BANK_TOKEN is not set")

	w.exec(`ALTER TABLE accounts RENAME iban TO ibans`)
	_, err = w.runner().Run(t.Context(), request)
	assert.ErrorContains(t, err, `workflow.yaml:35: db.accounts has no column "iban"; did you mean "ibans"?`)
	w.exec(`ALTER TABLE accounts RENAME ibans TO iban`)

	require.NoError(t, os.Rename(w.path("bank.db"), w.path("moved")))
	_, err = w.runner().Run(t.Context(), request)
	assert.ErrorContains(t, err, `the oracle "db"`)
	require.NoError(t, os.Rename(w.path("moved"), w.path("bank.db")))

	assert.Empty(t, w.sent())
	w.expect(w.runIn(t.Context(), request), verified)
}

func TestCancelSettlesTheWriteInFlight(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	w.on("book T2", func(_ http.ResponseWriter, commit func()) { cancel(); commit() })
	r := w.runIn(ctx, w.request())
	w.expect(r, partial, verified, partial, notStarted)
	w.expect(w.resume(r), verified)
	assert.Equal(t, allCalls, w.sent())
}

func TestParallelItemsShareAnAuditAndRespectLocks(t *testing.T) {
	w := newWorld(t)
	w.edit("deployment.yaml", "40ms", "1m")
	for i := 4; i <= 24; i++ {
		w.extend("items.csv", fmt.Sprintf("T%d,00%d,%s,1\n", i, i%3+1, []string{"Ada", "Bo", "Cy"}[i%3]))
	}
	// The first write waits for another item's, which proves that they overlap.
	overlapped := make(chan struct{})
	w.on("book T1", func(_ http.ResponseWriter, commit func()) { commit(); <-overlapped })
	w.on("book T5", func(_ http.ResponseWriter, commit func()) { commit(); close(overlapped) })
	request := w.request()
	request.Parallel = 4
	w.expect(w.runIn(t.Context(), request), verified)
	assert.Equal(t, "80.50 73.00 92.01 5.00", w.query(`SELECT group_concat(balance, ' ') FROM accounts`))
}

func TestLargeStateIsAuditedToo(t *testing.T) {
	const bulk = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 4000) INSERT INTO log SELECT 'old' || i, 'a long line of history' FROM n`
	for _, audit := range []string{"auto", "every_write"} {
		t.Run(audit, func(t *testing.T) {
			w := newWorld(t)
			w.exec(bulk)
			w.extend("deployment.yaml", "audit: "+audit)
			w.on("book T1", w.also(`DELETE FROM log WHERE transfer = 'old77'`))
			r := w.run()
			w.expect(r, inDoubt, inDoubt)
			if audit == "every_write" {
				assert.Equal(t, 1, r.Writes)
			}
			assert.Len(t, w.doubts(r).Doubts, 1, "the stored snapshot gives the same account")
		})
	}
}

func TestDryRun(t *testing.T) {
	w := newWorld(t)
	w.edit("items.csv", "T2,002,Bo", "T2,001,Ada")
	w.edit("items.csv", "Cy", "Sy")
	request := w.request()
	c, err := w.runner().Check(t.Context(), request)
	require.NoError(t, err)
	assert.True(t, c.Admitted)
	require.Len(t, c.Items, 3)
	require.Len(t, c.Items[1].Writes, 2)
	assert.Contains(t, c.Items[1].Writes[0].Effects, `in db.accounts where number = "001", balance = "67.50"`)
	assert.Contains(t, c.Items[2].Halt, `owner is "Cy", not "Sy"`)
	assert.Empty(t, w.sent())
	w.expect(w.runIn(t.Context(), request), partial, verified, verified, halted)
}
