package audit

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Sighting is how persisted state differed from what the journal explains.
type Sighting struct {
	// From is the journal's Seq when the reading began.
	From  int
	Began time.Time
	watch.Reading
	Unreadable error
	Took       time.Duration
	// Final is set if no change may be left to the verdict of another run's write.
	Final bool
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
	// Awaited counts those among them that wait for another run.
	Awaited int
	// Stirred is as in [journal.Audit].
	Stirred []int

	overflow   []journal.Change
	listed     int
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
	j := l.newJudge(state, sight, own)
	for _, c := range sight.Changes {
		switch fingerprint := l.watch.Fingerprint(c); {
		case l.lapsed[fingerprint] || ours.spend(fingerprint):
		case l.watch.MovedSince(sight.From, c):
			j.rules.vouch(c)
			f.Pending++
		case doubted.spend(fingerprint):
			f.Pending, f.listed = f.Pending+1, f.listed+1
		case j.leaveToWrites(f, c):
		case tolerated.spend(fingerprint):
			f.Accepted, f.Marks = append(f.Accepted, c), append(f.Marks, l.stakes.marks(state, c)...)
		default:
			c = l.beyondOwn(c, own)
			f.take(c, j.rule(c))
		}
	}
	return f
}

// beyondOwn returns what is left of a change once the audited write's part is taken off, if
// that is only in shared columns. Otherwise it returns the change whole.
func (l *Ledger) beyondOwn(c journal.Change, own OwnWrite) journal.Change {
	if !own.Confirmed || len(l.systems.Deployment.OracleOf(c.Surface).Shared) == 0 {
		return c
	}
	for _, part := range journal.ChangesOf(own.Observed) {
		rest := journal.Change{Surface: c.Surface, Key: c.Key, Before: abridged(part.After), After: c.After}
		if part.Surface == c.Surface && l.peers.same(c.Surface, abridged(part.Before), c.Before) && l.systems.OnlyShared(rest) {
			return rest
		}
	}
	return c
}

func (f *Finding) take(c journal.Change, r ruling) {
	switch c.Unexcused = r.why; {
	case r.parts != nil:
		f.Foreign = append(f.Foreign, r.parts...)
	case r.peer:
		f.Pending, f.Awaited = f.Pending+1, f.Awaited+1
	case r.wait:
		f.Pending++
	case len(f.Unexplained) < journal.MaxChanges:
		f.Unexplained = append(f.Unexplained, c)
	default:
		f.Pending, f.overflow = f.Pending+1, append(f.overflow, c)
	}
}

// Rely guards the records that an item's read is about to depend on. If a change
// to one was excused, the excuse may end, and the finding then has it as
// unexplained. Otherwise the finding is nil.
func (l *Ledger) Rely(item int, surface string, where []oracle.Term, use Use) *Finding {
	met := l.reliance.rely(item, surface, where, use)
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
		Unexplained: len(f.Unexplained), Foreign: len(f.Foreign), Pending: f.Pending, Listed: f.listed, Stirred: f.Stirred,
	}
	for _, c := range f.Foreign {
		switch c.Excuse.Shown() {
		case journal.ByRun:
			e.Audit.OtherRuns++
		case journal.ByRuleAlone:
			e.Audit.RuleOnly++
		default:
		}
	}
	e.Marks, v.Unexplained, v.Foreign, v.Accepted = f.Marks, f.Unexplained, f.Foreign, f.Accepted
	switch n := len(f.Unexplained); {
	case n > 0:
		first := f.Unexplained[0]
		e.Reason = "the audit found a change that nothing explains"
		if n > 1 {
			e.Reason = fmt.Sprintf("the audit found %d changes that nothing explains, the first", n)
		}
		v.Detail = first.Describe(func(column string) bool { return f.deployment.Ignores(first.Surface, column) }) + first.WhyUnexcused()
	case f.unreadable != nil:
		e.Reason, v.Detail = "the audit could not read everything", f.unreadable.Error()
	}
}
