package engine

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// An account knows what explains a change: a write, a doubt already raised, a
// decision, or another user. It is derived from the journal.
type account struct {
	deployment *gate.Deployment
	systems    *systems
	watch      *watch.Watch

	// writes holds the values of each write that is not yet done or absent.
	writes map[int]*openWrite
	// doubted holds the unexplained changes, by their ids.
	doubted map[string]journal.Change
	stakes  *stakes
	// unwatched holds the effects that the closing audit must read one by one.
	unwatched *netEffects
	// lapsed holds, by fingerprint, the lapses among those that a decision lets stand.
	lapsed map[string]bool
	// tolerated counts, by fingerprint, the changes that a decision lets stand.
	tolerated map[string]int

	// The rest matters only where the deployment has a foreign rule.
	guards  watch.Guards
	touched map[string]bool
	excused map[string][]journal.Change
	// recent holds the run's changes whose transactions are yet to be looked up.
	recent       []journal.Change
	transactions map[string]bool
}

type openWrite struct {
	action   string
	planned  []journal.Planned
	observed []journal.Observed
}

func newAccount(d *gate.Deployment, sys *systems, w *watch.Watch) *account {
	return &account{
		deployment: d, systems: sys, watch: w, stakes: newStakes(d), unwatched: newNetEffects(sys), lapsed: map[string]bool{},
		writes: map[int]*openWrite{}, doubted: map[string]journal.Change{}, tolerated: map[string]int{},
		touched: map[string]bool{}, excused: map[string][]journal.Change{}, transactions: map[string]bool{},
	}
}

// take follows an entry that the state has applied.
func (a *account) take(state *journal.State, e *journal.Entry, v *journal.Values) {
	switch e.Kind {
	case journal.Intent:
		delete(a.unwatched.refused, visit{e.Item, e.Step})
		a.writes[e.Seq] = &openWrite{action: v.Action, planned: v.Planned}
	case journal.Skipped:
		a.takeEffects(stake{item: e.Item, path: e.Step, round: state.After.Round}, v.Observed)
	case journal.Settled:
		if a.writes[e.Write] == nil && state.Writes[e.Write].LandedLate && a.watch != nil {
			a.writes[e.Write] = &openWrite{}
			for fingerprint, n := range a.tallyOf(changesOf(v.Observed)) {
				a.tolerated[fingerprint] -= n
			}
		}
		if w := a.writes[e.Write]; w != nil {
			w.observed = v.Observed
			a.resolve(state.Writes[e.Write], e.Seq)
		}
	case journal.Decided:
		for _, seq := range slices.Sorted(maps.Keys(a.writes)) {
			a.resolve(state.Writes[seq], e.Seq)
		}
		for _, id := range e.Decision.Subjects {
			if c, ok := a.doubted[id]; ok && e.Decision.Ruling == gate.Accept {
				if delete(a.doubted, id); a.watch != nil && c.Lapse != nil {
					a.lapsed[a.watch.Fingerprint(c)] = true
				} else if a.watch != nil {
					a.tolerated[a.watch.Fingerprint(c)]++
				}
			}
		}
	}
	if a.watch != nil {
		a.guard(v)
		a.takeAudit(e.Seq, v)
	}
	for i, c := range v.Unexplained {
		a.doubted[journal.Unexplained{Seq: e.Seq, Index: i}.ID()] = c
	}
	// A decision allows what is there at the next audit. If that has been put
	// back, the same change made again is a new one.
	if e.Audit != nil && !e.Audit.Unreadable {
		clear(a.tolerated)
	}
}

// resolve closes the account of a write that is no longer in doubt.
func (a *account) resolve(w *journal.Write, seq int) {
	open, at := a.writes[w.Seq], stake{item: w.Item, path: w.Step, write: w.Seq}
	changes := changesOf(open.observed)
	if w.Done() {
		a.takeEffects(at, open.observed)
	}
	switch {
	case w.Done() && a.watch != nil:
		a.watch.Apply(seq, changes)
		for _, c := range changes {
			if a.excuses(c.Surface) {
				a.recent = append(a.recent, c)
				a.touch(c)
			}
		}
	case w.Ruling == gate.Abandon && w.Verdict == journal.Conflicting && a.watch != nil:
		for fingerprint, n := range a.tallyOf(changes) {
			a.tolerated[fingerprint] += n
		}
	case !w.Done() && w.Verdict != journal.Absent:
		return // it may still land
	case w.Verdict == journal.Absent && w.Sent() && a.systems != nil:
		a.unwatched.takeRefused(visit{w.Item, w.Step}, open.planned)
		for _, p := range open.planned {
			if len(p.Where) > 0 {
				a.stakes.takeRefused(at, p.Effect)
			}
		}
	}
	delete(a.writes, w.Seq)
}

