package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/runtype"
)

// A trail is what a journal says of one item, beyond the state that it adds up to.
type trail struct {
	last     time.Time
	inPeriod bool
	writes   []write
	// stop is the record that last stopped the item.
	stop *journal.Entry
	// troubles are the records at which something went wrong.
	troubles []*journal.Entry
}

// A write has the Seq of its intent, or of the record that skipped it.
type write struct {
	seq int
	runtype.HistoryWrite
}

// A reading follows a journal for some of its items.
type reading struct {
	*run
	trails map[int]*trail
	// writers maps the Seq of each intent to its item.
	writers map[int]int
	// changes holds the unexplained changes by ID.
	changes map[string]stray
	rulings []*journal.Entry
	err     error
}

// addHeld reads a run's journal, and adds the items with these numbers and the decisions that bear on them.
func (r *run) addHeld(ctx context.Context, id string, held []int) error {
	read := &reading{run: r, trails: map[int]*trail{}, writers: map[int]int{}, changes: map[string]stray{}}
	for _, number := range held {
		read.trails[number] = &trail{}
	}
	if r.Item == "" && r.first.Opening.HasAfter {
		read.trails[journal.After] = &trail{}
		held = append(held, journal.After)
	}
	state, summary, err := r.site.Trace(ctx, id, read.take)
	if err := cmp.Or(err, read.err); err != nil {
		return err
	}
	result := state.Result()
	for _, number := range held {
		t := read.trails[number]
		if t.last.IsZero() && number != journal.After {
			t.last, t.inPeriod = r.first.Time, r.inPeriod(r.first.Time)
		}
		if !t.inPeriod {
			continue
		}
		e, err := read.heldEvent(number, state, result, summary)
		if err != nil {
			return fmt.Errorf("run %s: %w", id, err)
		}
		r.events = append(r.events, e)
	}
	for _, e := range read.rulings {
		read.addRuling(e, state)
	}
	return read.err
}

func (r *reading) take(e *journal.Entry) {
	if e.Kind == journal.Intent {
		r.writers[e.Seq] = e.Item
	}
	for i := 0; e.Audit != nil && i < e.Audit.Unexplained; i++ {
		r.changes[journal.Unexplained{Seq: e.Seq, Index: i}.ID()] = stray{e, i}
	}
	if (e.Decision != nil || e.Amendment != nil) && r.inPeriod(e.Time) {
		r.rulings = append(r.rulings, e)
	}
	number := cmp.Or(e.Item, r.writers[e.Write])
	t := r.trails[number]
	if t == nil {
		return
	}
	if r.laterMasks != nil {
		values, err := e.Open(r.identities)
		if r.err = cmp.Or(r.err, err); err == nil {
			r.laterMasks.Learn(number, *values)
		}
	}
	t.last, t.inPeriod = e.Time, t.inPeriod || r.inPeriod(e.Time)
	if isTrouble(e) {
		t.troubles = append(t.troubles, e)
	}
	switch e.Kind {
	case journal.Intent, journal.Skipped:
		t.writes = append(t.writes, write{e.Seq, runtype.HistoryWrite{Time: e.Time, Step: e.Step, Verdict: "skipped", Undo: e.Undoes != 0}})
	case journal.Stopped:
		t.stop = e
	}
}

func (r *reading) heldEvent(
	number int, state *journal.State, result *journal.Result, summary runtype.Summary,
) (runtype.HistoryEvent, error) {
	var e runtype.HistoryEvent
	item := result.After
	if number == journal.After {
		e = r.event("held", item.Key)
		e.KeySuffix = ""
	} else {
		e, item = r.itemEvent("held", number), &result.Items[number-1]
	}
	t := r.trails[number]
	e.Time, e.Outcome, e.Reason, e.Decided = t.last, item.Outcome, item.Reason, item.Decided
	e.Notes = r.pastTroubles(state.Item(number), state)
	for _, w := range t.writes {
		if sent := state.Writes[w.seq]; sent != nil {
			w.Verdict = cmp.Or(string(sent.Verdict), "unsettled")
		}
		e.Writes = append(e.Writes, w.HistoryWrite)
	}
	switch {
	case summary.State == "live" || summary.State == "submitted":
		e.Outcome, e.Reason = "", "the run goes on"
	case summary.Reason == site.MayLackWrites:
		e.Outcome, e.Reason = summary.Outcome, summary.Reason
	case t.stop != nil && t.stop.Encrypted != nil && state.Item(number).Phase == journal.Halted:
		// The part of the reason that quotes values is among them.
		values, err := t.stop.Open(r.identities)
		if err != nil {
			return e, err
		}
		e.Reason = strings.Trim(e.Reason+": "+values.Detail, ": ")
	}
	if r.laterMasks != nil {
		e.Reason = r.laterMasks.Show(number, journal.Values{Detail: e.Reason}).Detail
	}
	return e, nil
}

// addRuling adds a decision for each item that it is about. One that is about none bears on them all.
func (r *reading) addRuling(entry *journal.Entry, state *journal.State) {
	if a := entry.Amendment; a != nil {
		e := r.event("amended", "")
		e.Time, e.By, e.Reason = entry.Time, a.Approver.String(), fmt.Sprintf("%s (%s)", a.Reason, strings.Join(a.Changes, "; "))
		r.events = append(r.events, e)
		return
	}
	d := entry.Decision
	for _, number := range r.itemsOf(entry, state) {
		e := r.event("decided", "")
		if item := state.Item(number); item != nil {
			if r.trails[number] == nil {
				continue
			}
			e = r.event("decided", item.Key)
		}
		e.Time, e.Ruling, e.By, e.Reason = entry.Time, d.Ruling, d.Approver.String(), d.Reason
		e.Decided, e.Notes = true, r.decidedOn(entry, number, state)
		r.events = append(r.events, e)
	}
}

// itemsOf numbers the items that a decision is about. The run as a whole is 0.
func (r *reading) itemsOf(e *journal.Entry, state *journal.State) []int {
	subjects, numbers := map[string]bool{}, map[int]bool{}
	for _, subject := range e.Decision.Subjects {
		subjects[subject] = true
	}
	for _, m := range e.Marks {
		numbers[m.Item] = true
	}
	byDoubt := e.Decision.Ruling == gate.Resend || e.Decision.Ruling == gate.Accept
	isSubject := func(w *journal.Write) bool { return subjects[w.ID()] }
	for _, item := range state.Work() {
		if byDoubt && slices.ContainsFunc(item.Writes, isSubject) || !byDoubt && subjects[item.Key] {
			numbers[item.Number] = true
		}
	}
	for subject := range subjects {
		if s, isChange := r.changes[subject]; isChange && byDoubt {
			numbers[s.found.Item] = true
		}
	}
	if len(numbers) == 0 {
		return []int{0}
	}
	return slices.Sorted(maps.Keys(numbers))
}
