package runner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

func TestAnAbandonedWriteIsNeverSentAgain(t *testing.T) {
	w := newWorld(t)
	w.on("release T1", answer(500))
	w.on("void", answer(409))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Abandon, "T1"))
	w.must(w.runner().Rollback(t.Context(), r.Run))
	r = w.resume(r)
	w.expect(r, partial, partial, verified)
	assert.Equal(t, 1, strings.Count(w.sent(), "release T1"))
	assert.Contains(t, r.Reason, "may still land")
	assert.Contains(t, w.read("out/report.html"), "may yet arrive")
}

func TestAChangeThatWasAcceptedAndPutBackIsNotExcusedAgain(t *testing.T) {
	w := newWorld(t)
	w.on("book T2", w.also(`UPDATE accounts SET balance = '0' WHERE number = '009'`))
	w.on("book T3", w.also(`UPDATE accounts SET balance = '0' WHERE number = '009'`))
	r := w.run()
	w.exec(`UPDATE accounts SET balance = '5.00' WHERE number = '009'`)
	require.NoError(t, w.decide(r, gate.Accept))
	w.expect(w.resume(r), inDoubt)
}

func TestAcceptingAChangeToAnEarlierEffectMarksItsItem(t *testing.T) {
	for statement, want := range map[string]runner.Outcome{`UPDATE transfers SET note = 'seen'`: verified, `DELETE FROM transfers`: partial} {
		t.Run(statement, func(t *testing.T) {
			w := newWorld(t)
			w.on("book T3", w.also(statement+` WHERE ref = 'T1'`))
			r := w.run()
			assert.Contains(t, w.doubts(r).Doubts[0].Expected[0], `release of "T1"`)
			require.NoError(t, w.decide(r, gate.Accept))
			r = w.resume(r)
			w.expect(r, want, want, verified, verified)
			assert.True(t, r.Items[0].Decided)
			assert.Contains(t, r.Items[0].Reason, "an accepted change")
		})
	}
}

func TestAnEditedDeploymentCanFreeKeysButNotSendAgain(t *testing.T) {
	w := newWorld(t)
	w.on("book T1", answer(200))
	r := w.run()
	w.edit("deployment.yaml", "40ms", "50ms")
	assert.ErrorContains(t, w.decide(r, gate.Resend), "only be abandoned or released")
	require.NoError(t, w.decide(r, gate.Abandon, "T1"))
	require.NoError(t, w.decide(r, gate.Release, "T1"))
	r = w.run()
	w.expect(r, verified)

	w.edit("deployment.yaml", "50ms", "60ms")
	audit, err := w.runner().Audit(t.Context(), r.Run)
	require.NoError(t, err)
	assert.Empty(t, audit.Findings)
}
