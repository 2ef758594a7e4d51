package watch

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Diff returns every way in which persisted state differs from what the journal
// explains. Unless whole is set, it skips what an oracle can prove unchanged.
// With an error it still returns what the readable oracles showed.
func (w *Watch) Diff(ctx context.Context, whole bool) (changes []journal.Change, unreadable error) {
	for _, src := range w.sources {
		found, err := w.diffSource(ctx, src, whole)
		if err != nil && unreadable == nil {
			unreadable = src.unreadable(err)
		}
		changes = append(changes, found...)
	}
	return changes, unreadable
}

func (w *Watch) diffSource(ctx context.Context, src *source, whole bool) (changes []journal.Change, err error) {
	version := src.currentVersion(ctx)
	feed, fed := src.oracle.(oracle.Feed)
	w.mu.Lock()
	unchanged := version != "" && version == src.version && len(src.residue) == 0
	w.mu.Unlock()
	switch {
	case unchanged && !whole:
		return nil, nil
	case fed:
		src.feedMu.Lock()
		defer src.feedMu.Unlock()
		changes, err = w.follow(ctx, src, feed, whole)
	default:
		changes, err = w.scan(ctx, src, nil)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if src.following = err == nil; err != nil {
		return nil, err
	}
	src.version, src.residue = version, map[string]journal.Change{}
	for _, c := range changes {
		src.residue[w.fingerprint(c)] = c
	}
	return changes, nil
}

// A pass is one surface being scanned.
type pass struct {
	surface oracle.Surface
	table   *table // nil for a surface that is new
	// seen marks the slots that were there when the pass began.
	seen  []bool
	extra []oracle.Record
	row   []byte
}

func (p *pass) take(r oracle.Record) {
	if t := p.table; t != nil {
		p.row = t.encode(p.row[:0], r)
		if i := t.find(r, p.row, func(i int32) bool { return int(i) >= len(p.seen) || p.seen[i] }); i != none {
			// Ignored stamps are kept current, so that foreign sees whether a
			// later change moved them.
			if p.seen[i] = true; t.keepIgnored && t.slots[i].row != string(p.row) {
				t.slots[i].row = string(p.row)
			}
			return
		}
	}
	p.extra = append(p.extra, slices.Clone(r))
}

// scan compares the surfaces in only, or all of them if only is nil.
func (w *Watch) scan(ctx context.Context, src *source, only map[string]bool) ([]journal.Change, error) {
	passes := map[string]*pass{}
	err := src.oracle.Scan(ctx, func(s oracle.Surface) func(oracle.Record) {
		name := FullName(src.settings.Name, s.Name)
		if s.Derived || w.deployment.Ignores(name, "") || (only != nil && !only[name]) {
			return nil
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		p := &pass{surface: s, table: w.tables[name]}
		if passes[name] = p; p.table != nil {
			p.seen = make([]bool, len(p.table.slots))
		}
		return func(r oracle.Record) {
			w.mu.Lock()
			p.take(r)
			w.mu.Unlock()
		}
	})
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var changes []journal.Change
	for _, name := range slices.Sorted(maps.Keys(passes)) {
		changes = append(changes, passes[name].changes(name)...)
	}
	for name, t := range w.tables {
		if passes[name] == nil && (only == nil || only[name]) && w.sourceOf(name) == src {
			changes = append(changes, journal.Change{Surface: name, Schema: &journal.SchemaChange{Before: new(t.surface)}})
		}
	}
	return changes, nil
}

func (p *pass) changes(name string) (changes []journal.Change) {
	t := p.table
	if t == nil {
		changes = append(changes, journal.Change{Surface: name, Schema: &journal.SchemaChange{After: &p.surface}})
		for _, r := range p.extra {
			changes = append(changes, journal.Change{Surface: name, Key: p.surface.Key, After: r})
		}
		return changes
	}
	// An empty file that gains its header with its first row has not been redefined.
	if len(t.surface.Columns) > 0 && definition(&t.surface) != definition(&p.surface) {
		changes = append(changes, journal.Change{Surface: name, Schema: &journal.SchemaChange{Before: new(t.surface), After: &p.surface}})
	}
	var missing []oracle.Record
	for i, seen := range p.seen {
		if row := t.slots[i].row; !seen && row != "" {
			missing = append(missing, t.decode(row))
		}
	}
	return append(changes, Pair(name, t.surface.Key, missing, p.extra)...)
}

// Pair turns records that went and records that came into changes. Two with
// the same key are one update.
func Pair(surface string, key []string, gone, came []oracle.Record) (changes []journal.Change) {
	keyOf := (&table{surface: oracle.Surface{Key: key}}).key
	unpaired := map[string][]int{}
	for i, r := range gone {
		if changes = append(changes, journal.Change{Surface: surface, Key: key, Before: r}); len(key) > 0 {
			unpaired[keyOf(r)] = append(unpaired[keyOf(r)], i)
		}
	}
	for _, r := range came {
		if len(unpaired) > 0 {
			if waiting := unpaired[keyOf(r)]; len(waiting) > 0 {
				changes[waiting[0]].After, unpaired[keyOf(r)] = r, waiting[1:]
				continue
			}
		}
		changes = append(changes, journal.Change{Surface: surface, Key: key, After: r})
	}
	return changes
}
