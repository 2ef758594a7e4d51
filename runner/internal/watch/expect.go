package watch

import (
	"hash/maphash"
	"slices"

	"github.com/countersign/countersign/oracle"
)

// A tally counts a table's rows by their values in some columns, so that a read
// can be checked for rows that it should have found.
type tally struct {
	seed  maphash.Seed
	shape []oracle.Term
	rows  map[uint64]int32
	// unread counts the rows with a value that is not plainly of its term's kind,
	// such as 1.234,56, which only the oracle knows how to read.
	unread int
}

func (c *tally) count(r oracle.Record, n int32) {
	hash, ok := hashRecord(c.seed, "", c.shape, r)
	if !ok {
		c.unread += int(n)
	} else if c.rows[hash] += n; c.rows[hash] == 0 {
		delete(c.rows, hash)
	}
}

func (t *table) tally(where []oracle.Term) *tally {
	shape := shapeOf(where)
	if i := slices.IndexFunc(t.tallies, func(c *tally) bool { return slices.Equal(c.shape, shape) }); i >= 0 {
		return t.tallies[i]
	}
	c := &tally{seed: maphash.MakeSeed(), shape: shape, rows: map[uint64]int32{}}
	for _, s := range t.slots {
		if s.row != "" {
			c.count(t.decode(s.row), 1)
		}
	}
	t.tallies = append(t.tallies, c)
	return c
}

// expects counts the rows that match where, whose columns must all be watched.
func (t *table) expects(where []oracle.Term) (n int) {
	if key, keyed := t.keyIn(where); keyed {
		for _, r := range t.under(key) {
			if oracle.Matches(r, where) {
				n++
			}
		}
		return n
	}
	c := t.tally(where)
	hash, _ := hashTerms(c.seed, "", where)
	return int(c.rows[hash])
}

// keyIn returns the key that where spells out as text, if it does.
func (t *table) keyIn(where []oracle.Term) (string, bool) {
	for _, column := range t.surface.Key {
		if !slices.ContainsFunc(where, func(term oracle.Term) bool { return term.Column == column && term.Kind == oracle.Text }) {
			return "", false
		}
	}
	if len(t.surface.Key) == 0 {
		return "", false
	}
	return t.key(keyRecord(where)), true
}

// Checkable returns the terms of where by which the watch can tell which records
// a read should find. Reading by them and filtering afterwards hides no record
// that has vanished. It reports false if where names only ignored columns.
func (w *Watch) Checkable(surface string, where []oracle.Term) ([]oracle.Term, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tables[surface]
	if t == nil {
		return where, false
	}
	watched := slices.DeleteFunc(slices.Clone(where), func(term oracle.Term) bool { return t.ignores(term.Column) })
	if len(watched) == 0 && len(where) > 0 {
		return where, false
	}
	texts := slices.DeleteFunc(slices.Clone(watched), func(term oracle.Term) bool { return term.Kind != oracle.Text })
	if _, keyed := t.keyIn(watched); len(texts) < len(watched) && (keyed || t.tally(watched).unread > 0) {
		return texts, true
	}
	return watched, true
}

// Lacks reports whether a read by checkable terms found fewer records than the journal explains.
func (w *Watch) Lacks(surface string, where []oracle.Term, found int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tables[surface]
	return t != nil && found < t.expects(where)
}
