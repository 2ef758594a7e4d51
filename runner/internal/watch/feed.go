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

// touched is what must be read again. The zero touched is nothing.
type touched struct {
	everything bool
	surfaces   map[string]bool
	// records is keyed by the records' ids.
	records map[string]keyedRead
}

type keyedRead struct {
	surface string
	key     []oracle.Term
}

func (s *touched) empty() bool { return !s.everything && len(s.surfaces)+len(s.records) == 0 }

// mark notes a record, or with no key a surface. It returns the id of that.
func (w *Watch) mark(stale *touched, surface string, key []oracle.Term) (id string) {
	t := w.tables[surface]
	if t == nil {
		stale.everything = stale.everything || !w.deployment.Ignores(surface, "")
		return surface
	}
	if stale.surfaces == nil {
		stale.surfaces, stale.records = map[string]bool{}, map[string]keyedRead{}
	}
	id = surface
	if len(key) > 0 {
		id = recordID(t, t.key(keyRecord(key)))
	}
	if len(key) == 0 || len(stale.records) > mostKeyedReads {
		stale.surfaces[surface] = true
	} else {
		stale.records[id] = keyedRead{surface, key}
	}
	return id
}

// markChanged notes what a change is to.
func (w *Watch) markChanged(stale *touched, c journal.Change) {
	t := w.tables[c.Surface]
	if t == nil || c.Schema != nil {
		stale.everything = stale.everything || !w.deployment.Ignores(c.Surface, "")
		return
	}
	for _, r := range []oracle.Record{c.Before, c.After} {
		if slices.ContainsFunc(t.surface.Key, func(column string) bool { return isAbridged(r.Cell(column)) }) {
			w.mark(stale, c.Surface, nil) // no oracle finds a record by a digest
		} else if r != nil {
			w.mark(stale, c.Surface, journal.KeyTerms(t.surface.Key, r))
		}
	}
}

// follow compares only what is stale, what the feed reports, and what still differed last time.
func (w *Watch) follow(ctx context.Context, src *source, feed oracle.Feed, stale touched) ([]journal.Change, error) {
	touches, err := feed.Touched(ctx)
	w.mu.Lock()
	w.gather(&stale, src, touches)
	stale.everything = stale.everything || err != nil || !src.following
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
		read := stale.records[id]
		if stale.surfaces[read.surface] {
			continue
		}
		_, surface, _ := strings.Cut(read.surface, ".")
		found, err := src.oracle.Find(ctx, surface, read.key)
		if err != nil {
			return nil, err
		}
		changes = append(changes, w.compareKey(read, found)...)
	}
	return changes, nil
}

func (w *Watch) gather(stale *touched, src *source, touches []oracle.Touch) {
	for _, left := range src.residue {
		w.markChanged(stale, left.Change)
	}
	for _, touch := range touches {
		name := FullName(src.settings.Name, touch.Surface)
		if !touch.Everything && w.deployment.Ignores(name, "") {
			continue
		}
		stale.everything = stale.everything || touch.Everything
		id := w.mark(stale, name, touch.Key)
		if touch.Transaction != "" && !slices.Contains(src.transactions[id], touch.Transaction) {
			src.transactions[id] = append(src.transactions[id], touch.Transaction)
		}
	}
}

func keyRecord(key []oracle.Term) (r oracle.Record) {
	for _, t := range key {
		r = append(r, oracle.Cell{Column: t.Column, Text: t.Text})
	}
	return r
}

func (w *Watch) compareKey(read keyedRead, found []oracle.Record) []journal.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tables[read.surface]
	if t == nil {
		return nil
	}
	p := w.newPass(t.name, t.surface)
	keys := map[string]bool{t.key(keyRecord(read.key)): true}
	for _, r := range found {
		p.see(r)
		keys[t.key(r)] = true
	}
	var missing []oracle.Record
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		t.under(key, func(i int32, r oracle.Record) {
			if p.free(i) {
				missing = append(missing, r)
			}
		})
	}
	slices.Reverse(missing) // oldest first, as a scan has them
	return Pair(t.name, t.surface.Key, missing, p.extra)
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
