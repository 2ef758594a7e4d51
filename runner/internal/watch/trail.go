package watch

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Past this many changes that a feed missed, nobody is asked who made the rest.
const mostAttributed = 20_000

// trails hold what a feed has said of the records that are not yet explained,
// so that each transaction can be judged by itself. They are under Watch.mu.
type trails struct {
	// byRecord holds each record's footprints, in the order of commit.
	byRecord map[string][]*footprint
	// bySurface holds the transactions that touched a surface and did not say
	// where. That of "" may have touched any.
	bySurface map[string][]*logged
	// keyless holds those that inserted into a surface without a key.
	keyless map[string][]*logged
	// unread holds the records and surfaces that were reported after they were last read.
	unread map[string]bool
}

func newTrails() *trails {
	return &trails{
		byRecord: map[string][]*footprint{}, bySurface: map[string][]*logged{}, keyless: map[string][]*logged{}, unread: map[string]bool{},
	}
}

// A logged transaction is one that a feed or an attributor has named.
type logged struct {
	id         string
	footprints []*footprint
	surfaces   []string
}

// A footprint is what one transaction did to one record.
type footprint struct {
	// by is nil for a change that the feed missed, and that nothing could attribute.
	by     *logged
	record string
	op     oracle.Op
	journal.Change
	// exact is set if the change has the transaction's own values.
	exact bool
	// inferred is set if the feed did not report it.
	inferred bool
}

// prune drops what has been read and explained.
func (w *Watch) prune(src *source) {
	keep := src.trails.unread
	for _, left := range src.residue {
		keep[left.Surface], keep[""] = true, true
		for _, id := range w.ids(left.Change) {
			keep[id] = true
		}
	}
	maps.DeleteFunc(src.trails.byRecord, func(id string, _ []*footprint) bool { return !keep[id] })
	maps.DeleteFunc(src.trails.bySurface, func(name string, _ []*logged) bool { return !keep[name] })
	maps.DeleteFunc(src.trails.keyless, func(name string, _ []*logged) bool { return !keep[name] })
	src.trails.unread = map[string]bool{}
}

// log adds a feed's touches to the trails, and returns the records and surfaces that they
// are about. Restamped holds the records whose stamps a reading has moved ahead of the feed.
func (w *Watch) log(src *source, touches []oracle.Touch, restamped map[string]journal.Change) (ids []string) {
	var by *logged
	note := func(in map[string][]*logged, surface string) {
		if all := in[surface]; len(all) == 0 || all[len(all)-1] != by {
			in[surface], ids = append(all, by), append(ids, surface)
		}
	}
	for _, touch := range touches {
		if touch.Transaction == "" {
			continue
		}
		if by == nil || by.id != touch.Transaction {
			by = &logged{id: touch.Transaction}
		}
		name := FullName(src.settings.Name, touch.Surface)
		switch t := w.tables[name]; {
		case touch.Everything:
			note(src.trails.bySurface, "")
		case len(touch.Key) == 0 && touch.Values == nil:
			by.surfaces = append(by.surfaces, name)
			note(src.trails.bySurface, name)
		case t == nil:
			by.footprints = append(by.footprints, unwatchedFootprint(by, name, touch))
		default:
			if len(touch.Key) == 0 {
				note(src.trails.keyless, name)
			}
			ids = append(ids, src.trails.add(t, by, touch, restamped))
		}
	}
	return ids
}

// unwatchedFootprint knows of the record before only its key.
func unwatchedFootprint(by *logged, surface string, touch oracle.Touch) *footprint {
	f := &footprint{by: by, op: touch.Op, Change: journal.Change{Surface: surface}, exact: true}
	if touch.Op != oracle.Insert {
		f.Before = keyRecord(touch.Key)
	}
	if touch.Op != oracle.Delete {
		f.After = overlay(keyRecord(touch.Key), touch.Values)
	}
	return f
}

