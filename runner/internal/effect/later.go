package effect

import (
	"context"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Superseded returns the run whose writes account for all of a lapse, or "". Later holds
// the confirmed changes of other runs, in order, each with its excuse.
func (n *Net) Superseded(ctx context.Context, l Lapse, later []journal.Change) (run string, err error) {
	e, theirs := *l.NetEffect, []journal.Change(nil)
	id := func(r oracle.Record) [16]byte { return n.systems.Identify(e.Surface, e.key, r) }
	for _, c := range later {
		// A record that had already lost its values when another run wrote it was not lost to that run.
		if e.last != nil && c.Before != nil && id(c.Before) == id(e.last) && oracle.Matches(c.Before, slices.Concat(e.Where, e.Has)) {
			e.supersede(c)
			run = c.Excuse.Run
			continue
		}
		if c.After != nil {
			theirs = append(theirs, c)
		}
		// Like lines lapse together when one of them goes.
		if run == "" && len(e.key) > 0 && c.Before != nil && oracle.Matches(c.Before, e.Where) && n.byRecord[id(c.Before)] != nil {
			run = c.Excuse.Run
		}
	}
	found, err := n.systems.Find(ctx, e.Surface, e.Where)
	found = slices.DeleteFunc(found, func(r oracle.Record) bool {
		isOwn := e.last != nil && id(r) == id(e.last)
		if other := n.byRecord[id(r)]; !isOwn && other != nil && other != l.NetEffect {
			return true // a like line, which has its own lapse if it needs one
		}
		// Each of their changes accounts for one record.
		i := slices.IndexFunc(theirs, func(c journal.Change) bool {
			return oracle.Same(c.After, r, n.systems.Ignored(e.Surface)) && (c.Before == nil || !oracle.Matches(c.Before, e.Where))
		})
		if i < 0 || isOwn && len(e.key) > 0 {
			return false
		}
		run, theirs = theirs[i].Excuse.Run, slices.Delete(theirs, i, i+1)
		return true
	})
	want := 1
	if e.last == nil {
		want = 0
	}
	if err != nil || e.problem(found, want) != "" {
		return "", err
	}
	return run, nil
}

// supersede makes a net effect expect what another run's change left of it.
func (e *NetEffect) supersede(c journal.Change) {
	key := journal.KeyTerms(e.key, c.Record())
	if e.last = c.After; c.After == nil {
		e.Where, e.Has = slices.Concat(e.Where, key), nil
		return
	}
	follow := func(terms []oracle.Term) []oracle.Term {
		terms = slices.Clone(terms)
		for i, t := range terms {
			if cell := c.After.Cell(t.Column); !t.Holds(cell) {
				terms[i] = oracle.Term{Column: t.Column, Kind: oracle.Text, Text: cell.Text}
			}
		}
		return terms
	}
	if !oracle.Matches(c.After, e.Where) {
		e.Where = slices.Concat(follow(e.Where), key)
	}
	e.Has = follow(e.Has)
}
