package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// ownWrite is the write that an audit follows, whose verdict is not yet journaled.
type ownWrite struct {
	seq       int
	observed  []journal.Observed
	confirmed bool
}

// A judgement sorts the changes of a sighting by what explains them.
type judgement struct {
	deployment                     *gate.Deployment
	unexplained, foreign, accepted []journal.Change
	marks                          []journal.Mark
	pending, records               int
	unreadable                     error
	took                           time.Duration
}

// tally counts changes by fingerprint, so that one excuse covers one change: a
// second, identical row is not explained by the first.
type tally map[string]int

func (t tally) spend(fingerprint string) bool {
	t[fingerprint]--
	return t[fingerprint] >= 0
}

func (a *account) tallyOf(changes []journal.Change) tally {
	t := tally{}
	for _, c := range changes {
		// An update that changes a record's identity shows in a scan as two changes.
		if c.Op() == oracle.Update && len(a.watch.IDs(c)) > 1 {
			t[a.watch.Fingerprint(journal.Change{Surface: c.Surface, Before: c.Before})]++
			t[a.watch.Fingerprint(journal.Change{Surface: c.Surface, After: c.After})]++
		} else {
			t[a.watch.Fingerprint(c)]++
		}
	}
	return t
}

func (a *account) judge(state *journal.State, sight *sighting, own *ownWrite) *judgement {
	j := &judgement{deployment: a.deployment, unreadable: sight.unreadable, took: sight.took}
	j.records, _ = a.watch.Size()
	if own == nil {
		own = &ownWrite{}
	}
	ours, doubted, tolerated := a.tallyOf(changesOf(own.observed)), a.tallyOf(slices.Collect(maps.Values(a.doubted))), tally(maps.Clone(a.tolerated))
	var others []journal.Change
	for _, c := range sight.changes {
		switch fingerprint := a.watch.Fingerprint(c); {
		case a.lapsed[fingerprint]:
		case ours.spend(fingerprint):
			a.claimTransactions(c)
		case a.watch.MovedSince(sight.from, c) || doubted.spend(fingerprint):
			j.pending++
		case a.inFlight(state, c, own):
			a.claimTransactions(c)
			j.pending++
		case tolerated.spend(fingerprint):
			j.accepted = append(j.accepted, c)
			j.marks = append(j.marks, a.stakes.marks(state, c)...)
		default:
			others = append(others, c)
		}
	}
	a.recent = slices.DeleteFunc(a.recent, func(c journal.Change) bool {
		a.claimTransactions(c)
		return !a.watch.MovedSince(sight.from, c)
	})
	for _, c := range others {
		switch {
		case a.isForeign(c, own):
			j.foreign = append(j.foreign, c)
		case len(j.unexplained) < journal.MaxChanges:
			j.unexplained = append(j.unexplained, c)
		default:
			j.pending++
		}
	}
	return j
}

// inFlight reports whether a write that is not settled may have made the
// change. That only defers it: the write's own verdict, or a later audit, decides.
func (a *account) inFlight(state *journal.State, c journal.Change, own *ownWrite) bool {
	for seq := range state.Open {
		if seq == own.seq && own.confirmed {
			continue
		}
		for _, p := range a.writes[seq].planned {
			if watch.Meets(c, p.Surface, p.Where) || watch.Meets(c, p.Surface, p.Afterwards()) || (p.Locator != nil && watch.Meets(c, p.Surface, *p.Locator)) {
				return true
			}
		}
	}
	return false
}

func (a *account) claimTransactions(c journal.Change) {
	for _, transaction := range a.watch.Transactions(c) {
		a.transactions[transaction] = true
	}
}

func (a *account) isForeign(c journal.Change, own *ownWrite) bool {
	if !a.excuses(c.Surface) || c.Schema != nil || c.Lapse != nil || a.guards.Cover(c) ||
		slices.ContainsFunc(a.watch.IDs(c), func(id string) bool { return a.touched[id] }) ||
		slices.ContainsFunc(a.watch.Transactions(c), func(t string) bool { return a.transactions[t] }) {
		return false
	}
	if slices.ContainsFunc(own.observed, func(o journal.Observed) bool { return watch.Meets(c, o.Surface, o.Where) }) {
		return false
	}
	// Before an insert every column is empty, so that one rule about stamps serves
	// inserts too. After a delete there are no columns, and such a rule fails: a
	// stamp that vanished with its record says nothing of who deleted it.
	blank := mapped(c.After, func(cell oracle.Cell) oracle.Cell { return oracle.Cell{Column: cell.Column} })
	_, surface, _ := strings.Cut(c.Surface, ".")
	return a.deployment.OracleOf(c.Surface).IsForeign(surface, string(c.Op()), toGate(slices.Concat(blank, c.Before)), toGate(c.After))
}

// writeInto gives a draft the audit, its changes and, if it is not clean, why.
func (j *judgement) writeInto(d *draft) {
	d.Audit = &journal.Audit{
		Records: j.records, Took: j.took, Unexplained: len(j.unexplained), Foreign: len(j.foreign), Pending: j.pending, Unreadable: j.unreadable != nil,
	}
	d.Marks = j.marks
	d.values.Unexplained, d.values.Foreign, d.values.Accepted = j.unexplained, j.foreign, j.accepted
	switch n := len(j.unexplained); {
	case n > 0:
		first := j.unexplained[0]
		d.Reason = "the audit found a change that nothing explains"
		if n > 1 {
			d.Reason = fmt.Sprintf("the audit found %d changes that nothing explains, the first", n)
		}
		d.values.Detail = first.Describe(func(column string) bool { return j.deployment.Ignores(first.Surface, column) })
	case j.unreadable != nil:
		d.Reason, d.values.Detail = "the audit could not read everything", j.unreadable.Error()
	}
}
