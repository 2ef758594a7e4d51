package runner_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/internal/builtin"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store"
)

// BenchmarkHistoryOfOneItem searches 1,000 runs of 50 items, each of which also skips 50. Opening the store is included.
func BenchmarkHistoryOfOneItem(b *testing.B) {
	const runs, items = 1000, 50
	dir := b.TempDir()
	require.NoError(b, os.CopyFS(dir, os.DirFS("testdata/ledger")))
	d, err := gate.LoadDeployment(filepath.Join(dir, "deployment.yaml"))
	require.NoError(b, err)
	h, err := site.Open(b.Context(), d, builtin.Env{}, nil)
	require.NoError(b, err)
	for run := range runs {
		storeRun(b, h.Store, run, items)
	}
	require.NoError(b, h.Close())
	for key, want := range map[string]int{"INV-500-7": 1, "INV-0-7": runs} {
		b.Run(fmt.Sprintf("in %d runs", want), func(b *testing.B) {
			for b.Loop() {
				r, err := runner.Open(b.Context(), d, runner.Options{})
				require.NoError(b, err)
				history, err := r.History(b.Context(), runner.HistoryQuery{Item: key})
				require.NoError(b, err)
				require.Len(b, history.Runs, want)
				require.Equal(b, verified, history.Events[0].Outcome)
				require.NoError(b, r.Close())
			}
		})
	}
}

// storeRun journals a verified run with one write an item, which skips the items of run 0.
func storeRun(b *testing.B, s store.Store, number, items int) {
	o := &journal.Opening{Format: journal.Format, Run: fmt.Sprint("run-", number), Rigor: journal.Governed}
	o.Fields = []string{"invoice", "amount"}
	inputs := &gate.Inputs{}
	for i := range items {
		key := fmt.Sprintf("INV-%d-%d", number, i)
		o.Keys, inputs.Items = append(o.Keys, key), append(inputs.Items, gate.Row{"invoice": {Text: key}, "amount": {Text: "1200.50"}})
		if number > 0 {
			o.Done = append(o.Done, journal.Done{Key: fmt.Sprint("INV-0-", i), Run: "run-0"})
		}
	}
	state := &journal.State{}
	add := func(e journal.Entry) {
		e.Seq, e.Prev, e.Time, e.Sender = state.Seq+1, state.Head, time.Now().UTC(), "sender"
		text, err := journal.Encode(&e)
		require.NoError(b, err)
		require.NoError(b, state.Apply(&e))
		change := store.Change{Line: store.Line{Seq: e.Seq, Text: text}}
		if state.Closed {
			change.Summary, _ = json.Marshal(site.Summarize(state))
		}
		if e.Seq == 1 {
			require.NoError(b, s.Create(b.Context(), store.Run{ID: o.Run}, change))
		} else {
			require.NoError(b, s.Append(b.Context(), o.Run, change))
		}
	}
	values, err := json.Marshal(journal.Values{Inputs: inputs})
	require.NoError(b, err)
	add(journal.Entry{Kind: journal.Opened, Opening: o, Values: values, Process: &journal.Process{Purpose: journal.Run}})
	for item := 1; item <= items; item++ {
		add(journal.Entry{Kind: journal.Started, Item: item})
		add(journal.Entry{Kind: journal.Intent, Item: item, Step: "pay"})
		add(journal.Entry{Kind: journal.Settled, Item: item, Write: state.Seq, Verdict: journal.Confirmed})
		add(journal.Entry{Kind: journal.Finished, Item: item})
	}
	add(journal.Entry{Kind: journal.Closed, Audit: &journal.Audit{}})
}
