package audit

import (
	"context"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/internal/watch"
)

// memory is an oracle of one table, db.rows, whose records are an id, a value and an editor.
type memory map[string]oracle.Record

var rows = oracle.Surface{Name: "rows", Columns: []string{"id", "value", "by"}, Key: []string{"id"}}

func (memory) Surfaces(context.Context) ([]oracle.Surface, error) { return []oracle.Surface{rows}, nil }
func (memory) Close() error                                       { return nil }

func (m memory) Find(_ context.Context, _ string, where []oracle.Term) ([]oracle.Record, error) {
	return slices.DeleteFunc(slices.Collect(maps.Values(m)), func(r oracle.Record) bool { return !oracle.Matches(r, where) }), nil
}

func (m memory) Scan(_ context.Context, visit oracle.Visitor) error {
	if take := visit(rows); take != nil {
		for _, id := range slices.Sorted(maps.Keys(m)) {
			take(m[id])
		}
	}
	return nil
}

func record(id, value, by string) oracle.Record {
	return oracle.Record{{Column: "id", Text: id}, {Column: "value", Text: value}, {Column: "by", Text: by}}
}

func term(column, text string) []oracle.Term {
	return []oracle.Term{{Column: column, Kind: oracle.Text, Text: text}}
}

// deployment excuses what Eve leaves her name on.
func deployment(t *testing.T) *gate.Deployment {
	dir := t.TempDir()
	_, err := gate.GenerateKey(filepath.Join(dir, "key"))
	require.NoError(t, err)
	file := filepath.Join(dir, "deployment.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`{countersign: 1, store: s, key: key.key, trust: {sealers: key.pub},
  oracles: {db: {sqlite: unused, foreign: "after.by == 'eve'"}}}`), 0o644))
	d, err := gate.LoadDeployment(file)
	require.NoError(t, err)
	return d
}

// A follower is all that a process derives from a journal.
type follower struct {
	state  *journal.State
	watch  *watch.Watch
	doubts *Doubts
	stakes *Stakes
	ledger *Ledger
}

// newFollower takes its snapshot of the table as it is now.
func newFollower(t require.TestingT, d *gate.Deployment, table memory) *follower {
	sys := &systems.Systems{Deployment: d, Oracles: map[string]oracle.Oracle{"db": table}, Surfaces: map[string]oracle.Surface{"db.rows": rows}}
	f := &follower{state: &journal.State{}, watch: watch.New(d, sys.Oracles), doubts: NewDoubts(), stakes: NewStakes(sys)}
	f.ledger = NewLedger(sys, f.watch, f.doubts, f.stakes)
	require.NoError(t, f.watch.Snapshot(context.Background()))
	return f
}

func (f *follower) take(t require.TestingT, e journal.Entry, v journal.Values) int {
	e.Seq, e.Prev = f.state.Seq+1, f.state.Head
	_, err := journal.Encode(&e)
	require.NoError(t, err)
	require.NoError(t, f.state.Apply(&e))
	news := f.doubts.Take(f.state, &e, &v)
	f.stakes.Take(f.state, &v, news)
	f.ledger.Take(&e, &v, news)
	return e.Seq
}

func (f *follower) sight(t require.TestingT) Sighting {
	changes, err := f.watch.Diff(context.Background(), true)
	require.NoError(t, err)
	return Sighting{From: f.state.Seq, Reading: watch.Reading{Changes: changes}}
}

// ids names the records that changes are to.
func ids(changes []journal.Change) []string {
	names := []string{}
	for _, c := range changes {
		names = append(names, c.Record().Cell("id").Text)
	}
	slices.Sort(names)
	return names
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a flag on the command line still wins
	_ = flag.Set("rapid.checks", "300")
	_ = flag.Set("rapid.steps", "60")
	os.Exit(m.Run())
}