func (all *trails) add(t *table, by *logged, touch oracle.Touch, restamped map[string]journal.Change) (id string) {
	key := t.key(t.abridged(overlay(keyRecord(touch.Key), touch.Values)))
	id = recordID(t, key)
	trail := all.byRecord[id]
	f := &footprint{by: by, record: id, op: touch.Op, Change: journal.Change{Surface: t.name, Key: t.surface.Key}, exact: true}
	moved, wasRestamped := restamped[id]
	switch {
	case len(touch.Key) == 0:
	case len(trail) > 0:
		f.Before, f.exact = trail[len(trail)-1].After, trail[len(trail)-1].exact
	case wasRestamped:
		f.Before = moved.Before
	default:
		t.under(key, func(_ int32, r oracle.Record) { f.Before = r })
	}
	if touch.Op != oracle.Delete {
		f.After, f.exact = t.abridged(overlay(overlay(f.Before, keyRecord(touch.Key)), touch.Values)), f.exact && touch.Values != nil
	}
	if n := len(trail); n > 0 && trail[n-1].by == by && len(touch.Key) > 0 {
		trail[n-1].After, trail[n-1].exact = f.After, f.exact
		return id
	}
	all.byRecord[id], by.footprints = append(trail, f), append(by.footprints, f)
	return id
}

// overlay returns a record with some cells set.
func overlay(r, cells oracle.Record) oracle.Record {
	r = slices.Clone(r)
	for _, cell := range cells {
		if i := slices.IndexFunc(r, func(c oracle.Cell) bool { return c.Column == cell.Column }); i >= 0 {
			r[i] = cell
		} else {
			r = append(r, cell)
		}
	}
	return r
}

func same(a, b oracle.Record, ignored func(string) bool) bool {
	return (a == nil) == (b == nil) && oracle.Same(a, b, ignored)
}

// end returns the record as a feed last had it, if it told the values.
func (all *trails) end(id string) (r oracle.Record, known bool) {
	if all == nil || len(all.byRecord[id]) == 0 {
		return nil, false
	}
	last := all.byRecord[id][len(all.byRecord[id])-1]
	return last.After, last.exact
}

// aheadOfFeed reports whether a change may include a commit that the feed has yet to report.
func (w *Watch) aheadOfFeed(src *source, changes []journal.Change) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(changes, func(c journal.Change) bool {
		end, known := src.trails.end(w.ids(c)[0])
		return !known || !same(end, c.After, nil)
	})
}

// attribute asks who last wrote each changed record that the feed says nothing of. If the
// feed has missed commits, a change that stays unattributed is noted as such.
func (w *Watch) attribute(ctx context.Context, src *source, changes []journal.Change, missed bool) error {
	attributor, canAsk := src.oracle.(oracle.Attributor)
	writers := map[string]*logged{}
	for i, c := range changes {
		w.mu.Lock()
		id := w.ids(c)[0]
		reported := len(src.trails.byRecord[id]) > 0 || !missed && len(src.trails.candidates(c.Surface)) > 0
		w.mu.Unlock()
		if reported || c.Schema != nil {
			continue
		}
		f := &footprint{record: id, op: c.Op(), Change: c, exact: true, inferred: true}
		if where := identifying(c); canAsk && where != nil && i < mostAttributed {
			_, surface, _ := strings.Cut(c.Surface, ".")
			writer, err := attributor.LastWriter(ctx, surface, where)
			if err != nil {
				return err
			}
			if writer != "" && writers[writer] == nil {
				writers[writer] = &logged{id: writer}
			}
			f.by = writers[writer]
		}
		w.mu.Lock()
		if f.by != nil {
			f.by.footprints = append(f.by.footprints, f)
		}
		if f.by != nil || missed {
			src.trails.byRecord[id] = []*footprint{f}
		}
		w.mu.Unlock()
	}
	return nil
}

// identifying returns the terms that find a changed record now, or nil.
func identifying(c journal.Change) []oracle.Term {
	columns := c.Key
	for i := 0; len(c.Key) == 0 && i < len(c.After); i++ {
		columns = append(slices.Clip(columns), c.After[i].Column)
	}
	if c.After == nil || slices.ContainsFunc(columns, func(column string) bool { return isAbridged(c.After.Cell(column)) }) {
		return nil
	}
	return journal.KeyTerms(columns, c.After)
}

// candidates returns the transactions that may have changed a record which has no trail.
func (all *trails) candidates(surface string) []*logged {
	return slices.Concat(all.bySurface[""], all.bySurface[surface], all.keyless[surface])
}
