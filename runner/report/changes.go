package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// maxValue is the most bytes of one value that a page shows.
const maxValue = 2000

func describeChange(list []journal.Change, i int) string {
	if i >= len(list) {
		return "its values are encrypted, or were not recorded"
	}
	c := list[i]
	if c.Schema == nil && c.Op() == oracle.Update && oracle.Same(c.Before, c.After, nil) {
		return clip(c.Describe(nil), maxValue) + "a masked value changed"
	}
	return clip(plainWords(c.Describe(nil)+c.WhyUnexcused()), maxValue)
}

// A doubt is a write or a change that nothing has settled.
type doubt struct {
	ID, Title, Reason string
	// Item is the number of the write's item, or 0 for a change.
	Item  int
	Diffs []diff
	Ways  []string
	// Suspects is set on the first of the changes that one audit found.
	Suspects *suspectList
	suspects *suspectList
	// write is the Seq of the write in doubt, or 0 for a change.
	write int
}

// maxDrawn is how many doubts get a table of values rather than a line.
const maxDrawn = 50

// doubts returns the first maxListed of the run's doubts.
func (r *run) doubts() (doubts []doubt) {
	for _, seq := range slices.Sorted(maps.Keys(r.state.Open)) {
		w := r.state.Open[seq]
		reason := plainWords(strings.TrimPrefix(r.explain(w.Item, w.Reason), w.Step+": "))
		doubts = append(doubts, doubt{
			ID: w.ID(), Item: w.Item, write: w.Seq, Reason: clip(reason, maxValue), Ways: r.waysOut(w),
			Title: fmt.Sprintf("Step %s of %s: %s", w.Step, r.nameOf(w.Item), strings.ToLower(verdictLabel(w))),
		})
	}
	var previous *suspects
	for _, u := range r.state.Unexplained[:min(len(r.state.Unexplained), maxListed)] {
		s := r.troubles.byID[u.ID()]
		d := doubt{ID: u.ID(), Title: "An unexplained change", Reason: s.describe(), suspects: r.suspectsOf(s)}
		if s.suspects != previous {
			d.Suspects, d.Ways, previous = d.suspects, waysOutOfChange(u.ID()), s.suspects
		} else {
			d.Title += ", found by the same audit"
		}
		if c, known := s.change(); !known {
			d.Reason = withDetail(u.Reason, d.Reason)
		} else if len(doubts) < maxDrawn {
			d.Diffs = []diff{changeDiff(c, nil)}
		}
		doubts = append(doubts, d)
	}
	return doubts[:min(len(doubts), maxListed)]
}

func (r *run) nameOf(item int) string {
	if item == journal.After {
		return "the closing steps"
	}
	return "item " + r.state.Item(item).Key
}
