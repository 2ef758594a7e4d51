package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A plan is the effects that one write declares for one item.
type plan []planned

type planned struct {
	journal.Planned
	declared *gate.Effect
	scope    gate.Scope
}

// late reports whether the effect's record can be found only after the write.
func (p *planned) late() bool { return len(p.declared.Needs()) > 0 }

// makePlan evaluates all that can be known of a write's effects before it.
func makePlan(step *gate.Step, scope gate.Scope) (plan, error) {
	var p plan
	for i := range step.Effects {
		e, scopes := &step.Effects[i], []gate.Scope{scope}
		var err error
		if e.ForEach != nil {
			if scopes, err = e.ForEach.Each(scope, e.Each); err != nil {
				return nil, badExpression(err)
			}
		}
		for _, scope := range scopes {
			if wanted, err := e.When.Holds(scope); err != nil {
				return nil, badExpression(err)
			} else if !wanted {
				continue
			}
			one, err := planEffect(e, scope)
			if err != nil {
				return nil, err
			}
			p = append(p, one)
		}
	}
	if len(p) == 0 {
		return nil, halt("nothing could verify the write", "none of its effects applies to this item; give the step a when")
	}
	return p, nil
}

func planEffect(e *gate.Effect, scope gate.Scope) (planned, error) {
	p := planned{declared: e, scope: scope}
	p.Effect = oracle.Effect{Op: oracle.Insert, Surface: e.Surface(), Any: e.Any}
	if e.Update != "" {
		p.Op = oracle.Update
	} else if e.Delete != "" {
		p.Op = oracle.Delete
	}
	early := func(terms []gate.Term) ([]oracle.Term, error) {
		return evalTerms(slices.DeleteFunc(slices.Clone(terms), func(t gate.Term) bool {
			if t.Value.Late() {
				p.Late = append(p.Late, t.Name)
			}
			return t.Value.Late()
		}), scope)
	}
	var err error
	if p.Where, err = early(e.Where); err == nil {
		p.Has, err = early(e.Has)
	}
	return p, err
}

func (p plan) journaled() []journal.Planned {
	out := make([]journal.Planned, len(p))
	for i := range p {
		out[i] = p[i].Planned
	}
	return out
}

// baseline reads the records that the plan is about, and halts unless the write
// can be told apart from what is there. If every effect already holds, it
// returns them.
func (sys *systems) baseline(ctx context.Context, find finder, p plan) (done []journal.Observed, err error) {
	var unfit error
	// Effects that give no value, or that one record could satisfy twice, never
	// show that the write was made before.
	mayBeDone := slices.ContainsFunc(p, func(e planned) bool { return e.Op != oracle.Update || len(e.declared.Has) > 0 })
	for i := range p {
		e := &p[i]
		mayBeDone = mayBeDone && !p.hasLaterTwin(i)
		// The snapshot holds a late effect's baseline, unless its records are not watched.
		e.Wide = e.late() && sys.surfaces[e.Surface].Derived && !sys.trace(ctx, e.Surface).watchedFor(e.Effect)
		if !e.late() || e.Wide {
			if e.Before, err = find(ctx, e.Surface, e.Where); err != nil {
				return nil, err
			}
		}
		if e.late() {
			continue
		}
		want := 1
		if e.Op == oracle.Insert {
			want = 0
		}
		if len(e.Before) != want && unfit == nil {
			s := halt(e.Surface+" is not ready for the "+string(e.Op), "%s", countProblem(len(e.Before), want, e.Where))
			s.found, unfit = []journal.Found{{Surface: e.Surface, Where: e.Where, Records: e.Before}}, s
		}
		mayBeDone = mayBeDone && (len(e.Before) != want || (e.Op == oracle.Update && oracle.Matches(e.Before[0], e.Has)))
	}
	if err := p.distinct(); err != nil {
		return nil, err
	}
	if mayBeDone {
		if done, err = present(ctx, find, p); err != nil {
			return nil, err
		}
		if holds(done) {
			return done, sys.checkUnnamed(done)
		}
	}
	if unfit != nil {
		return nil, unfit
	}
	return nil, sys.locate(ctx, find, p)
}

// checkUnnamed halts if a record that is there would make its insert conflicting:
// a payment to another payee is not this payment.
func (sys *systems) checkUnnamed(done []journal.Observed) error {
	for _, o := range done {
		if o.Op != oracle.Insert {
			continue
		}
		seen := oracle.Observation{After: []oracle.Record{o.Record}, Surface: sys.surfaces[o.Surface], Ignored: sys.ignored(o.Surface)}
		if problems := oracle.Compare(o.Effect, seen).Problems; problems != nil {
			s := halt(o.Surface+" is not ready for the insert", "a record already has %s, and in it %s", oracle.Describe(o.Where), strings.Join(problems, ", "))
			s.found = []journal.Found{{Surface: o.Surface, Where: o.Where, Records: seen.After}}
			return s
		}
	}
	return nil
}

