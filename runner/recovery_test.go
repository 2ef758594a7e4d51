package runner_test

import (
	"database/sql"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

func TestResumeSendsAgainOnlyWhatIsProvenAbsent(t *testing.T) {
	w := newWorld(t)
	w.on("release T2", answer(409))
	r := w.run()
	w.expect(r, partial, verified, partial, notStarted)
	w.expect(w.resume(r), verified)
	w.expect(w.resume(r), verified)
	assert.Equal(t, strings.Replace(allCalls, "release T2", "release T2, release T2", 1), w.sent())
}

func TestResumeConfirmsAWriteThatLandedLate(t *testing.T) {
	w := newWorld(t)
	late := make(chan func(), 1)
	w.on("book T2", func(_ http.ResponseWriter, commit func()) { late <- commit })
	r := w.run()
	w.expect(w.resume(r), inDoubt, verified, inDoubt, notStarted)
	// Even an approver's word that it did not happen yields to the evidence.
	require.NoError(t, w.decide(r, gate.Resend))
	(<-late)()
	w.expect(w.resume(r), verified)
	assert.Equal(t, allCalls, w.sent())
}

func TestResendNeedsAValidDecision(t *testing.T) {
	w := newWorld(t)
	w.on("book T2", answer(200))
	r := w.run()
	doubts := w.doubts(r).Doubts
	require.Len(t, doubts, 1)
	assert.Contains(t, doubts[0].Expected, `in db.accounts where number = "002", balance = "80.00"`)
	assert.Equal(t, []string{"none of its records changed"}, doubts[0].Observed)

	refused := func(decision []byte, why string) {
		_, err := w.runner().Decide(t.Context(), r.Run, decision)
		assert.ErrorAs(t, err, new(*runner.Refusal))
		assert.ErrorContains(t, err, why)
	}
	refused(w.sign(r, w.author, gate.Resend), "sealed the bundle")
	refused(w.sign(r, w.keygen("stranger"), gate.Resend), "not in trust.approvers")
	refused(w.sign(r, w.controller, gate.Accept), "nothing to accept")
	refused(w.sign(r, w.controller, gate.Release, "T2"), "is in doubt")
	stale := w.sign(r, w.controller, gate.Resend)
	w.resume(r)
	refused(stale, "the journal has grown")

	decision := w.sign(r, w.controller, gate.Resend)
	w.doubts(r) // looking does not void a decision
	_, err := w.runner().Decide(t.Context(), r.Run, decision)
	require.NoError(t, err)
	refused(decision, "already used")

	// One decision is one more send, even if that one is lost too.
	w.on("book T2", answer(500))
	w.expect(w.resume(r), inDoubt)
	w.expect(w.resume(r), inDoubt)
	require.NoError(t, w.decide(r, gate.Resend))
	r = w.resume(r)
	w.expect(r, verified)
	assert.Equal(t, 3, strings.Count(w.sent(), "book T2"))
	assert.Equal(t, 2, r.Decisions)
	assert.Equal(t, []bool{false, true}, []bool{r.Items[0].Decided, r.Items[1].Decided})
}

func TestAnUnexplainedChangeNeedsADecisionEvenIfItIsPutBack(t *testing.T) {
	for name, afterwards := range map[string]string{"left": `SELECT 1`, "put back": `UPDATE accounts SET owner = 'Zed' WHERE number = '009'`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.on("book T2", w.also(`UPDATE accounts SET owner = 'Eve' WHERE number = '009'`))
			r := w.run()
			w.exec(afterwards)
			w.expect(w.resume(r), inDoubt)
			require.Len(t, w.doubts(r).Doubts, 1)
			require.NoError(t, w.decide(r, gate.Accept))
			w.expect(w.resume(r), verified)
			assert.Equal(t, allCalls, w.sent())
		})
	}
}

func TestAcceptingOneRowDoesNotExcuseItsTwin(t *testing.T) {
	w := newWorld(t)
	const stray = `INSERT INTO log VALUES ('9', 'stray')`
	w.on("book T2", w.also(stray))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Accept))
	w.exec(stray)
	w.expect(w.resume(r), inDoubt)
}

