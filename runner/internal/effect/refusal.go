package effect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A refusal is an unwatched effect of a write that reached its target and was not
// there. It may land all the same, and no audit would see that.
type refusal struct {
	journal.Planned
	// known is an update's record as the run last left it. An update such as a debit
	// need not land as the planned value, so any other value may be its work.
	known oracle.Record
	// moved is the record as a later write found it, if that was not as known.
	moved oracle.Record
}

// TakeRefused notes a write that reached its target and is not there.
func (n *Net) TakeRefused(at Visit, planned []journal.Planned) {
	delete(n.refused, at)
	for _, p := range planned {
		r := &refusal{Planned: p}
		if p.Op == oracle.Update && len(p.Late) == 0 && len(p.Before) == 1 && n.systems.EscapesAudit(p.Effect) {
			r.known = p.Before[0]
			n.refusedUpdates.Add(p.Surface, r.locator(), r)
		}
		if r.known != nil || n.sought(p) {
			n.refused[at] = append(n.refused[at], r)
		}
	}
}

// Retry sets a refusal aside, as its write is about to be sent again.
func (n *Net) Retry(at Visit) {
	if refused, was := n.refused[at]; was {
		n.retried[at] = refused
		delete(n.refused, at)
	}
}

// TakeUnsent brings back the refusal of a write whose retry never left.
func (n *Net) TakeUnsent(at Visit) {
	if refused, was := n.retried[at]; was {
		n.refused[at] = refused
	}
}

// Overtaken reports whether the baseline of a retry shows that the refused write may have landed.
func (n *Net) Overtaken(ctx context.Context, at Visit, retry []journal.Planned) bool {
	return slices.ContainsFunc(n.refused[at], func(r *refusal) bool {
		differs := func(p journal.Planned) bool {
			return p.Surface == r.Surface && len(p.Before) == 1 && oracle.Matches(p.Before[0], r.locator()) && n.differs(r, p.Before[0])
		}
		return !n.vouchedFor(ctx, r, n.disturbed) && (r.moved != nil || r.known != nil && slices.ContainsFunc(retry, differs))
	})
}

func (n *Net) vouchedFor(ctx context.Context, r *refusal, disturbed surfaceSet) bool {
	return n.systems.Surfaces[r.Surface].Derived && n.auditVouches(ctx, r.Effect, disturbed)
}

func (r *refusal) locator() []oracle.Term {
	if r.Locator != nil {
		return *r.Locator
	}
	return r.Where
}

func (n *Net) differs(r *refusal, now oracle.Record) bool {
	return slices.ContainsFunc(oracle.Differences(r.known, now, nil), func(column string) bool {
		return n.systems.Unwatched(r.Surface, column) && r.Names(column)
	})
}

// followRefusals takes a change that one of the run's writes made.
func (n *Net) followRefusals(c journal.Change) {
	for _, r := range n.refusedUpdates.Matching(c.Surface, c.Before) {
		if r.known == nil {
			continue
		}
		if r.moved == nil && n.differs(r, c.Before) {
			r.moved = c.Before
		}
		r.known = c.After
	}
}

// landings returns a change for each refused effect that may have come about.
func (n *Net) landings(ctx context.Context, disturbed surfaceSet) (changes []journal.Change, err error) {
	inOrder := func(a, b Visit) int { return cmp.Or(a.Item-b.Item, strings.Compare(a.Path, b.Path)) }
	for _, at := range slices.SortedFunc(maps.Keys(n.refused), inOrder) {
		for _, r := range n.refused[at] {
			c := journal.Change{Surface: r.Surface, Key: n.systems.Surfaces[r.Surface].Key, Lapse: &journal.Lapse{
				Steps: []journal.Mark{{Item: at.Item, Step: at.Path}}, Refused: true, Problem: Describe(r.Effect),
			}}
			if c.After, err = n.strayed(ctx, r, disturbed); err == nil && c.After == nil && n.sought(r.Planned) {
				c.Before, c.After, err = n.landedAsPlanned(ctx, r.Planned)
			}
			if err != nil {
				return nil, err
			}
			if c.Before != nil || c.After != nil {
				changes = append(changes, c)
			}
		}
	}
	return changes, nil
}

// strayed returns a refused update's record if it has had a value that the run did not give it.
func (n *Net) strayed(ctx context.Context, r *refusal, disturbed surfaceSet) (oracle.Record, error) {
	if n.vouchedFor(ctx, r, disturbed) {
		return nil, nil
	}
	if r.moved != nil || r.known == nil {
		return r.moved, nil
	}
	found, err := n.systems.Find(ctx, r.Surface, r.locator())
	if len(found) == 1 && n.differs(r, found[0]) {
		return found[0], err
	}
	return nil, err
}

// sought reports whether an effect says enough to be looked for in a named query.
func (n *Net) sought(p journal.Planned) bool {
	return n.systems.Surfaces[p.Surface].Derived && len(p.Where) > 0
}

// landedAsPlanned returns the record that went or came, if no other write accounts for that.
func (n *Net) landedAsPlanned(ctx context.Context, p journal.Planned) (went, came oracle.Record, err error) {
	where := p.Where
	if p.Op == oracle.Update {
		where = p.Afterwards()
	}
	found, err := n.systems.Find(ctx, p.Surface, where)
	if p.Op == oracle.Delete {
		if len(found) == 0 && len(p.Before) > 0 {
			went = p.Before[0]
		}
		return went, nil, err
	}
	for _, r := range found {
		old := slices.ContainsFunc(p.Before, func(before oracle.Record) bool { return oracle.Same(before, r, nil) })
		other := n.byRecord[n.systems.Identify(p.Surface, n.systems.Surfaces[p.Surface].Key, r)]
		if !old && (other == nil || !oracle.Same(other.last, r, nil)) {
			return nil, r, err
		}
	}
	return nil, nil, err
}
