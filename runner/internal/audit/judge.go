package audit

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A judge decides, for one sighting, which changes are not the run's concern.
type judge struct {
	*Ledger
	state *journal.State
	sight Sighting
	own   OwnWrite
	rules *rules
	// taken and credited are what this sighting has used up of other runs' writes.
	taken    map[*link]bool
	credited map[string]int
	// begun holds the answers of mayHaveBegun.
	begun map[int]bool
	// owners is filled when the first transaction is met.
	owners map[string]owner
}

// An owner says whose a database transaction is.
type owner int

const (
	someoneElse owner = iota
	// undecided: it may be a write's whose verdict is still to come.
	undecided
	thisRun
)

// A ruling is what a judge makes of a change. The zero ruling is that nothing excuses it.
type ruling struct {
	// parts are the excused changes that add up to it.
	parts []journal.Change
	// wait is set if one of the run's writes must be settled first, and peer if another run's must.
	wait, peer bool
	// why says what stands in the way of an excuse that there would otherwise be.
	why string
}

func (l *Ledger) newJudge(state *journal.State, sight Sighting, own OwnWrite) *judge {
	return &judge{
		Ledger: l, state: state, sight: sight, own: own, rules: l.newRules(sight.Reading, l.idle && own.Seq == 0),
		taken: map[*link]bool{}, credited: map[string]int{}, begun: map[int]bool{},
	}
}

// rule asks the journals of other runs first, since they are the better evidence.
func (j *judge) rule(c journal.Change) ruling {
	if c.Schema != nil || c.Lapse != nil {
		return ruling{}
	}
	links, relied := j.peers.free(c, j.taken), j.reliesOn(c)
	if !relied && len(links) > 0 {
		// Someone else may have changed the record before the other run did.
		for _, from := range []oracle.Record{c.Before, links[0].Before} {
			if parts := j.throughLinks(c, j.peers.chain(links, from, c, j.sight.Began)); parts != nil {
				return ruling{parts: parts}
			}
		}
	}
	r := j.waive(c, nil)
	switch {
	case r.parts != nil || r.wait:
	case relied && len(links) > 0:
		r.why = "run " + links[len(links)-1].Excuse.Run + " has written a record that this run reads or writes"
	case relied || r.why == inOwnTransaction:
	case !j.sight.Final && j.peers.underway(c, j.sight.Began):
		r.peer = true
	default:
		if c.Excuse = j.peers.intended(c, j.credited); c.Excuse != nil {
			r.parts = []journal.Change{c}
		}
	}
	return r
}

// throughLinks returns a change as a chain of other runs' changes, with whatever
// a waiver excuses before and after them. It is nil if something is left.
func (j *judge) throughLinks(c journal.Change, chain []*link) (parts []journal.Change) {
	if len(chain) == 0 {
		return nil
	}
	bridge := func(from, to oracle.Record) bool {
		if j.peers.same(c.Surface, from, to) {
			return true
		}
		r := j.waive(journal.Change{Surface: c.Surface, Key: c.Key, Before: from, After: to}, chain)
		parts = append(parts, r.parts...)
		return r.parts != nil
	}
	if !bridge(c.Before, chain[0].Before) {
		return nil
	}
	for _, l := range chain {
		parts = append(parts, l.Change)
	}
	if !bridge(chain[len(chain)-1].After, c.After) {
		return nil
	}
	for _, l := range chain {
		j.taken[l] = true
	}
	return parts
}

func (j *judge) reliesOn(c journal.Change) bool {
	return j.reliance.covers(c) || j.wrote(c)
}

// wrote reports whether a change is to a record of one of the run's writes.
func (j *judge) wrote(c journal.Change) bool {
	ids := j.watch.IDs(c)
	sameRecord := func(own journal.Change) bool {
		return j.systems.Watches(c.Surface) && slices.ContainsFunc(j.watch.IDs(own), func(id string) bool { return slices.Contains(ids, id) })
	}
	return j.stakes.Wrote(c) || slices.ContainsFunc(j.own.Observed, func(o journal.Observed) bool {
		return o.Surface == c.Surface && (o.Problems == nil && watch.Meets(c, o.Surface, o.Where) || slices.ContainsFunc(o.Changes, sameRecord))
	})
}

const inOwnTransaction = "it was committed together with a change to this run's own records"

