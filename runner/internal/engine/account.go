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
	watch      *watch.Watch

	// writes holds the values of each write that is not yet done or absent.
	writes map[int]*openWrite
	// doubted holds the unexplained changes, by their ids.
	doubted map[string]journal.Change
	// writers holds the write that last changed each record.
	writers map[string]int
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

func newAccount(d *gate.Deployment, w *watch.Watch) *account {
	return &account{
		deployment: d, watch: w, writes: map[int]*openWrite{}, doubted: map[string]journal.Change{}, tolerated: map[string]int{},
		writers: map[string]int{}, touched: map[string]bool{}, excused: map[string][]journal.Change{}, transactions: map[string]bool{},
	}
}

// take follows an entry that the state has applied.
func (a *account) take(state *journal.State, e *journal.Entry, v *journal.Values) {
	switch e.Kind {
	case journal.Intent:
		a.writes[e.Seq] = &openWrite{action: v.Action, planned: v.Planned}
	case journal.Settled:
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
				if delete(a.doubted, id); a.watch != nil {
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
	changes := changesOf(a.writes[w.Seq].observed)
	switch {
	case w.Done() && a.watch != nil:
		a.watch.Apply(seq, changes)
		for _, c := range changes {
			for _, id := range a.watch.IDs(c) {
				a.writers[id] = w.Seq
			}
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
	}
	delete(a.writes, w.Seq)
}

func (a *account) takeAudit(seq int, v *journal.Values) {
	a.watch.Apply(seq, slices.Concat(v.Accepted, v.Foreign))
	for _, c := range v.Accepted {
		a.tolerated[a.watch.Fingerprint(c)]--
	}
	for _, c := range v.Foreign {
		a.excused[c.Surface] = append(a.excused[c.Surface], c)
		a.watch.ForgetTransactions(c)
	}
	for _, c := range v.Unexplained {
		a.excused[c.Surface] = slices.DeleteFunc(a.excused[c.Surface], func(other journal.Change) bool { return sameChange(c, other) })
	}
}

// writerOf returns the Seq of the write that made the record which a change
// then edited or removed, or 0.
func (a *account) writerOf(c journal.Change) int {
	if a.watch == nil || c.Before == nil {
		return 0
	}
	return a.writers[a.watch.IDs(c)[0]]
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
