package authoring

import (
	"context"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/effect"
)

// An overlay is persisted state with pretended changes laid over it.
type overlay struct {
	read effect.Finder
	// Each record that came or went is filed under every one of its cells, and
	// under its surface alone, so that a lookup does not grow with the run.
	came, went map[filing][]oracle.Record
}

type filing struct{ surface, column, text string }

func (o *overlay) change(surface string, before, after oracle.Record) {
	if o.came == nil {
		o.came, o.went = map[filing][]oracle.Record{}, map[filing][]oracle.Record{}
	}
	file := func(into map[filing][]oracle.Record, r oracle.Record) {
		for _, c := range append(slices.Clip(r), oracle.Cell{}) {
			if at := (filing{surface, c.Column, c.Text}); r != nil {
				into[at] = append(into[at], r)
			}
		}
	}
	file(o.went, before)
	file(o.came, after)
}

func (o *overlay) find(ctx context.Context, surface string, where []oracle.Term) ([]oracle.Record, error) {
	records, err := o.read(ctx, surface, where)
	at := filing{surface: surface}
	if i := slices.IndexFunc(where, func(t oracle.Term) bool { return t.Kind == oracle.Text && t.Text != "" }); i >= 0 {
		at = filing{surface, where[i].Column, where[i].Text}
	}
	for _, r := range o.came[at] {
		if oracle.Matches(r, where) {
			records = append(records, r)
		}
	}
	for _, r := range o.went[at] {
		if i := slices.IndexFunc(records, func(other oracle.Record) bool { return oracle.Same(r, other, nil) }); i >= 0 {
			records = slices.Delete(records, i, i+1)
		}
	}
	return records, err
}