// Twins are inserts with one where, such as two like lines of an invoice. Each
// must be matched by a record of its own.
func twins(a, b oracle.Effect) bool {
	return a.Op == oracle.Insert && b.Op == oracle.Insert && a.Surface == b.Surface && slices.Equal(a.Where, b.Where)
}

func (p plan) hasLaterTwin(i int) bool {
	return slices.ContainsFunc(p[i+1:], func(other planned) bool {
		return twins(p[i].Effect, other.Effect) && slices.EqualFunc(p[i].declared.Where, other.declared.Where, func(a, b gate.Term) bool {
			return !a.Value.Late() || a.Value.String() == b.Value.String()
		})
	})
}

// distinct halts if two effects are about one record, as each could then be
// satisfied by the other's change.
func (p plan) distinct() error {
	for i, a := range p {
		for _, b := range p[:i] {
			if a.Surface != b.Surface || a.late() || b.late() {
				continue
			}
			if !twins(a.Effect, b.Effect) && len(a.Before) == 1 && len(b.Before) == 1 && oracle.Same(a.Before[0], b.Before[0], nil) {
				return halt("two effects are about one record of "+a.Surface, "both find it by %s; name a column that tells them apart", oracle.Describe(a.Where))
			}
		}
	}
	return nil
}

// locate gives a locator to each update that changes a column of its own
// where, which therefore would not find the record afterwards.
func (sys *systems) locate(ctx context.Context, find finder, p plan) (err error) {
	for i := range p {
		e := &p[i]
		changes := func(t oracle.Term) bool { return e.Names(t.Column) || slices.Contains(e.Late, t.Column) }
		if e.Op != oracle.Update || e.late() || !slices.ContainsFunc(e.Where, changes) {
			continue
		}
		locator := slices.DeleteFunc(slices.Concat(e.Where, journal.KeyTerms(sys.surfaces[e.Surface].Key, e.Before[0])), changes)
		if len(locator) == 0 {
			// With nothing left, the columns that may not change have to do.
			for _, c := range e.Before[0] {
				t := oracle.Term{Column: c.Column, Kind: oracle.Text, Text: c.Text}
				if !changes(t) && !sys.ignored(e.Surface)(c.Column) && !slices.Contains(sys.surfaces[e.Surface].Computed, c.Column) {
					locator = append(locator, t)
				}
			}
		}
		e.Locator = new(append([]oracle.Term{}, locator...))
		if e.Before, err = find(ctx, e.Surface, locator); err != nil {
			return err
		}
	}
	return nil
}

// resolve finds each effect's record, siblings first, and then evaluates the
// terms that depend on them. Read returns an effect's record, if it has one.
func (p plan) resolve(read func(i int, e oracle.Effect) (oracle.Record, error)) ([]journal.Observed, error) {
	observed := make([]journal.Observed, len(p))
	lateTerms := func(o *journal.Observed, terms *[]oracle.Term, declared []gate.Term, scope gate.Scope) {
		if evaluated, err := evalTerms(declared, bindObserved(scope, observed)); err == nil {
			*terms = evaluated
		} else if s, ok := errors.AsType[*stop](err); ok {
			o.Problems = []string{"it depends on a sibling's record that is missing or unfit: " + s.detail}
		}
	}
	for i, e := range p {
		o := &observed[i]
		if o.Effect, o.Name = e.Effect, e.declared.As; e.late() {
			lateTerms(o, &o.Where, e.declared.Where, e.scope)
		}
		if o.Problems == nil {
			var err error
			if o.Record, err = read(i, o.Effect); err != nil {
				return nil, err
			}
		}
	}
	for i, e := range p {
		if o := &observed[i]; len(e.Late) > 0 && o.Problems == nil {
			lateTerms(o, &o.Has, e.declared.Has, e.scope)
		}
	}
	return observed, nil
}

// present reports how far the effects hold now, whoever made them so.
func present(ctx context.Context, find finder, p plan) ([]journal.Observed, error) {
	counts := make([]int, len(p))
	observed, err := p.resolve(func(i int, e oracle.Effect) (oracle.Record, error) {
		records, err := find(ctx, e.Surface, e.Where)
		if err == nil && len(records) == 0 && e.Op == oracle.Update {
			records, err = find(ctx, e.Surface, e.Afterwards())
		}
		if counts[i] = len(records); counts[i] != 1 {
			return nil, err
		}
		return records[0], err
	})
	for i := range observed {
		switch o := &observed[i]; {
		case o.Problems != nil || (o.Op == oracle.Delete && counts[i] == 0):
		case o.Op == oracle.Delete || o.Record == nil:
			o.Problems = []string{"it does not hold"}
		default:
			o.Problems = oracle.Mismatches(o.Record, o.Has)
		}
	}
	return observed, err
}

func holds(observed []journal.Observed) bool {
	return len(observed) > 0 && !slices.ContainsFunc(observed, func(o journal.Observed) bool { return len(o.Problems) > 0 })
}

func changesOf(observed []journal.Observed) (changes []journal.Change) {
	for _, o := range observed {
		changes = append(changes, o.Changes...)
	}
	return changes
}
