package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A netEffect is what all of a run's writes to one record add up to.
type netEffect struct {
	// visits are the steps that wrote it, in order, and inserted whether the first made it.
	visits   []visit
	inserted bool
	// Effect finds the record, and has every value that a write gave it.
	oracle.Effect
	key  []string
	last oracle.Record
}

func (e *netEffect) latest() visit { return e.visits[len(e.visits)-1] }

// netEffects follows records through a run's writes.
type netEffects struct {
	systems  *systems
	all      []*netEffect
	byRecord map[recordID]*netEffect
	// overwritten holds the effects that had already lapsed when a later write changed their record.
	overwritten []lapse
	// refused holds the effects on named queries of each write that was refused, and not made since.
	refused map[visit][]journal.Planned
}

// A visit is one item's step.
type visit struct {
	item int
	path string
}

func newNetEffects(sys *systems) *netEffects {
	return &netEffects{systems: sys, byRecord: map[recordID]*netEffect{}, refused: map[visit][]journal.Planned{}}
}

// unwatched reports whether comparing the watched records could miss a change to a column.
func (sys *systems) unwatched(surface, column string) bool {
	return sys.surfaces[surface].Derived || sys.deployment.Ignores(surface, column)
}

// escapesAudit reports whether an effect says something of an unwatched column.
func (sys *systems) escapesAudit(e oracle.Effect) bool {
	return slices.ContainsFunc(slices.Concat(e.Where, e.Has), func(t oracle.Term) bool { return sys.unwatched(e.Surface, t.Column) }) ||
		sys.surfaces[e.Surface].Derived
}

// take follows an effect that holds or was accepted. Unless wanted is set, it
// does so only for a record that it already follows.
func (n *netEffects) take(at visit, o journal.Observed, wanted bool) {
	d, key := n.systems.deployment, n.systems.surfaces[o.Surface].Key
	delete(n.refused, at)
	changes := changesOrRecord(o, key)
	if len(changes) == 0 && o.Op == oracle.Delete && o.Problems == nil && wanted {
		n.all = append(n.all, &netEffect{visits: []visit{at}, Effect: o.Effect, key: key})
	}
	for _, c := range changes {
		var e *netEffect
		if c.Before != nil {
			was := identify(d, c.Surface, c.Key, c.Before)
			e = n.byRecord[was]
			delete(n.byRecord, was)
		}
		switch {
		case e != nil:
			n.checkStillHeld(e, c.Before)
		case !wanted:
			continue
		default:
			e = &netEffect{Effect: oracle.Effect{Surface: o.Surface, Where: o.Where}, key: c.Key, inserted: o.Op == oracle.Insert}
			n.all = append(n.all, e)
		}
		e.visits, e.Op, e.last = append(e.visits, at), c.Op(), c.After
		if c.After != nil {
			n.byRecord[identify(d, c.Surface, c.Key, c.After)] = e
			n.update(e, o, c)
		}
	}
}

// checkStillHeld looks at the record that a later write found. If an unwatched
// value was gone by then, that write is about to hide the loss.
func (n *netEffects) checkStillHeld(e *netEffect, found oracle.Record) {
	terms := slices.DeleteFunc(slices.Concat(e.Where, e.Has), func(t oracle.Term) bool { return !n.systems.unwatched(e.Surface, t.Column) })
	if problems := oracle.Mismatches(found, terms); problems != nil {
		problem := fmt.Sprintf("where %s, %s when a later write began", oracle.Describe(e.Where), strings.Join(problems, "; "))
		n.overwritten = append(n.overwritten, lapse{new(*e), []oracle.Record{found}, problem})
	}
}

func (n *netEffects) update(e *netEffect, o journal.Observed, c journal.Change) {
	// A term that the record no longer meets was overwritten by this very write, or
	// accepted as it is. But nothing has vouched for an unwatched column that the
	// write does not name.
	superseded := func(t oracle.Term) bool {
		vouched := o.Names(t.Column) || slices.Contains(o.Where, t) || !n.systems.unwatched(o.Surface, t.Column)
		return vouched && !t.Holds(c.After.Cell(t.Column))
	}
	e.Has = slices.DeleteFunc(slices.Concat(e.Has, o.Has), superseded)
	if slices.ContainsFunc(e.Where, superseded) || len(o.Changes) > 1 {
		e.Where = slices.Concat(slices.DeleteFunc(slices.Clone(e.Where), superseded), journal.KeyTerms(c.Key, c.After))
		if len(c.Key) == 0 {
			e.Where = append(e.Where, e.Has...)
		}
	}
}

