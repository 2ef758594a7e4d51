package report

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// troubles follows everything that went wrong in a run, whether or not it was put right later.
type troubles struct {
	// writes holds, by Seq, those that were ever in doubt or refused.
	writes map[int]*troubledWrite
	// strays are the unexplained changes in the order found, and byID the same.
	strays []*stray
	byID   map[string]*stray
	// stops are the halts and technical faults, and the closing audits that could not read everything.
	stops []record

	// awaited are the changes that a decision let stand, until the next audit shows whether they still do.
	awaited []*leftover
	// standing are the changes that an audit found, and a decision allowed.
	standing []sighted
}

type troubledWrite struct {
	*journal.Write
	// reasons has one for each time that it was found in doubt.
	reasons []string
	// wrong is set if it ever saved something other than intended, and unsure if encryption hides whether it did.
	wrong, unsure bool
	// observed and seen are of the latest reading.
	observed []journal.Observed
	seen     []sighted
	left     []*leftover
}

// A stray is a change that nothing explained.
type stray struct {
	journal.Unexplained
	found    record
	suspects *suspects
	// left is set once a decision has accepted it.
	left *leftover
}

// A leftover is a change that a decision let stand.
type leftover struct {
	sighted
	// gone is set if the next audit no longer found it.
	gone bool
}

func (s *stray) change() (journal.Change, bool) {
	if all := s.found.values.Unexplained; s.Index < len(all) {
		return all[s.Index], true
	}
	return journal.Change{}, false
}

func (s *stray) describe() string { return describeChange(s.found.values.Unexplained, s.Index) }

// follow keeps the troubles and the written totals up to date with a record.
func (r *run) follow(rec record, w *journal.Write) {
	t := &r.troubles
	switch rec.Kind {
	case journal.Settled:
		r.followVerdict(rec, w)
	case journal.Decided:
		t.followDecision(rec.Decision)
	case journal.Stopped:
		if rec.Cause == journal.ByHalt || rec.Cause == journal.ByPlatform {
			t.stops = append(t.stops, rec)
		}
	case journal.Closed:
		if rec.Audit != nil && rec.Audit.Unreadable {
			t.stops = append(t.stops, rec)
		}
	}
	if suspects := r.window.take(rec, r.state); suspects != nil {
		for i := range rec.Audit.Unexplained {
			s := &stray{journal.Unexplained{Seq: rec.Seq, Index: i, Item: rec.Item, Step: rec.Step, Reason: rec.Reason}, rec, suspects, nil}
			t.strays, t.byID[s.ID()] = append(t.strays, s), s
		}
	}
	if rec.Audit != nil && !rec.Audit.Unreadable {
		watched := r.state.Opening.Watched
		if len(r.state.Enactments) > 0 {
			watched = nil // an amendment may have ignored any of them
		}
		t.followAudit(rec.values.Accepted, watched)
	}
}

func (r *run) followVerdict(rec record, w *journal.Write) {
	t := &r.troubles
	if w.Verdict == journal.Trusted {
		return
	}
	seen := r.written.sightings(w, rec.values.Observed)
	if w.Done() {
		r.written.add(confirmed, seen...)
	}
	if w.LandedLate {
		t.reclaim(seen)
	}
	if t.writes[w.Seq] == nil && (w.InDoubt() || w.LandedLate) {
		t.writes[w.Seq] = &troubledWrite{Write: w}
	}
	tw := t.writes[w.Seq]
	if tw == nil {
		return
	}
	tw.observed, tw.seen = rec.values.Observed, seen
	if w.InDoubt() {
		// An audit's finding makes a write conflicting too, even if the write itself left no trace.
		hidden := rec.Encrypted != nil && r.locked && w.Verdict == journal.Conflicting
		tw.unsure = hidden && rec.Audit != nil && rec.Audit.Unexplained > 0
		tw.wrong = tw.wrong || len(seen) > 0 || hidden && !tw.unsure
		tw.reasons = append(tw.reasons, said(rec, w.Step))
	}
}

