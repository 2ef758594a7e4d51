package fleet

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner/internal/builtin"
	"github.com/countersign/countersign/runner/internal/engine"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store"
)

func TestAnAmendmentTakesARunFromItsWorkers(t *testing.T) {
	b := newBank(t, pgtest.Start(t), "a", "b")
	run, file := b.submit().Run, b.site.Deployment.File()
	settings, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, bytes.Replace(settings, []byte("quiet: 0s"), []byte("quiet: 1ms"), 1), 0o644))
	d, err := gate.LoadDeployment(file)
	require.NoError(t, err)
	h, err := site.Open(t.Context(), d, builtin.Env{}, nil)
	require.NoError(t, err)
	defer h.Close()
	_, err = engine.ProposeAmendment(t.Context(), h, run, nil)
	require.ErrorIs(t, err, store.ErrLive)

	require.NoError(t, engine.Cancel(t.Context(), b.site, run))
	early, err := engine.Load(t.Context(), b.site, run, journal.Work)
	require.NoError(t, err)
	defer early.Close()
	p, err := engine.ProposeAmendment(t.Context(), h, run, nil)
	require.NoError(t, err)
	key, err := gate.LoadPrivateKey(d.Abs("controller.key"))
	require.NoError(t, err)
	signed, err := gate.SignAmendment(p.Amendment("slower", time.Now()), key)
	require.NoError(t, err)
	require.NoError(t, engine.Amend(t.Context(), h, run, signed, nil))

	assert.ErrorIs(t, early.Finish(t.Context()), engine.ErrLost, "a worker that had the run open")
	b.work(b.queueIsEmpty)
	assert.Empty(t, b.paid)
	result, err := engine.Resume(t.Context(), h, run, 1)
	require.NoError(t, err)
	assert.Equal(t, journal.Verified, result.Outcome, result.Reason)
	assert.Equal(t, []string{"a0", "b1", "batch"}, b.paid)
}
