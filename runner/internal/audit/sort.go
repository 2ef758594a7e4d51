package audit

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A Sighting is how persisted state differed from what the journal explains.
type Sighting struct {
	// From is the journal's Seq when the reading began.
	From       int
	Changes    []journal.Change
	Unreadable error
	Took       time.Duration
}

// OwnWrite is the write that an audit follows, whose verdict is not yet journaled.
// The zero OwnWrite is for an audit that follows none.
type OwnWrite struct {
	Seq       int
	Observed  []journal.Observed
	Confirmed bool
}

// A Finding is a sighting with its changes sorted.
type Finding struct {
	Unexplained, Foreign, Accepted []journal.Change
	// Marks say which steps the accepted changes bear on.
	Marks []journal.Mark
	// Pending counts the changes that are left to a write's verdict or a later audit.
	Pending int

	overflow   []journal.Change
	records    int
	unreadable error
	took       time.Duration
	deployment *gate.Deployment
}

func (l *Ledger) newFinding() *Finding {
	f := &Finding{deployment: l.systems.Deployment}
	f.records, _ = l.watch.Size()
	return f
}

// Sort puts each change of a sighting in one place. The first explanation that
// fits decides, and each explains only one change.
func (l *Ledger) Sort(state *journal.State, sight Sighting, own OwnWrite) *Finding {
	f := l.newFinding()
	f.unreadable, f.took = sight.Unreadable, sight.Took
	ours := l.tallyOf(journal.ChangesOf(own.Observed))
	doubted := l.tallyOf(slices.Collect(maps.Values(l.doubts.Changes)))
	tolerated := maps.Clone(l.tolerated)
	settled := 0
	if own.Confirmed {
		settled = own.Seq
	}
	var others []journal.Change
	for _, c := range sight.Changes {
		switch fingerprint := l.watch.Fingerprint(c); {
		case l.lapsed[fingerprint]:
		case ours.spend(fingerprint):
			l.foreign.claimTransactions(c)
		case l.watch.MovedSince(sight.From, c) || doubted.spend(fingerprint):
			f.Pending++
		case l.doubts.InFlight(state, c, settled) != nil:
			l.foreign.claimTransactions(c)
			f.Pending++
		case tolerated.spend(fingerprint):
			f.Accepted, f.Marks = append(f.Accepted, c), append(f.Marks, l.stakes.marks(state, c)...)
		default:
			others = append(others, c)
		}
	}
	// Only now are all of the run's own transactions known.
	l.foreign.claimRecent(sight.From)
	for _, c := range others {
		switch {
		case l.foreign.excuses(c, own):
			f.Foreign = append(f.Foreign, c)
		case len(f.Unexplained) < journal.MaxChanges:
			f.Unexplained = append(f.Unexplained, c)
		default:
			f.Pending++
			f.overflow = append(f.overflow, c)
		}
	}
	return f
}

// Rely guards the records that a read is about to depend on. If a change to one
// was excused as someone else's, the excuse ends, and the finding has it as
// unexplained. Otherwise the finding is nil.
func (l *Ledger) Rely(surface string, where []oracle.Term) *Finding {
	met := l.foreign.rely(surface, where)
	if met == nil {
		return nil
	}
	f := l.newFinding()
	f.Unexplained = met[:min(len(met), journal.MaxChanges)]
	return f
}

// Fill gives an entry the audit, its changes and, if it is not clean, why.
func (f *Finding) Fill(e *journal.Entry, v *journal.Values) {
	e.Audit = &journal.Audit{
		Records: f.records, Took: f.took, Unreadable: f.unreadable != nil,
		Unexplained: len(f.Unexplained), Foreign: len(f.Foreign), Pending: f.Pending,
	}
	e.Marks, v.Unexplained, v.Foreign, v.Accepted = f.Marks, f.Unexplained, f.Foreign, f.Accepted
	switch n := len(f.Unexplained); {
	case n > 0:
		first := f.Unexplained[0]
		e.Reason = "the audit found a change that nothing explains"
		if n > 1 {
			e.Reason = fmt.Sprintf("the audit found %d changes that nothing explains, the first", n)
		}
		v.Detail = first.Describe(func(column string) bool { return f.deployment.Ignores(first.Surface, column) })
	case f.unreadable != nil:
		e.Reason, v.Detail = "the audit could not read everything", f.unreadable.Error()
	}
}
