package runner_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

// exportLedger writes the ledger to a file, and returns each entry's event.
func (w *world) exportLedger(name string) (events []string) {
	var file bytes.Buffer
	_, err := w.runner().ExportLedger(w.Context(), &file)
	require.NoError(w, err)
	w.put(name, file.String())
	for _, line := range slices.Collect(bytes.Lines(file.Bytes()))[1:] {
		var entry struct {
			Event    string
			Migrated bool
		}
		require.NoError(w, json.Unmarshal(line, &entry))
		if entry.Migrated {
			entry.Event += " (migrated)"
		}
		events = append(events, entry.Event)
	}
	return events
}

func (w *world) inLedger(dir, ledger string, earlier ...string) (*runner.Verification, error) {
	files := runner.LedgerFiles{Ledger: w.path(ledger)}
	for _, name := range earlier {
		files.Earlier = append(files.Earlier, w.path(name))
	}
	return runner.VerifyInLedger(w.path(dir), w.keys(), files)
}

// payInto does a run of one payment, and writes its evidence to a folder named for it.
func (w *world) payInto(ref string) {
	w.exec(`DELETE FROM log WHERE event = 'closed'`)
	w.put("items.csv", "ref,account,owner,amount\n"+ref+",001,Ada,1\n")
	r := w.run()
	require.Equal(w, verified, r.Outcome, r.Reason)
	require.NoError(w, w.runner().Export(w.Context(), r.Run, w.path(ref)))
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes several runs")
	}
}

func TestARestoredStoreCannotHideARun(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.payInto("first")
	backup := t.TempDir()
	require.NoError(t, os.CopyFS(backup, os.DirFS(w.path("state"))))
	w.payInto("vanished")
	w.exportLedger("before")
	v, err := w.inLedger("vanished", "before", "first")
	require.NoError(t, err)
	assert.Equal(t, []int{2, 2}, []int{v.Ledger.Runs, v.Ledger.Checkpoints})

	w.useStoreIn(backup)
	w.exportLedger("restored")
	_, err = w.inLedger("first", "restored", "vanished")
	assert.ErrorContains(t, err, "signs 4 entries and the ledger has 2")

	require.NoError(t, w.runner().Reidentify(t.Context()))
	w.payInto("next")
	w.payInto("last")
	w.exportLedger("after")
	v, err = w.inLedger("next", "after")
	require.NoError(t, err, "by itself, the new history is whole")
	assert.Contains(t, strings.Join(v.Unchecked, "\n"), "that no other run has vanished")
	_, err = w.inLedger("next", "after", "first", "restored", "last")
	assert.NoError(t, err)

	_, err = w.inLedger("vanished", "after")
	assert.ErrorContains(t, err, "is not in it")
	for _, kept := range []string{"vanished", "vanished/receipt.json", "vanished/checkpoint.txt", "before"} {
		_, err = w.inLedger("next", "after", kept)
		assert.ErrorContains(t, err, "its first 4 entries are not those that were signed then", kept)
	}
}

func TestTheLedgerFollowsARunsWholeLife(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.on("book T2", answer(http.StatusGatewayTimeout))
	request := w.request()
	r := w.runIn(t.Context(), request)
	require.NoError(t, w.runner().Export(t.Context(), r.Run, w.path("stopped")))
	w.exportLedger("early")
	backup := t.TempDir()
	require.NoError(t, os.CopyFS(backup, os.DirFS(w.path("state"))))
	refused := w.runIn(t.Context(), request)
	require.NoError(t, w.runner().Export(t.Context(), refused.Run, w.path("refused")))
	require.NoError(t, w.decide(r, gate.Resend))
	w.expect(w.resume(r), verified)
	assert.Equal(t, []string{"admitted", "ended", "refused", "decided", "resumed", "ended"}, w.exportLedger("ledger"))

	for dir, later := range map[string]int{"out": 0, "refused": 0, "stopped": 3} {
		v, err := w.inLedger(dir, "ledger", "early")
		require.NoError(t, err)
		assert.Equal(t, later, v.Ledger.Later, dir)
		assert.Equal(t, later > 0, strings.Contains(strings.Join(v.Unchecked, "\n"), "it went on after"), dir)
	}
	_, err := w.inLedger("out", "early")
	assert.ErrorContains(t, err, "where it was decided")

	w.useStoreIn(backup)
	require.NoError(t, w.decide(r, gate.Abandon, "T2"))
	w.exportLedger("forked")
	_, err = w.inLedger("out", "forked")
	assert.ErrorContains(t, err, "it has another history of run")
}

