package report

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// An item is one piece of work and how it ended.
type item struct {
	*journal.Item
	Outcome journal.Outcome
	// Why is the reason for the outcome, with its values where they are open.
	Why       string
	Confirmed int
	// MadeWrong counts the writes that saved something else, and were abandoned.
	MadeWrong int
	// Path is the steps that it took, and Notes what went wrong at it or near it.
	Path  []pathStep
	Notes []string
	row   gate.Row
	// troubled is set if something went wrong at this very item.
	troubled bool
}

// items returns the worklist's items, and then the after steps if there are any.
func (r *run) items() []item {
	notes, troubled := r.itemNotes(), map[int]bool{}
	for _, i := range r.incidents {
		troubled[i.Item] = true
	}
	var items []item
	for i, state := range r.state.Work() {
		if !r.covers(state.Key) {
			continue
		}
		result := r.result.After
		if state.Number != journal.After {
			result = &r.result.Items[i]
		}
		items = append(items, item{
			Item: state, Outcome: result.Outcome, Why: r.explain(state.Number, result.Reason), Confirmed: result.Confirmed,
			Path: r.paths.of(state), Notes: notes[state.Number], row: r.row(state.Number), troubled: troubled[state.Number],
			MadeWrong: r.madeWrong(state),
		})
	}
	return items
}

func (r *run) madeWrong(item *journal.Item) (n int) {
	for _, w := range item.Writes {
		if tw := r.troubles.writes[w.Seq]; tw != nil && tw.wrong && w.Ruling == gate.Abandon {
			n++
		}
	}
	return n
}

// Made counts the writes that took effect or may have, rightly or not.
func (i item) Made() string {
	words := figure(i.Confirmed + i.MadeWrong)
	if i.MadeWrong > 0 {
		words += " (" + figure(i.MadeWrong) + " wrong)"
	}
	if slices.ContainsFunc(i.Writes, func(w *journal.Write) bool { return w.InDoubt() || w.Unseen() }) {
		words += ", perhaps more"
	}
	return words
}

func (r *run) row(number int) gate.Row {
	if number < 1 || number > len(r.inputs.Items) {
		return nil
	}
	return r.inputs.Items[number-1]
}

func (r *run) explain(item int, reason string) string {
	return withDetail(reason, r.details[itemReason{item, reason}])
}

func withDetail(reason, detail string) string {
	switch {
	case strings.Contains(reason, detail):
		return reason
	case strings.Contains(detail, reason):
		return detail
	}
	return reason + ": " + detail
}

// Label is the item's outcome in a word or two.
func (i item) Label() string {
	if awaitsAudit(i.Item, i.Outcome) {
		return "Done, awaits audit"
	}
	return outcomeLabel(i.Outcome)
}

// neediestFirst sorts items by attention, and otherwise keeps their order.
func neediestFirst(items []item) []item {
	slices.SortStableFunc(items, func(a, b item) int { return b.attention() - a.attention() })
	return items
}

// attention ranks an item by how much a reviewer needs to see it; 0 is not at all.
func (i item) attention() int {
	switch {
	case i.Outcome == journal.ReconciliationRequired && i.ownDoubt():
		return 5
	case i.Outcome == journal.PartiallyCompleted:
		return 4
	case i.Decided || i.troubled:
		return 3
	case groupOf(i.Outcome) == halted:
		return 2
	case i.Outcome == journal.ReconciliationRequired && i.Phase != journal.Complete:
		return 1
	}
	return 0
}

// ownDoubt tells the item where a doubt arose from those that only await a clean audit.
func (i item) ownDoubt() bool {
	for _, w := range i.Writes {
		if w.InDoubt() {
			return true
		}
	}
	return i.Phase == journal.Halted && i.Cause == journal.ByDoubt
}

// Caveat is the reason for the outcome, if a list of items should not go without it.
func (i item) Caveat() string {
	if groupOf(i.Outcome) != halted && i.Outcome != journal.Verified && !i.ownDoubt() {
		return ""
	}
	return clip(plainWords(i.Why), maxValue)
}

// Troubled reports whether something went wrong at the item that no decision bears on.
func (i item) Troubled() bool { return i.troubled && !i.Decided }

func skipWords(done journal.Done) string {
	why := "run " + done.Run + " had verified it"
	if done.Decided {
		why += ", on a signed decision"
	}
	if done.Carried {
		why += "; its closing steps fell to this run"
	}
	return why
}
