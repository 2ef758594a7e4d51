package watch

import (
	"hash/maphash"
	"slices"

	"github.com/countersign/countersign/oracle"
)

// An Index files values under conditions, and finds those whose conditions a
// record meets. It keeps only a hash of each condition. The zero Index is empty.
type Index[T any] struct {
	seed maphash.Seed
	// shapes holds each surface's conditions without their values.
	shapes map[string][][]oracle.Term
	filed  map[uint64][]T
}

func shapeOf(where []oracle.Term) []oracle.Term {
	shape := slices.Clone(where)
	for i := range shape {
		shape[i].Text = ""
	}
	return shape
}

// hashCells is equal for all cells that meet one condition of the shape. It
// reports false if a cell is not of its term's kind.
func hashCells(seed maphash.Seed, surface string, shape []oracle.Term, cell func(i int) oracle.Cell) (uint64, bool) {
	var h maphash.Hash
	h.SetSeed(seed)
	h.WriteString(surface)
	for i, t := range shape {
		text, ok := "", true
		if c := cell(i); c.Text != "" {
			text, ok = oracle.Canonical(t.Kind, Abridge(c))
		}
		if !ok {
			return 0, false
		}
		for _, part := range []string{t.Column, string(t.Kind), text} {
			_ = h.WriteByte(0) // a hash takes every byte
			h.WriteString(part)
		}
	}
	return h.Sum64(), true
}

func hashTerms(seed maphash.Seed, surface string, where []oracle.Term) (uint64, bool) {
	return hashCells(seed, surface, where, func(i int) oracle.Cell { return oracle.Cell{Text: where[i].Text} })
}

func hashRecord(seed maphash.Seed, surface string, shape []oracle.Term, r oracle.Record) (uint64, bool) {
	return hashCells(seed, surface, shape, func(i int) oracle.Cell { return r.Cell(shape[i].Column) })
}

// Add files a value under the records of a surface that match where.
func (x *Index[T]) Add(surface string, where []oracle.Term, value T) {
	if x.filed == nil {
		x.seed, x.shapes, x.filed = maphash.MakeSeed(), map[string][][]oracle.Term{}, map[uint64][]T{}
	}
	shape := shapeOf(where)
	if !slices.ContainsFunc(x.shapes[surface], func(other []oracle.Term) bool { return slices.Equal(other, shape) }) {
		x.shapes[surface] = append(x.shapes[surface], shape)
	}
	if hash, ok := hashTerms(x.seed, surface, where); ok {
		x.filed[hash] = append(x.filed[hash], value)
	}
}

// At returns the values filed under this very condition.
func (x *Index[T]) At(surface string, where []oracle.Term) []T {
	if x.filed == nil {
		return nil
	}
	hash, _ := hashTerms(x.seed, surface, where)
	return x.filed[hash]
}

// Matching returns the values whose conditions a record meets. A nil record meets none.
func (x *Index[T]) Matching(surface string, r oracle.Record) (values []T) {
	for _, shape := range x.shapes[surface] {
		if hash, ok := hashRecord(x.seed, surface, shape, r); ok && r != nil {
			values = append(values, x.filed[hash]...)
		}
	}
	return values
}