// The sample has two runs. Both were entered on migration, and the second was resumed later. Never regenerate it.
func ledgerSample(t *testing.T) *world {
	w := &world{T: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(w.dir, os.DirFS("testdata/ledger")))
	return w
}

func TestTheLedgersSampleStillOpens(t *testing.T) {
	w := ledgerSample(t)
	v, err := w.inLedger("run", "ledger.jsonl", "run/checkpoint.txt")
	require.NoError(t, err)
	assert.True(t, v.Ledger.Migrated)
	w.exportLedger("again")
	assert.Equal(t, w.read("ledger.jsonl"), w.read("again"))
}

func TestAChangedLedgerIsRefused(t *testing.T) {
	w := ledgerSample(t)
	whole := w.read("ledger.jsonl")
	lines := slices.Collect(strings.Lines(whole))
	swapped := slices.Clone(lines)
	swapped[1], swapped[2] = swapped[2], swapped[1]
	size := func(n int) string { return fmt.Sprintf(`\n%d\n`, n) }
	for _, c := range []struct{ want, file string }{
		{"dropped or added", strings.Join(slices.Delete(slices.Clone(lines), 1, 2), "")},
		{"dropped or added", whole + lines[1]},
		{"edited or reordered", strings.Join(swapped, "")},
		{"edited or reordered", strings.Replace(whole, `,"migrated":true`, "", 1)},
		{"is cut off", whole[:len(whole)-9]},
		{"changed after it was signed", strings.Replace(strings.Join(lines[:len(lines)-1], ""), size(len(lines)-1), size(len(lines)-2), 1)},
		{"write one with countersign ledger", w.read("run/receipt.json")},
		{"write one with countersign ledger", ""},
	} {
		w.put("changed", c.file)
		_, err := w.inLedger("run", "changed")
		assert.ErrorContains(t, err, c.want)
	}
}

func TestALedgerOutlastsTheRunnersKey(t *testing.T) {
	w := ledgerSample(t)
	successor := w.keygen("successor")
	w.put("runner.key", w.read("successor.key"))
	w.exportLedger("later")
	_, err := w.inLedger("run", "later")
	assert.ErrorContains(t, err, "--ledger-key")
	_, err = runner.VerifyInLedger(w.path("run"), w.keys(), runner.LedgerFiles{
		Ledger: w.path("later"), Earlier: []string{w.path("ledger.jsonl")}, Signers: []ed25519.PublicKey{successor.Public().(ed25519.PublicKey)},
	})
	assert.NoError(t, err)
}

func TestRunsFromBeforeTheLedgerAreEnteredAndMarked(t *testing.T) {
	w := &world{T: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(w.dir, os.DirFS("testdata/v1")))
	events := w.exportLedger("ledger")
	assert.Equal(t, []string{
		"admitted (migrated)", "ended (migrated)", "decided (migrated)", "resumed (migrated)", "ended (migrated)",
	}, events)
	v, err := w.inLedger("run", "ledger")
	require.NoError(t, err)
	assert.True(t, v.Ledger.Migrated)
	assert.Contains(t, strings.Join(v.Unchecked, "\n"), "entered when the store was upgraded")
	_, err = w.inLedger("run", "ledger", "run")
	assert.ErrorContains(t, err, "from before the ledger")

	_, err = w.runner().Decide(t.Context(), v.Run, []byte(w.read("decision.json")))
	require.NoError(t, err)
	assert.Equal(t, append(events, "decided"), w.exportLedger("ledger"))
}