// A lapse is a net effect that does not hold, and the records that were found in its place.
type lapse struct {
	*netEffect
	found   []oracle.Record
	problem string
}

// lapses reads every net effect again.
func (n *netEffects) lapses(ctx context.Context) (lapses []lapse, err error) {
	// Like lines of one document share a where, which must find them all.
	wanted := map[string]int{}
	for _, e := range n.all {
		if e.Op != oracle.Delete {
			wanted[e.search()]++
		}
	}
	for _, e := range n.all {
		found, err := n.systems.find(ctx, e.Surface, e.Where)
		if err != nil {
			return nil, err
		}
		want := wanted[e.search()]
		if e.Op == oracle.Delete {
			// A record that was deleted and then made anew is judged as the new one.
			want, found = 0, slices.DeleteFunc(found, func(r oracle.Record) bool {
				return n.byRecord[identify(n.systems.deployment, e.Surface, e.key, r)] != nil
			})
		}
		if problem := e.problem(found, want); problem != "" {
			lapses = append(lapses, lapse{e, found, problem})
		}
	}
	return lapses, nil
}

func (e *netEffect) search() string { return e.Surface + oracle.Describe(e.Where) }

func (e *netEffect) problem(found []oracle.Record, want int) string {
	if len(found) != want {
		return countProblem(len(found), want, e.Where)
	}
	if want == 0 || slices.ContainsFunc(found, func(r oracle.Record) bool { return oracle.Matches(r, e.Has) }) {
		return ""
	}
	return fmt.Sprintf("where %s, %s", oracle.Describe(e.Where), strings.Join(oracle.Mismatches(found[0], e.Has), "; "))
}

// unwatchedLapses returns, as changes, the lapses that comparing the watched records cannot show.
func (n *netEffects) unwatchedLapses(ctx context.Context) (changes []journal.Change, err error) {
	lapses, err := n.lapses(ctx)
	if err != nil {
		return nil, err
	}
	for i, l := range slices.Concat(n.overwritten, lapses) {
		c := journal.Change{Surface: l.Surface, Key: l.key, Before: l.last, Lapse: &journal.Lapse{Problem: l.problem}}
		for _, at := range l.visits {
			c.Lapse.Steps = append(c.Lapse.Steps, journal.Mark{Item: at.item, Step: at.path})
		}
		if len(l.found) > 0 {
			c.After = l.found[len(l.found)-1]
		}
		shown := false
		if n.systems.surfaces[l.Surface].Derived {
			shown = n.systems.trace(ctx, l.Surface).watchedFor(l.Effect)
		} else if i >= len(n.overwritten) {
			if c.After, shown, err = n.ignoredLapse(ctx, l); err != nil {
				return nil, err
			}
		}
		if !shown {
			changes = append(changes, c)
		}
	}
	inOrder := func(a, b visit) int { return cmp.Or(a.item-b.item, strings.Compare(a.path, b.path)) }
	for _, at := range slices.SortedFunc(maps.Keys(n.refused), inOrder) {
		for _, p := range n.refused[at] {
			c, err := n.landed(ctx, at, p)
			if err != nil {
				return nil, err
			}
			if c != nil {
				changes = append(changes, *c)
			}
		}
	}
	return changes, nil
}

// takeRefused notes a write that reached its target and is not there.
func (n *netEffects) takeRefused(at visit, planned []journal.Planned) {
	n.refused[at] = slices.DeleteFunc(slices.Clone(planned), func(p journal.Planned) bool {
		return !n.systems.surfaces[p.Surface].Derived || len(p.Where) == 0
	})
}

