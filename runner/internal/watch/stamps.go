package watch

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/oracle"
)

// SnapshotStamps is Snapshot of only the surfaces in which a foreign rule may read
// an ignored column. A snapshot that was read with no rule lacks those columns.
func (w *Watch) SnapshotStamps(ctx context.Context) error {
	err := w.Snapshot(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.tables, func(_ string, t *table) bool { return !t.keepIgnored || !slices.Contains(t.ignored, true) })
	return err
}

// TakeStamps gives each record the ignored columns that it has in another watch, which nothing else may be using.
// Without them a rule would take a stamp that has not moved for one that has.
func (w *Watch) TakeStamps(stamps *Watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, from := range stamps.tables {
		if t := w.tables[name]; t != nil && t.keepIgnored {
			t.takeStamps(from)
		}
	}
}

func (t *table) takeStamps(from *table) {
	for i := range t.all() {
		r := t.record(i)
		stamped := from.first(t.key(r))
		if stamped == nil {
			continue
		}
		r = slices.DeleteFunc(r, func(c oracle.Cell) bool { return t.isIgnored(c.Column) })
		for _, cell := range stamped {
			if t.isIgnored(cell.Column) {
				cell, _ = from.shelf.whole(cell) // what stays abridged, no rule can read
				r = append(r, cell)
			}
		}
		t.scratch = t.encode(t.scratch[:0], r, abridgedRow)
		t.slot(i).at = t.shelf.Add(t.scratch)
	}
}

// first returns a record with the key, abridged, or nil.
func (t *table) first(key string) oracle.Record {
	for i := range t.chain(t.hash(key)) {
		if r := t.record(i); t.key(r) == key {
			return r
		}
	}
	return nil
}
