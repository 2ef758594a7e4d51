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

// refuseThenSave answers a call with 409, and commits it when the item has stopped.
func (w *world) refuseThenSave(call string) {
	late := make(chan func(), 1)
	w.on(call, func(out http.ResponseWriter, commit func()) {
		late <- commit
		out.WriteHeader(http.StatusConflict)
	})
	w.progress = func(e runner.Event) {
		if e.Kind == "stopped" && len(late) > 0 {
			(<-late)()
		}
	}
}

func TestARefusedWriteThatLandsAndIsAcceptedCounts(t *testing.T) {
	t.Run("and its item goes on", func(t *testing.T) {
		w := newWorld(t)
		w.refuseThenSave("book T1")
		r := w.run()
		w.expect(r, inDoubt)
		require.NoError(t, w.decide(r, gate.Accept))
		r = w.resume(r)
		w.expect(r, verified)
		assert.True(t, r.Items[0].Decided)
		assert.Contains(t, r.Items[0].Reason, "landed all the same")
		assert.Equal(t, allCalls, w.sent())
	})
	t.Run("and keeps its key if it differs", func(t *testing.T) {
		w := newWorld(t)
		w.refuseThenSave("book T1")
		r := w.run()
		w.exec(`UPDATE transfers SET amount = 13`)
		require.NoError(t, w.decide(r, gate.Accept))
		w.expect(w.resume(r), partial, partial)
		w.expect(w.run(), rejected)
	})
}

func TestRollingBackKeepsSayingWhatMayStillLand(t *testing.T) {
	w := newWorld(t)
	w.on("release T1", answer(500))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Abandon, "T1"))
	r = w.must(w.runner().Rollback(t.Context(), r.Run))
	assert.Contains(t, r.Reason, "may still land")
	assert.Contains(t, r.Items[0].Reason, "may still land")
}

func TestAnAbandonedCompensationIsNeverSentAgain(t *testing.T) {
	w := newWorld(t)
	w.on("release T1", answer(409))
	w.on("void", answer(500))
	r := w.must(w.runner().Rollback(t.Context(), w.run().Run))
	require.NoError(t, w.decide(r, gate.Abandon, "T1"))
	w.expect(w.must(w.runner().Rollback(t.Context(), r.Run)), partial, partial)
	assert.Equal(t, 1, strings.Count(w.sent(), "void"))
}

func TestAnAcceptedDuplicateMarksItsItem(t *testing.T) {
	w := newWorld(t)
	w.on("book T3", w.also(`INSERT INTO transfers (ref, account, amount, state) VALUES ('T1', '001', 12.5, 'booked')`))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Accept))
	r = w.resume(r)
	w.expect(r, verified)
	assert.Equal(t, []bool{true, false}, []bool{r.Items[0].Decided, r.Items[1].Decided})
	assert.Contains(t, r.Items[0].Reason, "a second record")
}

func TestRemovingASharedRecordMarksEveryItemThatWroteIt(t *testing.T) {
	w := newWorld(t)
	w.edit("items.csv", "T2,002,Bo", "T2,001,Ada")
	w.on("book T3", w.also(`DELETE FROM accounts WHERE number = '001'`))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Accept))
	w.expect(w.resume(r), partial, partial, partial, verified)
}

func TestAnAcceptedLandingWithAStampIsNotSentAgain(t *testing.T) {
	const debit = `UPDATE accounts SET balance = balance - 10 WHERE number = '001';`
	w := debits(t, "db.accounts", "a\n")
	w.on("debit a", answer(409))
	r := w.run()
	w.exec(debit + `UPDATE accounts SET edited_by = 'queue' WHERE number = '001'`)
	w.expect(w.resume(r), inDoubt)
	require.NoError(t, w.decide(r, gate.Accept))
	w.on("debit a", w.does(debit))
	w.resume(r)
	assert.Equal(t, "debit a", w.sent(), "balance %s", w.query(`SELECT balance FROM accounts WHERE number = '001'`))
}

func TestAnAcceptedWriteThatRemovesAnEarlierEffectMarksItsItem(t *testing.T) {
	w := newWorld(t)
	w.edit("items.csv", "T2,002,Bo", "T2,001,Ada")
	w.on("book T2", w.also(`DELETE FROM accounts WHERE number = '001'`))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Accept))
	r = w.resume(r)
	assert.Equal(t, partial, r.Items[0].Outcome)
}
