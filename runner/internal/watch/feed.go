package watch

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Past this many touched records, a scan of their surfaces costs less than keyed reads.
const mostKeyedReads = 500

// touched is what a feed says must be read again.
type touched struct {
	everything bool
	surfaces   map[string]bool
	records    map[string]oracle.Touch
}

// follow compares only what the feed reports, and what still differed last time.
func (w *Watch) follow(ctx context.Context, src *source, feed oracle.Feed, whole bool) ([]journal.Change, error) {
	touches, err := feed.Touched(ctx)
	w.mu.Lock()
	stale := w.gather(src, touches)
	stale.everything = stale.everything || whole || err != nil || !src.following
	w.mu.Unlock()
	if stale.everything {
		return w.scan(ctx, src, nil)
	}
	var changes []journal.Change
	if len(stale.surfaces) > 0 {
		if changes, err = w.scan(ctx, src, stale.surfaces); err != nil {
			return nil, err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(stale.records)) {
		touch := stale.records[id]
		name := FullName(src.settings.Name, touch.Surface)
		if stale.surfaces[name] {
			continue
		}
		found, err := src.oracle.Find(ctx, touch.Surface, touch.Key)
		if err != nil {
			return nil, err
		}
		changes = append(changes, w.compareKey(name, touch.Key, found)...)
	}
	return changes, nil
}

func (w *Watch) gather(src *source, touches []oracle.Touch) touched {
	for _, c := range src.residue {
		touch := oracle.Touch{Everything: c.Schema != nil, Key: journal.KeyTerms(c.Key, c.Record())}
		_, touch.Surface, _ = strings.Cut(c.Surface, ".")
		touches = append(touches, touch)
	}
	stale := touched{surfaces: map[string]bool{}, records: map[string]oracle.Touch{}}
	for _, touch := range touches {
		name := FullName(src.settings.Name, touch.Surface)
		t, id := w.tables[name], name
		switch {
		case !touch.Everything && w.deployment.Ignores(name, ""):
			continue
		case touch.Everything || t == nil:
			stale.everything = true
		case len(touch.Key) == 0 || len(stale.records) > mostKeyedReads:
			stale.surfaces[name] = true
		default:
			stale.records[recordID(t, t.key(keyRecord(touch.Key)))] = touch
		}
		if t != nil && len(touch.Key) > 0 {
			id = recordID(t, t.key(keyRecord(touch.Key)))
		}
		if touch.Transaction != "" && !slices.Contains(src.transactions[id], touch.Transaction) {
			src.transactions[id] = append(src.transactions[id], touch.Transaction)
		}
	}
	return stale
}

func keyRecord(key []oracle.Term) (r oracle.Record) {
	for _, t := range key {
		r = append(r, oracle.Cell{Column: t.Column, Text: t.Text})
	}
	return r
}

func (w *Watch) compareKey(name string, key []oracle.Term, found []oracle.Record) []journal.Change {
	expected := w.Expected(name, append([]oracle.Record{keyRecord(key)}, found...))
	c := oracle.Compare(oracle.Effect{Op: oracle.Delete}, oracle.Observation{
		Before: expected, After: found, Ignored: func(column string) bool { return w.deployment.Ignores(name, column) },
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tables[name]
	if t == nil {
		return nil
	}
	if !c.Changed() && t.keepIgnored {
		for _, r := range found {
			if i := t.find(r, nil, func(int32) bool { return false }); i != none {
				t.slots[i].row = string(t.encode(nil, r))
			}
		}
	}
	return Pair(name, t.surface.Key, c.Gone, c.Came)
}

// Transactions names the database transactions that a feed saw touch a changed
// record, or its surface as a whole.
func (w *Watch) Transactions(c journal.Change) (transactions []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	src := w.sourceOf(c.Surface)
	if len(src.transactions) == 0 {
		return nil
	}
	for _, id := range append(w.ids(c), c.Surface) {
		for _, transaction := range src.transactions[id] {
			transactions = append(transactions, src.settings.Name+"\x00"+transaction)
		}
	}
	return transactions
}

// ForgetTransactions drops what feeds have said of a change that is now
// explained, so that it is not held against the record's next change.
func (w *Watch) ForgetTransactions(c journal.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range w.ids(c) {
		delete(w.sourceOf(c.Surface).transactions, id)
	}
}