// landed returns a change if a refused write's effect has come about, and no other write accounts for that.
func (n *netEffects) landed(ctx context.Context, at visit, p journal.Planned) (*journal.Change, error) {
	where, key := p.Where, n.systems.surfaces[p.Surface].Key
	if p.Op == oracle.Update {
		where = p.Afterwards()
	}
	found, err := n.systems.find(ctx, p.Surface, where)
	if err != nil {
		return nil, err
	}
	c := &journal.Change{Surface: p.Surface, Key: key, Lapse: &journal.Lapse{
		Steps: []journal.Mark{{Item: at.item, Step: at.path}}, Refused: true, Problem: describeEffect(p.Effect),
	}}
	if p.Op == oracle.Delete && len(found) == 0 && len(p.Before) > 0 {
		c.Before = p.Before[0]
		return c, nil
	}
	for _, r := range found {
		old := slices.ContainsFunc(p.Before, func(before oracle.Record) bool { return oracle.Same(before, r, nil) })
		other := n.byRecord[identify(n.systems.deployment, p.Surface, key, r)]
		if p.Op != oracle.Delete && !old && (other == nil || !oracle.Same(other.last, r, nil)) {
			c.After = r
			return c, nil
		}
	}
	return nil, nil
}

// ignoredLapse finds the record of a table that has lost only ignored values.
// Shown is set if there is none, so that the lapse is in what is watched.
func (n *netEffects) ignoredLapse(ctx context.Context, l lapse) (now oracle.Record, shown bool, err error) {
	ignored := n.systems.ignored(l.Surface)
	isIgnored := func(t oracle.Term) bool { return ignored(t.Column) }
	terms := slices.DeleteFunc(slices.Concat(l.Where, l.Has), func(t oracle.Term) bool { return !isIgnored(t) })
	where := journal.KeyTerms(l.key, l.last)
	if len(where) == 0 {
		where = slices.DeleteFunc(slices.Clone(l.Where), isIgnored)
	}
	found, err := n.systems.find(ctx, l.Surface, where)
	found = slices.DeleteFunc(found, func(r oracle.Record) bool { return len(l.key) == 0 && !oracle.Same(r, l.last, ignored) })
	if l.last == nil || len(found) == 0 || slices.ContainsFunc(found, func(r oracle.Record) bool { return oracle.Matches(r, terms) }) {
		return nil, true, err
	}
	return found[0], false, err
}

// querySources is what a named query reads.
type querySources struct {
	sql string
	// watched is set if it reads only watched tables, and ignored lists their ignored columns.
	watched bool
	ignored []string
}

// trace asks once what a query reads.
func (sys *systems) trace(ctx context.Context, surface string) *querySources {
	once, _ := sys.traced.LoadOrStore(surface, sync.OnceValue(func() *querySources { return sys.askSources(ctx, surface) }))
	return once.(func() *querySources)()
}

func (sys *systems) askSources(ctx context.Context, surface string) *querySources {
	settings := sys.deployment.OracleOf(surface)
	_, name, _ := strings.Cut(surface, ".")
	q := &querySources{}
	tracer, traces := sys.oracles[settings.Name].(oracle.Tracer)
	i := slices.IndexFunc(settings.Queries, func(q gate.Query) bool { return q.Name == name })
	if !traces || i < 0 {
		return q
	}
	tables, known, err := tracer.Sources(ctx, name)
	q.sql, q.watched = strings.ToLower(settings.Queries[i].SQL), known && err == nil
	for _, table := range tables {
		full := settings.Name + "." + table
		ignored := slices.DeleteFunc(slices.Clone(sys.surfaces[full].Columns), func(column string) bool { return !sys.deployment.Ignores(full, column) })
		// A table that the query does not name is behind a view, which may rename its columns.
		hidden := len(ignored) > 0 && !strings.Contains(q.sql, strings.ToLower(table))
		q.watched, q.ignored = q.watched && !sys.deployment.Ignores(full, "") && !hidden, append(q.ignored, ignored...)
	}
	return q
}

// watchedFor reports whether the effect's values follow from watched values
// alone. Then the audit vouches for whatever has moved them, such as a later
// write that rightly adds to a total without declaring it.
func (q *querySources) watchedFor(e oracle.Effect) bool {
	return q.watched && !slices.ContainsFunc(q.ignored, func(column string) bool {
		named := slices.ContainsFunc(slices.Concat(e.Where, e.Has), func(t oracle.Term) bool { return t.Column == column })
		return named || strings.Contains(q.sql, strings.ToLower(column))
	})
}
