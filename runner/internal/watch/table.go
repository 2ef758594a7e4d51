package watch

import (
	"slices"

	"github.com/countersign/countersign/oracle"
)

// A table is what the journal explains of one surface. Its rows are on the shelf.
type table struct {
	name    string
	surface oracle.Surface
	ignores func(column string) bool
	// keepIgnored is set where foreign may read a stamp that is itself ignored.
	keepIgnored bool

	columns []string
	ignored []bool
	numbers map[string]int

	shelf *shelf
	slots
	live    int
	tallies []*tally
	scratch []byte
}

func (t *table) row(i int32) []byte { return t.shelf.Get(t.slot(i).at) }

// record returns a slot's record, abridged.
func (t *table) record(i int32) oracle.Record { return t.decode(nil, t.row(i)) }

// abridged returns a copy of a record that holds on to no large value.
func (t *table) abridged(r oracle.Record) oracle.Record {
	r = slices.Clone(r)
	for i, cell := range r {
		if t.keepIgnored || !t.isIgnored(cell.Column) {
			r[i] = t.shelf.abridge(cell)
		} else {
			r[i] = Abridge(cell)
		}
	}
	return r
}

func (t *table) add(r oracle.Record) {
	t.scratch = t.encode(t.scratch[:0], r, abridgedRow)
	t.push(t.key(r), t.shelf.Add(t.scratch))
	t.live++
	for _, c := range t.tallies {
		c.count(t.record(t.count-1), 1)
	}
}

func (t *table) remove(r oracle.Record) {
	want := content(r, t.isIgnored)
	for i := range t.chain(t.hash(t.key(r))) {
		held := t.record(i)
		if content(held, t.isIgnored) != want {
			continue
		}
		for _, c := range t.tallies {
			c.count(held, -1)
		}
		t.slot(i).at = removed
		t.live--
		return
	}
}

// under visits the records with a key, abridged, newest first.
func (t *table) under(key string, visit func(i int32, r oracle.Record)) {
	for i := range t.chain(t.hash(key)) {
		if r := t.record(i); t.key(r) == key {
			visit(i, r)
		}
	}
}

func (t *table) redefine(s oracle.Surface) {
	rekey := !slices.Equal(t.surface.Key, s.Key)
	if t.surface = s; !rekey {
		return
	}
	t.unlinkAll()
	for i := range t.all() {
		t.link(i, t.key(t.record(i)))
	}
}
