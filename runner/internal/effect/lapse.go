package effect

import (
	"cmp"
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

// UnwatchedLapses returns, as changes, the lapses that comparing the watched records cannot show.
func (n *Net) UnwatchedLapses(ctx context.Context) (changes []journal.Change, err error) {
	lapses, err := n.Lapses(ctx)
	if err != nil {
		return nil, err
	}
	for i, l := range slices.Concat(n.overwritten, lapses) {
		c := journal.Change{Surface: l.Surface, Key: l.key, Before: l.last, Lapse: &journal.Lapse{Problem: l.Problem}}
		for _, at := range l.Visits {
			c.Lapse.Steps = append(c.Lapse.Steps, journal.Mark{Item: at.Item, Step: at.Path})
		}
		if len(l.Found) > 0 {
			c.After = l.Found[len(l.Found)-1]
		}
		shown := false
		if n.systems.Surfaces[l.Surface].Derived {
			shown = n.systems.FollowsWatched(ctx, l.Effect)
		} else if i >= len(n.overwritten) {
			if c.After, shown, err = n.ignoredLapse(ctx, l); err != nil {
				return nil, err
			}
		}
		if !shown {
			changes = append(changes, c)
		}
	}
	inOrder := func(a, b Visit) int { return cmp.Or(a.Item-b.Item, strings.Compare(a.Path, b.Path)) }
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

// TakeRefused notes a write that reached its target and is not there.
func (n *Net) TakeRefused(at Visit, planned []journal.Planned) {
	n.refused[at] = slices.DeleteFunc(slices.Clone(planned), func(p journal.Planned) bool {
		return !n.systems.Surfaces[p.Surface].Derived || len(p.Where) == 0
	})
}

// landed returns a change if a refused write's effect has come about, and no other write accounts for that.
func (n *Net) landed(ctx context.Context, at Visit, p journal.Planned) (*journal.Change, error) {
	where, key := p.Where, n.systems.Surfaces[p.Surface].Key
	if p.Op == oracle.Update {
		where = p.Afterwards()
	}
	found, err := n.systems.Find(ctx, p.Surface, where)
	if err != nil {
		return nil, err
	}
	c := &journal.Change{Surface: p.Surface, Key: key, Lapse: &journal.Lapse{
		Steps: []journal.Mark{{Item: at.Item, Step: at.Path}}, Refused: true, Problem: Describe(p.Effect),
	}}
	if p.Op == oracle.Delete && len(found) == 0 && len(p.Before) > 0 {
		c.Before = p.Before[0]
		return c, nil
	}
	for _, r := range found {
		old := slices.ContainsFunc(p.Before, func(before oracle.Record) bool { return oracle.Same(before, r, nil) })
		other := n.byRecord[n.systems.Identify(p.Surface, key, r)]
		if p.Op != oracle.Delete && !old && (other == nil || !oracle.Same(other.last, r, nil)) {
			c.After = r
			return c, nil
		}
	}
	return nil, nil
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
