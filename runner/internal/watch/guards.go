package watch

import (
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Guards are the conditions that a run has read or written by. A change to a
// record that meets one is never someone else's business. The zero Guards is empty.
type Guards struct {
	// Each condition is filed under its first term, so that a lookup does not
	// grow with the run. shapes holds those terms without their values.
	shapes map[string][]oracle.Term
	filed  map[filing][][]oracle.Term
}

type filing struct {
	surface string
	term    oracle.Term
}

func file(surface string, shape oracle.Term, cell oracle.Cell) filing {
	shape.Text, _ = oracle.Canonical(shape.Kind, Abridge(cell))
	return filing{surface, shape}
}

// Add guards the records of a surface that match where.
func (g *Guards) Add(surface string, where []oracle.Term) {
	if g.filed == nil {
		g.shapes, g.filed = map[string][]oracle.Term{}, map[filing][][]oracle.Term{}
	}
	var first oracle.Term
	if len(where) > 0 {
		first = where[0]
	}
	shape := oracle.Term{Column: first.Column, Kind: first.Kind}
	if !slices.Contains(g.shapes[surface], shape) {
		g.shapes[surface] = append(g.shapes[surface], shape)
	}
	at := file(surface, shape, oracle.Cell{Text: first.Text})
	if !slices.ContainsFunc(g.filed[at], func(other []oracle.Term) bool { return slices.Equal(other, where) }) {
		g.filed[at] = append(g.filed[at], where)
	}
}

// Cover reports whether the changed record was or is guarded.
func (g *Guards) Cover(c journal.Change) bool {
	for _, shape := range g.shapes[c.Surface] {
		for _, r := range []oracle.Record{c.Before, c.After} {
			for _, where := range g.filed[file(c.Surface, shape, r.Cell(shape.Column))] {
				if r != nil && matches(r, where) {
					return true
				}
			}
		}
	}
	return false
}

// Meets reports whether the changed record matched where before, or does now.
func Meets(c journal.Change, surface string, where []oracle.Term) bool {
	return c.Surface == surface && ((c.Before != nil && matches(c.Before, where)) || (c.After != nil && matches(c.After, where)))
}
