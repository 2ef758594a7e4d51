package effect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Visit is one item's step.
type Visit struct {
	Item int
	Path string
}

// A NetEffect is what all of a run's writes to one record add up to.
type NetEffect struct {
	// Visits are the steps that wrote it, in order, and Inserted whether the first made it.
	Visits   []Visit
	Inserted bool
	// Effect finds the record, and has every value that a write gave it.
	oracle.Effect
	key  []string
	last oracle.Record
	// outgrown is the where of its insert, once a later write has moved the record out of that.
	outgrown []oracle.Term
}

// Latest returns the step that last wrote the record.
func (e *NetEffect) Latest() Visit { return e.Visits[len(e.Visits)-1] }

// Net follows records through a run's writes.
type Net struct {
	systems  *systems.Systems
	all      []*NetEffect
	byRecord map[systems.RecordID]*NetEffect
	// overwritten holds the effects that had already lapsed when a later write changed their record.
	overwritten []Lapse
	// refused holds the writes that were refused, and not made since, and retried those that were sent again.
	refused        map[Visit][]*refusal
	retried        map[Visit][]*refusal
	refusedUpdates watch.Index[*refusal]
	// disturbed holds the surfaces in which someone else's change stands.
	disturbed surfaceSet
}

// NewNet returns a Net that follows nothing yet.
func NewNet(sys *systems.Systems) *Net {
	return &Net{
		systems: sys, byRecord: map[systems.RecordID]*NetEffect{},
		refused: map[Visit][]*refusal{}, retried: map[Visit][]*refusal{}, disturbed: surfaceSet{},
	}
}

// Records counts the records that are followed.
func (n *Net) Records() int { return len(n.all) }

// Inserters returns the items that made a record which should still be there.
func (n *Net) Inserters() map[int]bool {
	items := map[int]bool{}
	for _, e := range n.all {
		if e.Inserted && e.last != nil {
			items[e.Visits[0].Item] = true
		}
	}
	return items
}

// Take follows an effect that holds or was accepted. Unless wanted is set, it
// does so only for a record that it already follows.
func (n *Net) Take(at Visit, o journal.Observed, wanted bool) {
	key := n.systems.Surfaces[o.Surface].Key
	delete(n.refused, at)
	delete(n.retried, at)
	changes := o.ChangesOrRecord(key)
	if len(changes) == 0 && o.Op == oracle.Delete && o.Problems == nil && wanted {
		n.all = append(n.all, &NetEffect{Visits: []Visit{at}, Effect: o.Effect, key: key})
	}
	for _, c := range changes {
		n.followRefusals(c)
		var e *NetEffect
		if c.Before != nil {
			was := n.systems.Identify(c.Surface, c.Key, c.Before)
			e = n.byRecord[was]
			delete(n.byRecord, was)
		}
		switch {
		case e != nil:
			n.checkStillHeld(e, c.Before)
		case !wanted:
			continue
		default:
			e = &NetEffect{Effect: oracle.Effect{Surface: o.Surface, Where: o.Where}, key: c.Key, Inserted: o.Op == oracle.Insert}
			n.all = append(n.all, e)
		}
		e.Visits, e.Op, e.last = append(e.Visits, at), c.Op(), c.After
		if c.After != nil {
			n.byRecord[n.systems.Identify(c.Surface, c.Key, c.After)] = e
			n.update(e, o, c)
		}
	}
}

// checkStillHeld looks at the record that a later write found. If an unwatched
// value was gone by then, that write is about to hide the loss.
func (n *Net) checkStillHeld(e *NetEffect, found oracle.Record) {
	terms := slices.DeleteFunc(slices.Concat(e.Where, e.Has), func(t oracle.Term) bool { return !n.systems.Unwatched(e.Surface, t.Column) })
	if problems := oracle.Mismatches(found, terms); problems != nil {
		problem := fmt.Sprintf("where %s, %s when a later write began", oracle.Describe(e.Where), strings.Join(problems, "; "))
		n.overwritten = append(n.overwritten, Lapse{new(*e), []oracle.Record{found}, problem})
	}
}

func (n *Net) update(e *NetEffect, o journal.Observed, c journal.Change) {
	// A term that the record no longer meets was overwritten by this very write, or
	// accepted as it is. But nothing has vouched for an unwatched column that the
	// write does not name.
	superseded := func(t oracle.Term) bool {
		vouched := o.Names(t.Column) || slices.Contains(o.Where, t) || !n.systems.Unwatched(o.Surface, t.Column)
		return vouched && !t.Holds(c.After.Cell(t.Column))
	}
	e.Has = slices.DeleteFunc(slices.Concat(e.Has, o.Has), superseded)
	if slices.ContainsFunc(e.Where, superseded) || len(o.Changes) > 1 {
		if e.Inserted && e.outgrown == nil && len(e.Visits) > 1 {
			e.outgrown = e.Where
		}
		e.Where = slices.Concat(slices.DeleteFunc(slices.Clone(e.Where), superseded), journal.KeyTerms(c.Key, c.After))
		if len(c.Key) == 0 {
			e.Where = append(e.Where, e.Has...)
		}
	}
}
