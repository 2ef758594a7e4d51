package watch_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// deployment has the one oracle db, with a foreign rule unless that is empty.
func deployment(t testing.TB, foreign string) *gate.Deployment {
	text := `countersign: 1
profile: demo
store: store.db
key: runner.key
trust: {sealers: author.pub}
targets: {app: {url: "http://127.0.0.1:1"}}
oracles:
  db:
    sqlite: unused.db
    ignore: [sessions, "*.seen"]
`
	if foreign != "" {
		text += "    foreign: " + strconv.Quote(foreign) + "\n"
	}
	dir := t.TempDir()
	_, err := gate.GenerateKey(filepath.Join(dir, "author"))
	require.NoError(t, err)
	path := filepath.Join(dir, "deployment.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	d, err := gate.LoadDeployment(path)
	require.NoError(t, err)
	return d
}

func newWatch(t testing.TB, d *gate.Deployment, o oracle.Oracle) *watch.Watch {
	w := watch.New(d, map[string]oracle.Oracle{"db": o})
	t.Cleanup(w.Close)
	return w
}

func watching(t testing.TB, d *gate.Deployment, o oracle.Oracle) *watch.Watch {
	w := newWatch(t, d, o)
	require.NoError(t, w.Snapshot(t.Context()))
	return w
}

func diff(t testing.TB, w *watch.Watch) []journal.Change {
	changes, err := w.Diff(t.Context(), false)
	require.NoError(t, err)
	return changes
}

// record takes columns and their texts in turn.
func record(cells ...string) (r oracle.Record) {
	for pair := range slices.Chunk(cells, 2) {
		r = append(r, oracle.Cell{Column: pair[0], Text: pair[1]})
	}
	return r
}

type modelTable struct {
	surface oracle.Surface
	rows    []oracle.Record
}

// A model is a database in memory, and an oracle that can only scan and find.
type model struct {
	tables map[string]*modelTable
	// afterRead runs once, when the next scan or find has read its records.
	afterRead func()
}

func oneTable(key []string, rows ...oracle.Record) (*model, *modelTable) {
	t := &modelTable{oracle.Surface{Name: "t", Columns: []string{"id", "body", "by"}, Key: key}, rows}
	return &model{tables: map[string]*modelTable{"t": t}}, t
}

func (m *model) Surfaces(context.Context) ([]oracle.Surface, error) {
	return nil, errors.ErrUnsupported
}
func (m *model) Close() error { return nil }

func (m *model) hasRead() {
	if then := m.afterRead; then != nil {
		m.afterRead = nil
		then()
	}
}

func (m *model) Find(_ context.Context, surface string, where []oracle.Term) ([]oracle.Record, error) {
	defer m.hasRead()
	if m.tables[surface] == nil {
		return nil, oracle.ErrUnknown
	}
	return slices.DeleteFunc(slices.Clone(m.tables[surface].rows), func(r oracle.Record) bool { return !oracle.Matches(r, where) }), nil
}

func (m *model) Scan(_ context.Context, visit oracle.Visitor) error {
	defer m.hasRead()
	var reused oracle.Record
	for _, name := range slices.Sorted(maps.Keys(m.tables)) {
		take := visit(m.tables[name].surface)
		for i := 0; take != nil && i < len(m.tables[name].rows); i++ {
			reused = append(reused[:0], m.tables[name].rows[i]...)
			take(reused)
		}
	}
	return nil
}

// A fed model also has a version and a feed.
type fed struct {
	*model
	version int
	touches []oracle.Touch
	lost    bool
	scans   int
}

func (f *fed) touch(t oracle.Touch) {
	f.version++
	f.touches = append(f.touches, t)
}

func (f *fed) Version(context.Context) (string, error) { return strconv.Itoa(f.version), nil }

func (f *fed) Touched(context.Context) ([]oracle.Touch, error) {
	touches, lost := f.touches, f.lost
	f.touches, f.lost = nil, false
	if lost {
		return nil, errors.New("the feed was lost")
	}
	return touches, nil
}

func (f *fed) Scan(ctx context.Context, visit oracle.Visitor) error {
	f.scans++
	return f.model.Scan(ctx, visit)
}
