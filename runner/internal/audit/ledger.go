package audit

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Ledger knows what explains a change: a write, a doubt already raised, a
// decision, or a foreign rule. It keeps a watch up to date with the journal.
type Ledger struct {
	systems *systems.Systems
	watch   *watch.Watch
	doubts  *Doubts
	stakes  *Stakes
	// Unwatched holds the effects that a whole audit must read one by one.
	Unwatched *effect.Net

	// tolerated counts the changes that a decision lets stand at the next audit.
	tolerated tally
	// lapsed holds the fingerprints of the lapses that a decision lets stand for good.
	lapsed  map[string]bool
	foreign *foreignRules
}

// NewLedger returns the ledger of a run that has done nothing yet. The caller gives
// each entry to doubts and to stakes before it gives it to the ledger.
func NewLedger(sys *systems.Systems, w *watch.Watch, doubts *Doubts, stakes *Stakes) *Ledger {
	return &Ledger{
		systems: sys, watch: w, doubts: doubts, stakes: stakes, Unwatched: effect.NewNet(sys),
		tolerated: tally{}, lapsed: map[string]bool{}, foreign: newForeignRules(sys.Deployment, w),
	}
}

// Take follows an entry.
func (l *Ledger) Take(e *journal.Entry, v *journal.Values, news News) {
	if e.Kind == journal.Intent {
		l.Unwatched.Retry(effect.Visit{Item: e.Item, Path: e.Step})
	}
	for _, step := range news.Ended {
		l.takeStep(e.Seq, step)
	}
	for _, c := range news.Accepted {
		if c.Lapse != nil {
			l.lapsed[l.watch.Fingerprint(c)] = true
		} else {
			l.tolerated[l.watch.Fingerprint(c)]++
		}
	}
	l.foreign.guard(v)
	l.watch.Apply(e.Seq, slices.Concat(v.Accepted, v.Foreign))
	l.foreign.takeAudit(v)
	l.Unwatched.Disturb(slices.Concat(v.Accepted, v.Foreign))
	// A decision allows what is there at the next audit. If that has been put
	// back, the same change made again is a new one.
	if e.Audit != nil && !e.Audit.Unreadable {
		clear(l.tolerated)
	}
	for _, c := range v.Accepted {
		l.tolerated.spend(l.watch.Fingerprint(c))
	}
}

func (l *Ledger) takeStep(seq int, step Step) {
	at, changes := effect.Visit{Item: step.Item, Path: step.Path}, journal.ChangesOf(step.Observed)
	switch {
	case step.Made():
		for _, o := range step.Observed {
			l.Unwatched.Take(at, o, l.systems.EscapesAudit(o.Effect))
		}
		if step.Write != nil && step.Write.LandedLate {
			// What was accepted is now the write's own, and excuses nothing further.
			l.tolerated.remove(l.tallyOf(changes))
		}
		l.watch.Apply(seq, changes)
		l.foreign.takeOwn(changes)
	case step.Refused():
		l.Unwatched.TakeRefused(at, step.Planned)
	case step.Write.Verdict == journal.Absent:
		l.Unwatched.TakeUnsent(at)
	case step.Write.Verdict == journal.Conflicting: // abandoned, with what it did left standing
		for fingerprint, n := range l.tallyOf(changes) {
			l.tolerated[fingerprint] += n
		}
	}
}

// MayAcceptLanding reports whether AcceptsLanding could hold for an item, whatever is seen.
func (l *Ledger) MayAcceptLanding(item *journal.Item) bool {
	return len(l.tolerated) > 0 || item.Marked(journal.Landed)
}

// AcceptsLanding reports whether a decision lets stand the changes of an item's
// refused write. Where no audit can see them, a mark says so.
func (l *Ledger) AcceptsLanding(item *journal.Item, changes []journal.Change) bool {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c journal.Change) bool { return l.systems.Surfaces[c.Surface].Derived })
	for fingerprint, n := range l.tallyOf(changes) {
		if l.tolerated[fingerprint] < n {
			return false
		}
	}
	return len(changes) > 0 || item.Marked(journal.Landed)
}

// SameChanges reports whether two readings show the same changes in what is watched.
func (l *Ledger) SameChanges(a, b []journal.Change) bool {
	return maps.Equal(l.tallyOf(a), l.tallyOf(b))
}

// A tally counts changes by fingerprint, so that one excuse covers one change: a
// second, identical row is not explained by the first.
type tally map[string]int

// spend uses up one excuse, if there is one.
func (t tally) spend(fingerprint string) bool {
	had := t[fingerprint] > 0
	if had {
		t.remove(tally{fingerprint: 1})
	}
	return had
}

func (t tally) remove(other tally) {
	for fingerprint, n := range other {
		if t[fingerprint] -= n; t[fingerprint] <= 0 {
			delete(t, fingerprint)
		}
	}
}

func (l *Ledger) tallyOf(changes []journal.Change) tally {
	t := tally{}
	for _, c := range changes {
		// An update that changes a record's identity shows in a scan as two changes.
		if c.Op() == oracle.Update && c.Lapse == nil && len(l.watch.IDs(c)) > 1 {
			t[l.watch.Fingerprint(journal.Change{Surface: c.Surface, Before: c.Before})]++
			t[l.watch.Fingerprint(journal.Change{Surface: c.Surface, After: c.After})]++
		} else {
			t[l.watch.Fingerprint(c)]++
		}
	}
	return t
}
