package audit

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// rules evaluates the deployment's foreign rules on the changes of one reading.
type rules struct {
	*Ledger
	reading watch.Reading
	idle    bool
	// isOwn tells the changes that may be the run's, which vouch for nothing.
	isOwn func(journal.Change) bool
	// transactions holds each as rules see it, or nil if a value that they may read is not at hand.
	transactions map[*watch.Transaction]*gate.Transaction
	// changed holds the reading's changes for related, once a rule has asked.
	changed *watch.Filed
}

func (l *Ledger) newRules(reading watch.Reading, idle bool, isOwn func(journal.Change) bool) *rules {
	return &rules{Ledger: l, reading: reading, idle: idle, isOwn: isOwn, transactions: map[*watch.Transaction]*gate.Transaction{}}
}

// holds evaluates a rule for one step of a change. Where no transaction is known,
// stamps are the columns whose moving made it hold.
func (r *rules) holds(step watch.Step) (stamps []string, holds bool) {
	waivers := r.systems.Deployment.OracleOf(step.Surface).Waivers
	if waivers.Foreign == nil {
		return nil, false
	}
	c, known := r.forRule(step.Change)
	if !known {
		return nil, false
	}
	around := gate.Circumstances{Idle: r.idle, Related: r.related(step.Surface, r.forRule)}
	if step.Transaction != nil && waivers.ForeignNames("transaction") {
		t := r.transactionOf(step)
		if t == nil {
			return nil, false
		}
		around.Transaction = *t
	}
	if !waivers.Excuses(c, around) {
		stamps, holds = r.vouched[r.outcomeOf(step.Change)]
		return stamps, holds
	}
	if step.Transaction == nil || step.Inferred {
		stamps = r.stamps(waivers, step.Change, around)
	}
	if waivers.ForeignNames("related") {
		r.vouched[r.outcomeOf(step.Change)] = stamps
	}
	return stamps, true
}

// vouch tries the rule on a change that has to wait, while its related record is news.
func (r *rules) vouch(c journal.Change) {
	if c.Record() == nil || !r.systems.Deployment.OracleOf(c.Surface).ForeignNames("related") {
		return
	}
	steps := r.watch.Steps(r.reading, c)
	if len(steps) == 0 {
		steps = []watch.Step{{Change: c}}
	}
	for _, step := range steps {
		r.holds(step)
	}
}

func (r *rules) transactionOf(step watch.Step) *gate.Transaction {
	if t, seen := r.transactions[step.Transaction]; seen && step.Listed {
		return t
	}
	members := step.Transaction.Members
	if !step.Listed {
		members = append(slices.Clip(members), watch.Member{Change: step.Change})
	}
	changes := make([]gate.Change, len(members))
	for i, m := range members {
		var known bool
		if changes[i], known = r.forRule(m.Change); !known {
			return nil
		}
	}
	t := new(gate.NewTransaction(changes))
	if step.Listed {
		r.transactions[step.Transaction] = t
	}
	return t
}

// forRule returns a change as rules see it. It reports false if a value that they may read is not at hand.
func (r *rules) forRule(c journal.Change) (gate.Change, bool) {
	c, known := r.watch.ForRule(c)
	// Before an insert every column is empty, so that one rule about stamps serves
	// inserts too. After a delete there are no columns, and such a rule fails: a
	// stamp that vanished with its record says nothing of who deleted it.
	var before oracle.Record
	for _, cell := range c.After {
		before = append(before, oracle.Cell{Column: cell.Column})
	}
	_, surface, _ := strings.Cut(c.Surface, ".")
	return gate.Change{Surface: surface, Kind: string(c.Op()), Before: effect.ToGate(append(before, c.Before...)), After: effect.ToGate(c.After)}, known
}

// related returns the lookup for a rule about a change to a surface.
func (r *rules) related(of string, show func(journal.Change) (gate.Change, bool)) func(surface, column, value string) ([]gate.Change, error) {
	return func(surface, column, value string) (found []gate.Change, err error) {
		name := watch.FullName(r.systems.Deployment.OracleOf(of).Name, surface)
		if !r.systems.Watches(name) {
			return nil, errors.New("no such surface is watched")
		}
		if r.changed == nil {
			r.changed = &watch.Filed{}
			for _, c := range slices.Concat(r.reading.Changes, r.reading.Restamped) {
				r.changed.Add(&c)
			}
		}
		add := func(c journal.Change, kind string) {
			shown, known := show(c)
			if shown.Kind = kind; !known {
				err = errors.New("a large value is not at hand")
			}
			found = append(found, shown)
		}
		for _, c := range r.changed.Meeting(name, []oracle.Term{{Column: column, Kind: oracle.Text, Text: value}}) {
			if !r.isOwn(*c) {
				add(*c, string(c.Op()))
			}
		}
		if found == nil {
			for _, record := range r.watch.Held(name, column, value) {
				add(journal.Change{Surface: name, Before: record, After: record}, "none")
			}
		}
		return found, err
	}
}

var columnUse = regexp.MustCompile(`\b(before|after)\.(\w+)`)

// stamps returns the columns that a rule compares before and after, and without whose moving it would not hold.
func (r *rules) stamps(waivers gate.Waivers, c journal.Change, around gate.Circumstances) (stamps []string) {
	reads := r.columnsRead[waivers.Foreign]
	if reads == nil {
		reads = map[string]bool{}
		for _, use := range columnUse.FindAllString(waivers.Foreign.String(), -1) {
			reads[use] = true
		}
		r.columnsRead[waivers.Foreign] = reads
	}
	unmoved := func(c journal.Change) (gate.Change, bool) {
		c.After = slices.Clone(c.After)
		for i, cell := range c.After {
			if was := c.Before.Cell(cell.Column); reads["before."+cell.Column] && reads["after."+cell.Column] && was.Text != cell.Text {
				c.After[i], stamps = was, append(stamps, c.Surface+"."+cell.Column)
			}
		}
		return r.forRule(c)
	}
	around.Related = r.related(c.Surface, unmoved)
	if still, _ := unmoved(c); waivers.Excuses(still, around) {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(stamps)))
}