// waive applies the deployment's waivers to each transaction that had a part in a
// change, other than those of known, or else to the change as a whole.
func (j *judge) waive(c journal.Change, known []*link) ruling {
	settings, shared := j.systems.Deployment.OracleOf(c.Surface), j.systems.OnlyShared(c)
	switch {
	case settings.Foreign == nil && !shared:
		return ruling{}
	case j.protects(c):
		return ruling{why: "the deployment protects what changed"}
	case !shared && j.reliesOn(c):
		return ruling{why: "no rule excuses a change to a record that this run reads or writes"}
	}
	steps := j.watch.Steps(j.sight.Reading, c)
	if len(steps) == 0 {
		steps = []watch.Step{{Change: c}}
	} else if r, barred := j.bars(steps); barred {
		return r
	}
	excuse := &journal.Excuse{Waiver: journal.SharedWaiver, Rule: j.systems.SharedColumns(c), Evidence: journal.ByRuleAlone, Idle: j.rules.idle}
	for _, step := range steps {
		if step.Transaction != nil {
			excuse.Evidence, excuse.Transactions = journal.ByTransaction, append(excuse.Transactions, step.Transaction.ID)
		}
		isKnown := func(l *link) bool { return step.Exact && l.fingerprint == j.watch.Fingerprint(step.Change) }
		if shared || j.systems.OnlyShared(step.Change) || slices.ContainsFunc(known, isKnown) {
			continue
		}
		stamps, holds := j.rules.holds(step)
		if !holds {
			return ruling{why: "the foreign rule does not hold for it"}
		}
		excuse.Stamps = stamps
	}
	if !shared {
		excuse.Waiver, excuse.Rule = journal.ForeignWaiver, settings.Foreign.String()
	}
	if excuse.Evidence == journal.ByRuleAlone && excuse.Stamps != nil {
		excuse.Evidence = journal.ByStamp
	}
	c.Excuse = excuse
	return ruling{parts: []journal.Change{c}}
}

func (j *judge) protects(c journal.Change) bool {
	protected := func(column string) bool {
		return j.systems.Deployment.Protects(c.Surface, column) && (c.Op() == oracle.Update || c.Record().Cell(column).Text != "")
	}
	return j.systems.Deployment.Protects(c.Surface, "") ||
		slices.ContainsFunc(oracle.Differences(c.Before, c.After, j.systems.Ignored(c.Surface)), protected)
}

// bars reports whether one of the transactions is, or may be, the run's own.
func (j *judge) bars(steps []watch.Step) (r ruling, barred bool) {
	unaudited := j.own.Seq != 0 || j.state.Audits.Gap > 0 || len(j.state.Open) > 0
	for _, step := range steps {
		switch t := step.Transaction; {
		case t == nil && unaudited && !j.rules.idle:
			return ruling{why: "the feed missed it, and it may have been committed with one of this run's writes"}, true
		case t == nil:
		case j.ownerOf(t) == thisRun:
			return ruling{why: inOwnTransaction}, true
		case j.ownerOf(t) == undecided:
			r.wait = true
		}
	}
	return r, r.wait
}

func (j *judge) ownerOf(t *watch.Transaction) owner {
	if j.owners == nil {
		j.owners = map[string]owner{}
		// One transaction may be known twice: from the feed, and from a row that the feed does not cover.
		for _, each := range j.sight.Transactions {
			name := each.Oracle + "\x00" + each.ID
			j.owners[name] = max(j.owners[name], j.findOwner(each))
		}
	}
	return j.owners[t.Oracle+"\x00"+t.ID]
}

// findOwner knows the run's transactions by the records that its writes declare. Someone else's
// that changes one of those counts as the run's too, which costs nothing: that change stops the run.
func (j *judge) findOwner(t *watch.Transaction) (found owner) {
	unaudited := slices.Concat(journal.ChangesOf(j.own.Observed), j.unaudited)
	for _, open := range j.doubts.Writes {
		unaudited = append(unaudited, journal.ChangesOf(open.Observed)...)
	}
	if slices.ContainsFunc(unaudited, func(c journal.Change) bool { return slices.Contains(t.Surfaces, c.Surface) }) {
		return thisRun
	}
	for _, m := range t.Members {
		isOwn := func(c journal.Change) bool {
			return c.Surface == m.Surface && j.watch.Fingerprint(c) == j.watch.Fingerprint(m.Change)
		}
		if slices.ContainsFunc(unaudited, isOwn) {
			return thisRun
		}
		if j.isAnyonesToMake(m) {
			continue
		}
		if j.wrote(m.Change) {
			return thisRun
		}
		for _, seq := range slices.Sorted(maps.Keys(j.state.Open)) {
			w, planned := j.state.Open[seq], j.doubts.Writes[seq].Planned
			switch {
			case seq == j.own.Seq && j.own.Confirmed:
			case !slices.ContainsFunc(planned, func(p journal.Planned) bool { return mayHaveMade(p, m.Change) }):
			case w.Verdict == "" && seq != j.own.Seq:
				if j.mayHaveBegun(w) {
					found = undecided
				}
			case slices.ContainsFunc(planned, func(p journal.Planned) bool { return isNamed(p) && mayHaveMade(p, m.Change) }):
				return thisRun
			}
		}
	}
	return found
}

// isAnyonesToMake reports whether an update is only to ignored and shared columns. One that
// seems to change nothing is a write of the run's that the journal had before the feed did.
func (j *judge) isAnyonesToMake(m watch.Member) bool {
	if m.Op() != oracle.Update || m.Logged == oracle.Insert || !j.systems.Watches(m.Surface) || oracle.Same(m.Before, m.After, nil) {
		return false
	}
	return j.systems.OnlyShared(m.Change) || oracle.Same(m.Before, m.After, j.systems.Ignored(m.Surface))
}
