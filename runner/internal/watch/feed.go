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

// mark notes a record, or with no key a surface.
func (w *Watch) mark(stale *touched, surface string, key []oracle.Term) {
	t := w.tables[surface]
	if t == nil {
		stale.everything = stale.everything || !w.deployment.Ignores(surface, "")
		return
	}
	if stale.surfaces == nil {
		stale.surfaces, stale.records = map[string]bool{}, map[string]keyedRead{}
	}
	if len(key) == 0 || len(stale.records) > mostKeyedReads {
		stale.surfaces[surface] = true
	} else {
		stale.records[recordID(t, t.key(keyRecord(key)))] = keyedRead{surface, key}
	}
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
func (w *Watch) follow(ctx context.Context, src visit, feed oracle.Feed, stale touched) ([]journal.Change, error) {
	touches, lost := feed.Touched(ctx)
	w.mu.Lock()
	for _, left := range src.residue {
		w.markChanged(&stale, left.Change)
	}
	missed := w.gather(&stale, src.source, touches) || lost != nil || !src.following
	stale.everything = stale.everything || missed
	if src.trails != nil {
		if src.following {
			w.prune(src.source)
		}
		w.log(src.source, touches, nil)
	}
	w.mu.Unlock()
	changes, err := w.reread(ctx, src, stale)
	if err != nil || src.trails == nil {
		return changes, err
	}
	// What was committed while the records were read is in them, and must be judged too.
	if w.aheadOfFeed(src.source, changes) {
		touches, lost = feed.Touched(ctx)
		w.mu.Lock()
		missed = w.gather(&src.stale, src.source, touches) || lost != nil || missed
		src.stale.everything = src.stale.everything || lost != nil
		for _, id := range w.log(src.source, touches, src.moved) {
			src.trails.unread[id] = true
		}
		w.mu.Unlock()
	}
	return changes, w.attribute(ctx, src.source, slices.AppendSeq(slices.Clone(changes), maps.Values(src.moved)), missed)
}

func (w *Watch) reread(ctx context.Context, src visit, stale touched) (changes []journal.Change, err error) {
	if stale.everything {
		return w.scan(ctx, src, nil)
	}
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
		changes = append(changes, w.compareKey(src, id, read, found)...)
	}
	return changes, nil
}

// gather marks what a feed reports, and says whether the feed has lost track.
func (w *Watch) gather(stale *touched, src *source, touches []oracle.Touch) (lost bool) {
	for _, touch := range touches {
		if touch.Everything {
			stale.everything, lost = true, true
		} else {
			w.mark(stale, FullName(src.settings.Name, touch.Surface), touch.Key)
		}
	}
	return lost
}

func keyRecord(key []oracle.Term) (r oracle.Record) {
	for _, t := range key {
		r = append(r, oracle.Cell{Column: t.Column, Text: t.Text})
	}
	return r
}

func (w *Watch) compareKey(src visit, id string, read keyedRead, found []oracle.Record) []journal.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tables[read.surface]
	if t == nil {
		return nil
	}
	p := w.newPass(src, t.name, t.surface)
	// A stamp that was read may be newer than the feed, whose next transaction would then seem not to move it.
	if end, known := src.trails.end(id); known && end != nil {
		w.newPass(src, t.name, t.surface).take(end)
		p.restamped = nil
	}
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
