package runner_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

// killedAt does a run, and copies the store's folder as a kill would leave it when
// each call arrives. The last call's write does not land.
func (w *world) killedAt(calls ...string) (run *runner.Result, copies []string) {
	for i, call := range calls {
		dir := w.TempDir()
		copies = append(copies, dir)
		w.on(call, func(out http.ResponseWriter, commit func()) {
			assert.NoError(w, os.CopyFS(dir, os.DirFS(w.path("state"))))
			if i < len(calls)-1 {
				commit()
			} else {
				out.WriteHeader(http.StatusGatewayTimeout)
			}
		})
	}
	return w.run(), copies
}

func (w *world) useStoreIn(dir string) {
	require.NoError(w, os.Rename(w.path("state"), filepath.Join(w.TempDir(), "state")))
	require.NoError(w, os.CopyFS(w.path("state"), os.DirFS(dir)))
}

func TestAStoreThatWentBackSendsNothing(t *testing.T) {
	for name, damage := range map[string]func(store, older string) error{
		"log lost":     func(store, _ string) error { return os.Remove(store + "-wal") },
		"log cut":      func(store, older string) error { return os.Rename(older+"-wal", store+"-wal") },
		"file emptied": func(store, _ string) error { return os.Truncate(store, 0) },
		"file deleted": func(store, _ string) error { return os.Remove(store) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r, copies := w.killedAt("release T1", "book T2")
			request, sent := w.request(), w.sent()
			w.useStoreIn(copies[1])
			require.NoError(t, damage(w.path("state/store.db"), filepath.Join(copies[0], "store.db")))

			_, err := w.runner().Resume(t.Context(), r.Run, 1)
			assert.ErrorContains(t, err, "--new-identity")
			_, err = w.runner().Run(t.Context(), request)
			assert.ErrorContains(t, err, "--new-identity")
			assert.Error(t, w.runner().Export(t.Context(), r.Run, w.path("out")))
			assert.NoDirExists(t, w.path("out"))
			require.Equal(t, sent, w.sent())

			require.NoError(t, w.runner().Reidentify(t.Context()))
			_, err = w.runner().Resume(t.Context(), r.Run, 1)
			assert.Error(t, err)
			assert.Equal(t, sent, w.sent())
			w.put("items.csv", "ref,account,owner,amount\nT9,009,Zed,1\n")
			w.expect(w.run(), verified)
		})
	}
}

func TestAStoreThatWentBackSaysOnlyWhatItKnows(t *testing.T) {
	w := newWorld(t)
	w.put("items.csv", "ref,account,owner,amount\nT9,009,Zed,1\n")
	done := w.run()
	w.exec(`DELETE FROM log WHERE event = 'closed'`)
	w.put("items.csv", bankItems)
	request, older := w.request(), t.TempDir()
	w.progress = func(e runner.Event) {
		if e.Seq == 1 {
			assert.NoError(t, os.CopyFS(older, os.DirFS(w.path("state"))))
		}
	}
	paid := w.runIn(t.Context(), request)
	w.progress = nil
	require.NoError(t, os.WriteFile(filepath.Join(older, "store.db.witness"), []byte(w.read("state/store.db.witness")), 0o600))
	w.useStoreIn(older)

	for range 2 { // before and after a new identity
		runs, err := w.runner().Runs(t.Context())
		require.NoError(t, err)
		assert.Equal(t, inDoubt, runs[0].Outcome, "its journal has no write, but the bank has them all")
		assert.Equal(t, verified, runs[1].Outcome)
		assert.ErrorContains(t, w.runner().Export(t.Context(), paid.Run, w.path("out")), "may lack writes")
		assert.ErrorContains(t, w.runner().Watch(t.Context(), paid.Run, func(runner.Status) bool { return false }), "may lack writes")
		w.expect(done, verified)
		require.NoError(t, w.runner().Reidentify(t.Context()))
	}
}

func TestAStoreCopiedWholeGoesOn(t *testing.T) {
	w := newWorld(t)
	r, copies := w.killedAt("book T2")
	w.useStoreIn(copies[0])
	require.Equal(t, inDoubt, w.resume(r).Outcome)
	require.NoError(t, w.decide(r, gate.Resend))
	w.expect(w.resume(r), verified)
}

func TestALiveRunIsNotExported(t *testing.T) {
	w := newWorld(t)
	rival, refused := w.runner(), 0
	w.progress = func(e runner.Event) {
		dir := filepath.Join(t.TempDir(), "out")
		err := rival.Export(t.Context(), e.Run, dir)
		if e.Kind == "closed" {
			assert.NoError(t, err, "the run has ended, though its process has yet to let go")
			return
		}
		refused++
		assert.ErrorIs(t, err, runner.ErrLive, e.Kind)
		assert.NoDirExists(t, dir)
	}
	w.on("book T2", answer(http.StatusUnprocessableEntity))
	w.expect(w.resume(w.run()), verified)
	assert.Greater(t, refused, 20)
}
