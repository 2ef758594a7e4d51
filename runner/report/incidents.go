package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// An incident is something that went wrong and is no longer a doubt, or no longer stops its item.
type incident struct {
	seq int
	// Item is 0 if it is no one item's.
	Item         int
	What, Ending string
	// Suspects is set on the first of the changes that one audit found.
	Suspects *suspectList
	suspects *suspectList
}

func (i incident) String() string { return i.What + " " + i.Ending }

func (r *run) findIncidents() (all []incident) {
	for _, seq := range slices.Sorted(maps.Keys(r.troubles.writes)) {
		if tw := r.troubles.writes[seq]; !tw.InDoubt() {
			all = append(all, incident{seq: seq, Item: tw.Item, What: r.writeStory(tw), Ending: writeEnding(tw)})
		}
	}
	var previous *suspects
	for _, s := range r.troubles.strays {
		if s.left == nil {
			continue
		}
		i := incident{seq: s.Seq, What: sentence("An unexplained change, " + s.ID() + ": " + s.describe()), Ending: "An approver accepted it."}
		if s.left.gone {
			i.Ending += " The next audit no longer found it."
		}
		if i.suspects = r.suspectsOf(s); s.suspects != previous {
			i.Suspects, previous = i.suspects, s.suspects
		}
		all = append(all, i)
	}
	all = append(all, r.pastStops()...)
	slices.SortStableFunc(all, func(a, b incident) int { return a.seq - b.seq })
	return all
}

func (r *run) suspectsOf(s *stray) *suspectList {
	if r.suspectLists[s.suspects] == nil {
		r.suspectLists[s.suspects] = r.listSuspects(s.suspects)
	}
	return r.suspectLists[s.suspects]
}

func (r *run) writeStory(tw *troubledWrite) string {
	story := strings.Join(slices.Compact(slices.Clone(tw.reasons)), ". Later, ")
	if story == "" {
		story = "the system refused it, and yet it was saved"
	}
	return sentence(fmt.Sprintf("Step %s of %s: %s", tw.Step, r.nameOf(tw.Item), clip(story, maxValue)))
}

func writeEnding(tw *troubledWrite) string {
	switch {
	case tw.Ruling == gate.Accept:
		return "An approver accepted what was saved, and it was not corrected by this run."
	case tw.Unseen():
		return "An approver abandoned the item. The change was never seen, and may yet arrive."
	case tw.Ruling == gate.Abandon && tw.leftWrong():
		return "An approver abandoned the item. What was saved was left in the system."
	case tw.Ruling == gate.Abandon:
		return "An approver abandoned the item. The next audit no longer found what had been saved."
	case tw.Ruling == gate.Resend:
		return "An approver ruled that it was not made, and might be sent again."
	case tw.LandedLate:
		return "An approver accepted it, and it was not sent again."
	case tw.Verdict == journal.Absent:
		return "A later reading showed that it was not made."
	case tw.wrong:
		return "A later reading found the records as intended, so they were corrected in between, by hand or by the system."
	}
	return "A later reading found the records as intended."
}

// leftWrong reports whether the write was abandoned, and what it saved is there as far as the run knows.
func (tw *troubledWrite) leftWrong() bool {
	stands := tw.left == nil || slices.ContainsFunc(tw.left, func(l *leftover) bool { return !l.gone })
	return tw.Ruling == gate.Abandon && tw.Verdict == journal.Conflicting && stands
}

// pastStops leaves out the stops that the result still gives as a reason.
func (r *run) pastStops() (all []incident) {
	told := map[itemReason]bool{}
	for _, rec := range r.troubles.stops {
		key, item := itemReason{rec.Item, rec.Reason}, r.state.Item(rec.Item)
		if told[key] {
			continue
		}
		told[key] = true
		i := incident{seq: rec.Seq, Item: rec.Item}
		switch {
		case item == nil && r.state.Closing != nil && !r.state.Closing.Unreadable:
			i.What, i.Ending = "A closing audit failed: ", "A later one read everything."
		case item == nil || item.Phase == journal.Halted && item.Reason == rec.Reason:
			continue
		default:
			i.What = "The run stopped at " + r.nameOf(rec.Item) + ": "
			i.Ending = map[journal.Phase]string{
				journal.Complete: "It was finished later.", journal.Abandoned: "An approver abandoned it.", journal.Undone: "Its changes were undone.",
			}[item.Phase]
			if i.Ending == "" {
				i.Ending = "It was taken up again, and is not finished."
			}
		}
		i.What = sentence(i.What + clip(plainWords(withDetail(rec.Reason, rec.values.Detail)), maxValue))
		all = append(all, i)
	}
	return all
}

// itemNotes says, by item, what a reviewer should know beyond the item's result.
func (r *run) itemNotes() map[int][]string {
	notes := map[int][]string{}
	for _, i := range r.incidents {
		if i.Item != 0 {
			notes[i.Item] = append(notes[i.Item], i.String())
		}
	}
	const mostNotes = 10
	var previous *suspects
	for _, s := range r.troubles.strays {
		if s.suspects == previous {
			continue
		}
		previous = s.suspects
		for _, it := range r.suspectsOf(s).Items {
			if len(notes[it.Number]) < mostNotes {
				note := fmt.Sprintf("Among the writes between the last clean audit and the unexplained change %s: %s.", s.ID(), it.Steps)
				notes[it.Number] = append(notes[it.Number], note)
			}
		}
	}
	return notes
}

// runNotes are the caveats of the whole run, for the formats that have no summary.
func (r *run) runNotes() (notes []string) {
	if r.result.Reason != "" {
		notes = append(notes, sentence(clip(r.result.Reason, maxValue)))
	}
	for _, mark := range r.remarks() {
		notes = append(notes, sentence(mark.Text))
	}
	for _, a := range r.amendments {
		notes = append(notes, sentence(clip(a.String(), maxValue)))
	}
	return notes
}
