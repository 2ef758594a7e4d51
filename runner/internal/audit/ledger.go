package audit

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Ledger knows what explains a change: a write, a doubt already raised, a
// decision, another run's write or a waiver. It keeps a watch up to date with the journal.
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
	lapsed map[string]bool

	reliance *reliance
	peers    *peers
	// unaudited holds the changes of the writes since the last audit.
	unaudited []journal.Change
	// idle is set while no write has gone out since the opening snapshot, or a closing audit that left nothing unjudged.
	idle bool
	// vouched holds the stamps of the changes for which a rule has held, by what they left.
	// A change that has to wait is judged again when its related record is no longer news.
	vouched map[string][]string
	// columnsRead holds what each rule reads, as before.NAME and after.NAME.
	columnsRead map[*gate.Condition]map[string]bool
}

// NewLedger returns the ledger of a run that has done nothing yet. The caller gives
// each entry to doubts and to stakes before it gives it to the ledger.
func NewLedger(sys *systems.Systems, w *watch.Watch, doubts *Doubts, stakes *Stakes) *Ledger {
	return &Ledger{
		systems: sys, watch: w, doubts: doubts, stakes: stakes, Unwatched: effect.NewNet(sys),
		tolerated: tally{}, lapsed: map[string]bool{}, reliance: newReliance(sys), peers: newPeers(sys, w),
		vouched: map[string][]string{}, columnsRead: map[*gate.Condition]map[string]bool{},
	}
}

// Take follows an entry.
func (l *Ledger) Take(e *journal.Entry, v *journal.Values, news News) {
	switch e.Kind {
	case journal.Opened:
		l.idle, l.peers.opened = true, e.Time
	case journal.Intent:
		l.idle = false
		l.Unwatched.Retry(effect.Visit{Item: e.Item, Path: e.Step})
	case journal.Closed:
		l.idle = l.idle || e.Audit != nil && !e.Audit.Unreadable && e.Audit.Pending == e.Audit.Listed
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
	standing := slices.Concat(v.Accepted, v.Foreign)
	l.reliance.take(e, v)
	l.reliance.takeAudit(v)
	l.watch.Apply(e.Seq, standing)
	l.peers.take(standing)
	for i := 0; len(l.vouched) > 0 && i < len(standing); i++ {
		delete(l.vouched, l.outcomeOf(standing[i]))
	}
	l.Unwatched.Disturb(standing)
	// A decision allows what is there at the next audit. If that has been put
	// back, the same change made again is a new one.
	if e.Audit != nil && !e.Audit.Unreadable {
		clear(l.tolerated)
		l.unaudited = nil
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
		l.unaudited = append(l.unaudited, changes...)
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

// Learn takes what other runs' journals say of their writes.
func (l *Ledger) Learn(writes []PeerWrite) {
	for _, w := range writes {
		l.peers.learn(w)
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
	for _, whole := range changes {
		for _, c := range split(l.watch, whole) {
			t[l.watch.Fingerprint(c)]++
		}
	}
	return t
}

// outcomeOf is equal for changes that leave one record in one state.
func (l *Ledger) outcomeOf(c journal.Change) string {
	return l.watch.IDs(c)[0] + l.watch.Fingerprint(journal.Change{Surface: c.Surface, After: c.After})
}

// split returns a change as a scan shows it: an update that changes a record's identity is two.
func split(w *watch.Watch, c journal.Change) []journal.Change {
	if c.Op() == oracle.Update && c.Lapse == nil && len(w.IDs(c)) > 1 {
		return []journal.Change{{Surface: c.Surface, Key: c.Key, Before: c.Before}, {Surface: c.Surface, Key: c.Key, After: c.After}}
	}
	return []journal.Change{c}
}
