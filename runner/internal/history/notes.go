package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// maxNotes bounds the notes of one event.
const maxNotes = 50

// A stray is an unexplained change: the audit's record, and its place among that record's changes.
type stray struct {
	found *journal.Entry
	index int
}

// isTrouble reports whether a record puts a write in doubt, or stops an item for another cause.
func isTrouble(e *journal.Entry) bool {
	return e.Kind == journal.Settled && !e.Held && (e.Verdict == journal.Conflicting || e.Verdict == journal.Unknown) ||
		e.Kind == journal.Stopped && (e.Cause == journal.ByHalt || e.Cause == journal.ByPlatform)
}

// shown returns a record's values and its whole reason, under the masks that hold today.
func (r *reading) shown(number int, e *journal.Entry) (values journal.Values, reason string) {
	opened, err := e.Open(r.identities)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return values, ""
	}
	values = *opened
	if reason = e.Reason; !strings.Contains(reason, values.Detail) {
		reason += ": " + values.Detail
	}
	if values.Detail = reason; r.laterMasks != nil {
		values = r.laterMasks.Show(number, values)
	}
	return values, values.Detail
}

// pastTroubles tells what went wrong at an item and is over, and so is missing from its outcome.
func (r *reading) pastTroubles(item *journal.Item, state *journal.State) (notes []string) {
	for _, e := range r.trails[item.Number].troubles {
		var ending string
		if w := state.Writes[e.Write]; e.Kind == journal.Settled && !w.InDoubt() {
			ending = endingOf(w, e.Verdict)
		} else if e.Kind == journal.Stopped && (item.Phase != journal.Halted || item.Reason != e.Reason) {
			ending = "the item stopped there for a time"
		} else {
			continue
		}
		_, reason := r.shown(item.Number, e)
		notes = append(notes, reason+"; "+ending)
	}
	return bounded(slices.Compact(notes))
}

func endingOf(w *journal.Write, was journal.Verdict) string {
	switch {
	case w.Ruling == gate.Accept:
		return "an approver accepted what was saved"
	case w.Ruling == gate.Abandon:
		return "an approver abandoned the item"
	case w.Ruling == gate.Resend:
		return "an approver let it be sent again"
	case w.Verdict == journal.Absent:
		return "a later reading showed that it was not made"
	case was == journal.Conflicting:
		return "a later reading found the records as intended, so they were corrected in between"
	}
	return "a later reading found the records as intended"
}

// decidedOn tells what a decision ruled on at one item, or at none if the number is 0.
func (r *reading) decidedOn(decision *journal.Entry, number int, state *journal.State) (notes []string) {
	d := decision.Decision
	verb := map[gate.Ruling]string{gate.Accept: "accepted: ", gate.Abandon: "left in place: "}[d.Ruling]
	var troubles []*journal.Entry
	if t := r.trails[number]; t != nil {
		troubles = t.troubles
	}
	told := map[int]bool{}
	for _, e := range slices.Backward(troubles) {
		w := state.Writes[e.Write]
		if e.Kind != journal.Settled || e.Seq > decision.Seq || told[e.Write] {
			continue
		}
		told[e.Write] = true
		if !slices.Contains(d.Subjects, w.ID()) && (d.Ruling != gate.Abandon || w.Ruling != gate.Abandon) {
			continue
		}
		values, reason := r.shown(number, e)
		notes = append(notes, reason)
		for _, o := range values.Observed {
			for _, c := range o.Changes {
				if c.Surface = cmp.Or(c.Surface, o.Surface); verb != "" {
					notes = append(notes, verb+c.Describe(nil))
				}
			}
		}
	}
	opened := map[*journal.Entry][]journal.Change{}
	for _, id := range d.Subjects {
		s, isChange := r.changes[id]
		if !isChange || d.Ruling != gate.Accept || len(notes) > maxNotes {
			continue
		}
		if _, done := opened[s.found]; !done {
			values, _ := r.shown(number, s.found)
			opened[s.found] = values.Unexplained
		}
		what := "a change whose values are encrypted, or were not recorded"
		if changes := opened[s.found]; s.index < len(changes) {
			what = changes[s.index].Describe(nil)
		}
		notes = append(notes, fmt.Sprintf("accepted %s: %s", id, what))
	}
	return bounded(notes)
}

func bounded(notes []string) []string {
	if len(notes) > maxNotes {
		return append(notes[:maxNotes], "the run's report has more")
	}
	return notes
}