func TestConflictingWrite(t *testing.T) {
	conflicted := func(t *testing.T) (*world, *runner.Result) {
		w := newWorld(t)
		w.on("book T2", w.also(`UPDATE transfers SET amount = 21 WHERE ref = 'T2'`))
		return w, w.run()
	}
	t.Run("accepted", func(t *testing.T) {
		w, r := conflicted(t)
		assert.ErrorContains(t, w.decide(r, gate.Resend), "cannot be sent again")
		require.NoError(t, w.decide(r, gate.Accept))
		w.expect(w.resume(r), verified)
		assert.Equal(t, allCalls, w.sent())
	})
	t.Run("accepted, then removed", func(t *testing.T) {
		w, r := conflicted(t)
		require.NoError(t, w.decide(r, gate.Accept))
		w.exec(`DELETE FROM transfers WHERE ref = 'T2'`)
		w.expect(w.resume(r), inDoubt)
	})
	t.Run("mended by hand", func(t *testing.T) {
		w, r := conflicted(t)
		w.exec(`UPDATE transfers SET amount = 20 WHERE ref = 'T2'`)
		w.expect(w.resume(r), verified)
	})
	t.Run("abandoned and released", func(t *testing.T) {
		w, r := conflicted(t)
		require.NoError(t, w.decide(r, gate.Abandon, "T2"))
		w.expect(w.resume(r), partial, verified, partial, verified)
		w.put("items.csv", "ref,account,owner,amount\nT2,002,Bo,20\n")
		w.expect(w.run(), rejected)
		require.NoError(t, w.decide(r, gate.Release, "T2"))
		w.expect(w.run(), halted)
	})
}

func TestRollback(t *testing.T) {
	w := newWorld(t)
	w.on("release T2", answer(409))
	r := w.run()
	rollback := func() (*runner.Result, error) { return w.runner().Rollback(t.Context(), r.Run) }

	w.on("void", answer(200))
	w.expect(w.must(rollback()), inDoubt, verified, inDoubt)
	_, err := w.runner().Resume(t.Context(), r.Run, 1)
	assert.ErrorContains(t, err, "finish it with countersign rollback")
	require.NoError(t, w.decide(r, gate.Resend))
	w.expect(w.must(rollback()), runner.RolledBack, verified, runner.RolledBack, notStarted)
	assert.Equal(t, "T1 87.50 100.00", w.query(`SELECT (SELECT group_concat(ref) FROM transfers) || ' ' || group_concat(balance, ' ') FROM accounts WHERE number < '003'`))
	_, err = rollback()
	assert.ErrorContains(t, err, "nothing to roll back")

	audit, err := w.runner().Audit(t.Context(), r.Run)
	require.NoError(t, err)
	assert.Empty(t, audit.Findings)
}

func TestRollbackGoesInReverseAndNeedsEveryCompensation(t *testing.T) {
	t.Run("reverse", func(t *testing.T) {
		w := newWorld(t)
		w.extend("workflow.yaml", "on_halt: next_item")
		w.on("release T1", answer(409))
		w.on("release T3", answer(409))
		var undone []string
		w.progress = func(e runner.Event) {
			if e.Kind == "intent" && e.Step == "book.undo" {
				undone = append(undone, e.Item)
			}
		}
		w.expect(w.must(w.runner().Rollback(t.Context(), w.run().Run)), runner.RolledBack, runner.RolledBack, verified, runner.RolledBack)
		assert.Equal(t, []string{"T3", "T1"}, undone)
	})
	t.Run("refused, then resumed instead", func(t *testing.T) {
		w := newWorld(t)
		w.on("release T1", answer(409))
		w.on("void", answer(409))
		r := w.must(w.runner().Rollback(t.Context(), w.run().Run))
		w.expect(r, partial, partial)
		w.expect(w.resume(r), verified)
	})
	t.Run("reversed by an accepted change", func(t *testing.T) {
		w := newWorld(t)
		first, _, _ := strings.Cut(w.read("items.csv"), "T2")
		w.put("items.csv", first)
		w.on("release T1", answer(409))
		r := w.run()
		w.progress = func(e runner.Event) {
			if e.Kind == "settled" && e.Step == "book.undo" {
				w.exec(`UPDATE accounts SET balance = 87.50 WHERE number = '001'`)
			}
		}
		r = w.must(w.runner().Rollback(t.Context(), r.Run))
		require.NoError(t, w.decide(r, gate.Accept))
		w.expect(w.resume(r), partial, partial)
	})
	t.Run("one missing", func(t *testing.T) {
		w := newWorld(t)
		w.edit("workflow.yaml", "after:", "  - halt: no\nafter:")
		_, err := w.runner().Rollback(t.Context(), w.run().Run)
		assert.ErrorContains(t, err, `the write release of "T1" declares no compensate`)
		assert.Equal(t, "book T1, release T1", w.sent())
	})
}

func TestLaterAudit(t *testing.T) {
	w := newWorld(t)
	r := w.run()
	problems := func() (problems []string) {
		audit, err := w.runner().Audit(t.Context(), r.Run)
		require.NoError(t, err)
		assert.Equal(t, 10, audit.Records)
		for _, f := range audit.Findings {
			problems = append(problems, f.Item+": "+f.Problem)
		}
		return problems
	}
	w.exec(`UPDATE accounts SET owner = 'Ann'`)
	assert.Empty(t, problems(), "only what the run wrote is its concern")
	w.exec(`INSERT INTO transfers (ref) VALUES ('T1'); UPDATE transfers SET amount = 2 WHERE ref = 'T2'; DELETE FROM transfers WHERE ref = 'T3'`)
	assert.Equal(t, []string{`T1: 2 records, not 1, have ref = "T1"`, `T2: where ref = "T2", amount is "2", not "20.00"`, `T3: no record has ref = "T3"`}, problems())
}

