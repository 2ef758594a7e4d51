package watch

import (
	"hash/maphash"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Filed holds changes, and finds those that meet a condition: the reverse of an
// [Index]. The zero Filed is empty.
type Filed struct {
	seed      maphash.Seed
	bySurface map[string]*drawer
}

// A drawer holds one surface's changes, by their hash under each shape that was asked for.
type drawer struct {
	all    []*journal.Change
	shapes [][]oracle.Term
	byHash map[uint64][]*journal.Change
}

// Add files a change.
func (f *Filed) Add(c *journal.Change) {
	if f.bySurface == nil {
		f.seed, f.bySurface = maphash.MakeSeed(), map[string]*drawer{}
	}
	d := f.bySurface[c.Surface]
	if d == nil {
		d = &drawer{byHash: map[uint64][]*journal.Change{}}
		f.bySurface[c.Surface] = d
	}
	d.all = append(d.all, c)
	for _, shape := range d.shapes {
		d.file(f.seed, shape, c)
	}
}

func (d *drawer) file(seed maphash.Seed, shape []oracle.Term, c *journal.Change) {
	for _, r := range []oracle.Record{c.Before, c.After} {
		hash, ok := hashRecord(seed, "", shape, r)
		if like := d.byHash[hash]; ok && r != nil && (len(like) == 0 || like[len(like)-1] != c) {
			d.byHash[hash] = append(like, c)
		}
	}
}

// Meeting returns the changes for which [Meets] holds, oldest first.
func (f *Filed) Meeting(surface string, where []oracle.Term) []*journal.Change {
	d, shape := f.bySurface[surface], shapeOf(where)
	if d == nil {
		return nil
	}
	if !slices.ContainsFunc(d.shapes, func(other []oracle.Term) bool { return slices.Equal(other, shape) }) {
		d.shapes = append(d.shapes, shape)
		for _, c := range d.all {
			d.file(f.seed, shape, c)
		}
	}
	hash, _ := hashTerms(f.seed, "", where)
	return slices.DeleteFunc(slices.Clone(d.byHash[hash]), func(c *journal.Change) bool { return !Meets(*c, surface, where) })
}

// Meets reports whether the changed record matched where before, or does now.
func Meets(c journal.Change, surface string, where []oracle.Term) bool {
	return c.Surface == surface && ((c.Before != nil && matches(c.Before, where)) || (c.After != nil && matches(c.After, where)))
}