func (a *account) takeEffects(at stake, observed []journal.Observed) {
	if a.systems == nil {
		return
	}
	for _, o := range observed {
		a.stakes.take(at, o, a.systems.surfaces[o.Surface].Key)
		a.unwatched.take(visit{at.item, at.path}, o, a.systems.escapesAudit(o.Effect))
	}
}

// marksOfAccepting returns the marks that no later audit would leave: those of a
// lapse, and of what a conflicting write did to other steps' records.
func (a *account) marksOfAccepting(state *journal.State, doubt string) (marks []journal.Mark) {
	if c := a.doubted[doubt]; c.Lapse != nil {
		return c.LapseMarks()
	}
	for seq, w := range state.Open {
		for _, o := range a.writes[seq].observed {
			for i := 0; w.ID() == doubt && o.Problems != nil && i < len(o.Changes); i++ {
				marks = append(marks, a.stakes.marks(state, o.Changes[i])...)
			}
		}
	}
	return marks
}

// acceptsLanding reports whether a decision lets stand the changes of an item's
// refused write. Where no audit can see them, a mark says so.
func (a *account) acceptsLanding(item *journal.Item, changes []journal.Change) bool {
	changes = slices.DeleteFunc(changes, func(c journal.Change) bool { return a.systems.surfaces[c.Surface].Derived })
	for fingerprint, n := range a.tallyOf(changes) {
		if a.tolerated[fingerprint] < n {
			return false
		}
	}
	return len(changes) > 0 || item.Marked(journal.Landed)
}

func (a *account) takeAudit(seq int, v *journal.Values) {
	a.watch.Apply(seq, slices.Concat(v.Accepted, v.Foreign))
	for _, c := range v.Accepted {
		a.tolerated[a.watch.Fingerprint(c)]--
		a.stakes.follow(c)
	}
	for _, c := range v.Foreign {
		a.excused[c.Surface] = append(a.excused[c.Surface], c)
		a.watch.ForgetTransactions(c)
	}
	for _, c := range v.Unexplained {
		a.excused[c.Surface] = slices.DeleteFunc(a.excused[c.Surface], func(other journal.Change) bool { return sameChange(c, other) })
	}
}

func (a *account) excuses(surface string) bool { return a.deployment.OracleOf(surface).Foreign != nil }

func (a *account) touch(c journal.Change) {
	for _, id := range a.watch.IDs(c) {
		a.touched[id] = true
	}
}

// guard notes what an entry read or meant to write.
func (a *account) guard(v *journal.Values) {
	add := func(surface string, where []oracle.Term, records []oracle.Record) {
		if a.excuses(surface) {
			a.guards.Add(surface, where)
			for _, r := range records {
				a.touch(journal.Change{Surface: surface, After: r})
			}
		}
	}
	for _, f := range v.Found {
		add(f.Surface, f.Where, f.Records)
	}
	for _, p := range v.Planned {
		if len(p.Late) == 0 {
			add(p.Surface, p.Where, p.Before)
		}
	}
	for _, o := range v.Observed {
		if len(o.Problems) == 0 {
			add(o.Surface, o.Where, nil)
		}
	}
}

// rely guards where, and returns the excused changes that it meets, if any.
func (a *account) rely(surface string, where []oracle.Term) *judgement {
	a.guards.Add(surface, where)
	j := &judgement{deployment: a.deployment}
	for _, c := range a.excused[surface] {
		if watch.Meets(c, surface, where) && len(j.unexplained) < journal.MaxChanges {
			j.unexplained = append(j.unexplained, c)
		}
	}
	if j.unexplained == nil {
		return nil
	}
	j.records, _ = a.watch.Size()
	return j
}