func TestForeignChanges(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 18 whole runs")
	}
	const rule = "    foreign: surface != 'accounts' || after.edited_by != before.edited_by\n"
	for name, c := range map[string]struct {
		statement string
		want      runner.Outcome
	}{
		"another user's":        {`UPDATE accounts SET iban = 'X', edited_by = 'eve' WHERE number = '009'`, verified},
		"a new record":          {`INSERT INTO accounts (number, edited_by) VALUES ('010', 'eve')`, verified},
		"stamp did not move":    {`UPDATE accounts SET iban = 'X' WHERE number = '009'`, inDoubt},
		"a delete has no stamp": {`DELETE FROM accounts WHERE number = '009'`, inDoubt},
		"a record we wrote":     {`UPDATE accounts SET iban = 'X', edited_by = 'eve' WHERE number = '001'`, inDoubt},
		"one we will rely on":   {`UPDATE accounts SET iban = 'X', edited_by = 'eve' WHERE number = '003'`, inDoubt},
		"an effect's where":     {`INSERT INTO transfers (ref) VALUES ('T1')`, inDoubt},
		"a later count of zero": {`INSERT INTO log VALUES ('', 'closed')`, inDoubt},
		"the schema":            {`CREATE TABLE more (x)`, inDoubt},
	} {
		for _, when := range []string{"during", "before a resume"} {
			t.Run(name+" "+when, func(t *testing.T) {
				w := newWorld(t)
				w.extend("deployment.yaml", rule)
				var r *runner.Result
				if when == "during" {
					w.on("book T2", w.also(c.statement))
					r = w.run()
				} else {
					w.on("book T2", answer(409))
					r = w.run()
					w.exec(c.statement)
					r = w.resume(r)
				}
				if w.expect(r, c.want); c.want == verified {
					assert.Equal(t, 1, r.Foreign)
				}
			})
		}
	}
}

func TestALiveRunCannotBeResumed(t *testing.T) {
	w := newWorld(t)
	rival := w.runner()
	probe := func(out http.ResponseWriter, _ func()) {
		runs, err := rival.Runs(t.Context())
		if assert.NoError(t, err) && assert.Equal(t, "live", runs[0].State) {
			_, err = rival.Resume(t.Context(), runs[0].Run, 1)
			assert.ErrorIs(t, err, runner.ErrLive)
		}
		out.WriteHeader(409)
	}
	w.on("book T1", probe)
	w.on("book T2", probe)
	w.expect(w.resume(w.run()), partial, verified, halted)
}

func TestResumeIsBoundToTheDeploymentAndTheStore(t *testing.T) {
	w := newWorld(t)
	w.on("book T1", answer(409))
	r := w.run()
	w.edit("deployment.yaml", "sessions", "sessions, log")
	_, err := w.runner().Resume(t.Context(), r.Run, 1)
	assert.ErrorContains(t, err, "has changed since")
	w.edit("deployment.yaml", "sessions, log", "sessions")
	require.NoError(t, w.runner().Reidentify(t.Context()))
	_, err = w.runner().Resume(t.Context(), r.Run, 1)
	assert.ErrorContains(t, err, "another store")
	assert.Equal(t, "book T1", w.sent())
}

func TestAStoreThatCannotBeWrittenStopsTheRun(t *testing.T) {
	for kind, sentBefore := range map[string]string{"intent": "book T1, release T1", "delivered": "book T1, release T1, book T2"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			request := w.request()
			store, err := sql.Open("sqlite", w.path("state/store.db"))
			require.NoError(t, err)
			defer store.Close()
			_, err = store.Exec(`CREATE TRIGGER no_room BEFORE INSERT ON lines
				WHEN CAST(new.text AS TEXT) LIKE '%"kind":"` + kind + `"%"item":2%' OR CAST(new.text AS TEXT) LIKE '%"kind":"closed"%'
				BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END`)
			require.NoError(t, err)
			r, err := w.runner().Run(t.Context(), request)
			assert.ErrorContains(t, err, "check that its disk has room")
			w.expect(r, inDoubt)
			assert.Equal(t, sentBefore, w.sent())

			_, err = store.Exec(`DROP TRIGGER no_room`)
			require.NoError(t, err)
			w.expect(w.resume(r), verified)
			assert.Equal(t, allCalls, w.sent())
		})
	}
}
