package audit

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// foreignRules applies the deployment's rules for other people's changes, and
// knows what no rule may excuse. It keeps nothing about an oracle without a rule.
type foreignRules struct {
	deployment *gate.Deployment
	watch      *watch.Watch

	// guards holds the conditions that the run has read or written by, and touched those records.
	guards  watch.Guards
	touched map[string]bool
	// excused holds the changes that were let pass, by surface.
	excused map[string][]journal.Change
	// transactions holds the run's own. Those of the changes in recent are yet to be looked up.
	transactions map[string]bool
	recent       []journal.Change
}

func newForeignRules(d *gate.Deployment, w *watch.Watch) *foreignRules {
	return &foreignRules{
		deployment: d, watch: w,
		touched: map[string]bool{}, excused: map[string][]journal.Change{}, transactions: map[string]bool{},
	}
}

func (r *foreignRules) hasRule(surface string) bool {
	return r.deployment.OracleOf(surface).Foreign != nil
}

func (r *foreignRules) touch(c journal.Change) {
	for _, id := range r.watch.IDs(c) {
		r.touched[id] = true
	}
}

// takeOwn notes the changes of one of the run's writes.
func (r *foreignRules) takeOwn(changes []journal.Change) {
	for _, c := range changes {
		if r.hasRule(c.Surface) {
			r.recent = append(r.recent, c)
			r.touch(c)
		}
	}
}

// guard notes what an entry read or meant to write.
func (r *foreignRules) guard(v *journal.Values) {
	add := func(surface string, where []oracle.Term, records []oracle.Record) {
		if r.hasRule(surface) {
			r.guards.Add(surface, where)
			for _, record := range records {
				r.touch(journal.Change{Surface: surface, After: record})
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

func (r *foreignRules) takeAudit(v *journal.Values) {
	for _, c := range v.Foreign {
		r.excused[c.Surface] = append(r.excused[c.Surface], c)
		r.watch.ForgetTransactions(c)
	}
	for _, c := range v.Unexplained {
		r.excused[c.Surface] = slices.DeleteFunc(r.excused[c.Surface], c.Same)
	}
}

// rely guards where, and returns the excused changes that it meets.
func (r *foreignRules) rely(surface string, where []oracle.Term) (met []journal.Change) {
	r.guards.Add(surface, where)
	for _, c := range r.excused[surface] {
		if watch.Meets(c, surface, where) {
			met = append(met, c)
		}
	}
	return met
}

func (r *foreignRules) claimTransactions(c journal.Change) {
	for _, transaction := range r.watch.Transactions(c) {
		r.transactions[transaction] = true
	}
}

// claimRecent looks up the transactions of the run's recent changes. It keeps
// those journaled after from, which the reading may have been too early for.
func (r *foreignRules) claimRecent(from int) {
	r.recent = slices.DeleteFunc(r.recent, func(c journal.Change) bool {
		r.claimTransactions(c)
		return !r.watch.MovedSince(from, c)
	})
}

// protects reports whether a change is the run's business, whatever a rule says.
func (r *foreignRules) protects(c journal.Change, own OwnWrite) bool {
	return c.Schema != nil || c.Lapse != nil || r.guards.Cover(c) ||
		slices.ContainsFunc(r.watch.IDs(c), func(id string) bool { return r.touched[id] }) ||
		slices.ContainsFunc(r.watch.Transactions(c), func(t string) bool { return r.transactions[t] }) ||
		slices.ContainsFunc(own.Observed, func(o journal.Observed) bool { return watch.Meets(c, o.Surface, o.Where) })
}

func (r *foreignRules) excuses(c journal.Change, own OwnWrite) bool {
	if !r.hasRule(c.Surface) || r.protects(c, own) {
		return false
	}
	c, known := r.watch.ForRule(c)
	if !known {
		return false
	}
	// Before an insert every column is empty, so that one rule about stamps serves
	// inserts too. After a delete there are no columns, and such a rule fails: a
	// stamp that vanished with its record says nothing of who deleted it.
	var before oracle.Record
	for _, cell := range c.After {
		before = append(before, oracle.Cell{Column: cell.Column})
	}
	_, surface, _ := strings.Cut(c.Surface, ".")
	return r.deployment.OracleOf(c.Surface).IsForeign(surface, string(c.Op()), effect.ToGate(append(before, c.Before...)), effect.ToGate(c.After))
}