// reclaim takes back the accepted changes that have turned out to be a write's own.
func (t *troubles) reclaim(own []sighted) {
	for _, c := range own {
		if i := slices.IndexFunc(t.standing, func(s sighted) bool { return alike(s.Change, c.Change) }); i >= 0 {
			t.standing = slices.Delete(t.standing, i, i+1)
		} else if i := slices.IndexFunc(t.awaited, func(l *leftover) bool { return alike(l.Change, c.Change) }); i >= 0 {
			t.awaited = slices.Delete(t.awaited, i, i+1)
		}
	}
}

// alike compares only the columns that both changes have, since an audit does not read ignored ones.
func alike(a, b journal.Change) bool {
	agree := func(x, y oracle.Record) bool {
		return !slices.ContainsFunc(x, func(c oracle.Cell) bool {
			return slices.ContainsFunc(y, func(d oracle.Cell) bool { return c.Column == d.Column && c.Text != d.Text })
		})
	}
	return a.Surface == b.Surface && a.Op() == b.Op() && agree(a.After, b.After) && agree(a.Before, b.Before)
}

func (t *troubles) followDecision(d *journal.Decision) {
	for _, id := range d.Subjects {
		if s := t.byID[id]; s != nil && s.left == nil && d.Ruling == gate.Accept {
			c, _ := s.change()
			s.left = &leftover{sighted: sighted{Change: c}}
			t.awaited = append(t.awaited, s.left)
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(t.writes)) {
		if tw := t.writes[seq]; tw.Ruling == gate.Abandon && tw.left == nil {
			for _, c := range tw.seen {
				tw.left = append(tw.left, &leftover{sighted: c})
			}
			t.awaited = append(t.awaited, tw.left...)
		}
	}
}

// followAudit replaces what decisions let stand by what the audit really found of it.
func (t *troubles) followAudit(accepted []journal.Change, watched []journal.Watched) {
	for _, c := range accepted {
		found := sighted{Change: c}
		if i := slices.IndexFunc(t.awaited, func(l *leftover) bool { return alike(l.Change, c) }); i >= 0 {
			found = t.awaited[i].sighted
			t.awaited = slices.Delete(t.awaited, i, i+1)
		}
		t.standing = append(t.standing, found)
	}
	for _, l := range t.awaited {
		l.gone = l.Lapse == nil && slices.ContainsFunc(watched, func(w journal.Watched) bool { return w.Surface == l.Surface && !w.Ignored })
		if !l.gone {
			t.standing = append(t.standing, l.sighted)
		}
	}
	t.awaited = nil
}

// addTo counts what is not a confirmed write, once the whole journal has been followed.
func (t *troubles) addTo(w *written) {
	w.add(byDecision, t.standing...)
	var unaudited, open []sighted
	for _, l := range t.awaited {
		unaudited = append(unaudited, l.sighted)
	}
	for _, tw := range t.writes {
		if tw.Ruling == gate.Accept {
			w.add(byDecision, tw.seen...)
		} else if tw.InDoubt() {
			w.add(doubted, tw.seen...)
		}
	}
	for _, s := range t.strays {
		if c, known := s.change(); known && s.left == nil {
			open = append(open, sighted{Change: c})
		}
	}
	counted := map[string]bool{}
	w.add(doubted, latest(open, counted)...)
	w.add(byDecision, latest(unaudited, counted)...)
}

// latest keeps the last sighting of each record that is not yet counted. Each is a difference from
// the same expected state, so two of one record must not be added up.
func latest(changes []sighted, counted map[string]bool) (kept []sighted) {
	for _, c := range slices.Backward(changes) {
		id := c.Surface + " " + oracle.Describe(journal.KeyTerms(c.Key, c.Record()))
		masked := slices.ContainsFunc(c.Key, func(column string) bool { return c.Record().Cell(column).Text == journal.Masked })
		if len(c.Key) == 0 || masked || !counted[id] {
			kept = append(kept, c)
		}
		counted[id] = true
	}
	return kept
}
