package effect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A Lapse is a net effect that does not hold, and the records that were found in its place.
type Lapse struct {
	*NetEffect
	Found   []oracle.Record
	Problem string
}

// Lapses reads every net effect again.
func (n *Net) Lapses(ctx context.Context) (lapses []Lapse, err error) {
	// Like lines of one document share a where, which must find them all.
	wanted := map[string]int{}
	for _, e := range n.all {
		if e.Op != oracle.Delete {
			wanted[e.search()]++
		}
	}
	for _, e := range n.all {
		found, err := n.systems.Find(ctx, e.Surface, e.Where)
		if err != nil {
			return nil, err
		}
		want := wanted[e.search()]
		if e.Op == oracle.Delete {
			// A record that was deleted and then made anew is judged as the new one.
			want, found = 0, slices.DeleteFunc(found, func(r oracle.Record) bool {
				return n.byRecord[n.systems.Identify(e.Surface, e.key, r)] != nil
			})
		}
		if problem := e.problem(found, want); problem != "" {
			lapses = append(lapses, Lapse{e, found, problem})
		}
	}
	return lapses, nil
}

func (e *NetEffect) search() string { return e.Surface + oracle.Describe(e.Where) }

func (e *NetEffect) problem(found []oracle.Record, want int) string {
	if len(found) != want {
		return countProblem(len(found), want, e.Where)
	}
	if want == 0 || slices.ContainsFunc(found, func(r oracle.Record) bool { return oracle.Matches(r, e.Has) }) {
		return ""
	}
	return fmt.Sprintf("where %s, %s", oracle.Describe(e.Where), strings.Join(oracle.Mismatches(found[0], e.Has), "; "))
}

// UnwatchedLapses returns, as changes, the lapses that comparing the watched records cannot
// show. Diff is what that comparison has just shown.
func (n *Net) UnwatchedLapses(ctx context.Context, diff []journal.Change) (changes []journal.Change, err error) {
	disturbed := maps.Clone(n.disturbed)
	disturbed.add(diff)
	lapses, err := n.Lapses(ctx)
	if err != nil {
		return nil, err
	}
	twins, err := n.twinsOfOutgrown(ctx)
	if err != nil {
		return nil, err
	}
	for i, l := range slices.Concat(n.overwritten, lapses, twins) {
		c := journal.Change{Surface: l.Surface, Key: l.key, Before: l.last, Lapse: &journal.Lapse{Problem: l.Problem}}
		for _, at := range l.Visits {
			c.Lapse.Steps = append(c.Lapse.Steps, journal.Mark{Item: at.Item, Step: at.Path})
		}
		if len(l.Found) > 0 {
			c.After = l.Found[len(l.Found)-1]
		}
		shown := false
		if n.systems.Surfaces[l.Surface].Derived {
			shown = n.auditVouches(ctx, l.Effect, disturbed)
		} else if i >= len(n.overwritten) {
			if c.After, shown, err = n.ignoredLapse(ctx, l); err != nil {
				return nil, err
			}
		}
		if !shown {
			changes = append(changes, c)
		}
	}
	landings, err := n.landings(ctx, disturbed)
	return append(changes, landings...), err
}

// twinsOfOutgrown finds the records of a named query that repeat an insert, though the original has moved on.
func (n *Net) twinsOfOutgrown(ctx context.Context) (lapses []Lapse, err error) {
	for _, e := range n.all {
		if e.outgrown == nil || !n.systems.Surfaces[e.Surface].Derived {
			continue
		}
		found, err := n.systems.Find(ctx, e.Surface, e.outgrown)
		if err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(r oracle.Record) bool { return n.byRecord[n.systems.Identify(e.Surface, e.key, r)] != nil })
		if len(found) > 0 {
			lapses = append(lapses, Lapse{e, found, "another record has " + oracle.Describe(e.outgrown) + ", as its insert had"})
		}
	}
	return lapses, nil
}

// Disturb notes changes that the run did not make, and that a rule or a decision lets stand.
func (n *Net) Disturb(changes []journal.Change) { n.disturbed.add(changes) }

type surfaceSet map[string]bool

func (s surfaceSet) add(changes []journal.Change) {
	for _, c := range changes {
		s[c.Surface] = true
	}
}

// auditVouches reports whether only the run's own writes can have moved an effect on a named query unnoticed.
func (n *Net) auditVouches(ctx context.Context, e oracle.Effect, disturbed surfaceSet) bool {
	tables, watched := n.systems.WatchedSources(ctx, e)
	return watched && !slices.ContainsFunc(tables, func(table string) bool { return disturbed[table] })
}

// ignoredLapse finds the record of a table that has lost only ignored values.
// Shown is set if there is none, so that the lapse is in what is watched.
func (n *Net) ignoredLapse(ctx context.Context, l Lapse) (now oracle.Record, shown bool, err error) {
	ignored := n.systems.Ignored(l.Surface)
	isIgnored := func(t oracle.Term) bool { return ignored(t.Column) }
	terms := slices.DeleteFunc(slices.Concat(l.Where, l.Has), func(t oracle.Term) bool { return !isIgnored(t) })
	where := journal.KeyTerms(l.key, l.last)
	if len(where) == 0 {
		where = slices.DeleteFunc(slices.Clone(l.Where), isIgnored)
	}
	found, err := n.systems.Find(ctx, l.Surface, where)
	found = slices.DeleteFunc(found, func(r oracle.Record) bool { return len(l.key) == 0 && !oracle.Same(r, l.last, ignored) })
	if l.last == nil || len(found) == 0 || slices.ContainsFunc(found, func(r oracle.Record) bool { return oracle.Matches(r, terms) }) {
		return nil, true, err
	}
	return found[0], false, err
}
