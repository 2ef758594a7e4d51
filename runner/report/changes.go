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

// changes are what a run's audits found that its writes do not account for.
type changes struct {
	// unexplained holds the records that first found some, by Seq.
	unexplained map[int]record
	foreign     []sighting
}

// A sighting is one change on one line.
type sighting struct{ ID, What, When string }

func (c *changes) take(rec record) {
	if rec.Audit == nil {
		return
	}
	if rec.Audit.Unexplained > 0 {
		if c.unexplained == nil {
			c.unexplained = map[int]record{}
		}
		c.unexplained[rec.Seq] = rec
	}
	for i := 0; i < rec.Audit.Foreign && len(c.foreign) < maxListed; i++ {
		c.foreign = append(c.foreign, sighting{What: describeChange(rec.values.Foreign, i), When: utc(rec.Time)})
	}
}

func describeChange(list []journal.Change, i int) string {
	if i >= len(list) {
		return "its values are encrypted, or were not recorded"
	}
	c := list[i]
	if c.Schema == nil && c.Op() == oracle.Update && oracle.Same(c.Before, c.After, nil) {
		return clip(c.Describe(nil), maxValue) + "a masked value changed"
	}
	return clip(c.Describe(nil), maxValue)
}

// A doubt is a write or a change that nothing has settled.
type doubt struct {
	ID, Title, Reason string
	// Item is the number of the item that was being worked on, or 0.
	Item  int
	Diffs []diff
	// write is the Seq of the write in doubt, or 0 for a change.
	write int
}

// maxDrawn is how many doubts get a table of values rather than a line.
const maxDrawn = 50

// doubts returns the first maxListed of the run's doubts.
func (r *run) doubts() (doubts []doubt) {
	for _, seq := range slices.Sorted(maps.Keys(r.state.Open)) {
		w := r.state.Open[seq]
		doubts = append(doubts, doubt{
			ID: w.ID(), Item: w.Item, write: w.Seq, Reason: clip(strings.TrimPrefix(r.explain(w.Item, w.Reason), w.Step+": "), maxValue),
			Title: fmt.Sprintf("Step %s of %s: %s", w.Step, r.nameOf(w.Item), strings.ToLower(verdictLabel(w))),
		})
	}
	for _, u := range r.state.Unexplained[:min(len(r.state.Unexplained), maxListed)] {
		found := r.changes.unexplained[u.Seq].values.Unexplained
		d := doubt{ID: u.ID(), Item: u.Item, Title: "An unexplained change", Reason: describeChange(found, u.Index)}
		if u.Step != "" && r.state.Item(u.Item) != nil {
			d.Title += fmt.Sprintf(", noticed at step %s of %s", u.Step, r.nameOf(u.Item))
		}
		if u.Index >= len(found) {
			d.Reason = withDetail(u.Reason, d.Reason)
		} else if len(doubts) < maxDrawn {
			d.Diffs = []diff{changeDiff(found[u.Index], nil)}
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

// accepted returns the unexplained changes that a decision let stand, and their number.
func (r *run) accepted() (listed []sighting, total int) {
	open := map[string]bool{}
	for _, u := range r.state.Unexplained {
		open[u.ID()] = true
	}
	for _, seq := range slices.Sorted(maps.Keys(r.changes.unexplained)) {
		rec := r.changes.unexplained[seq]
		for i := range rec.Audit.Unexplained {
			id := journal.Unexplained{Seq: seq, Index: i}.ID()
			if open[id] {
				continue
			}
			if total++; total <= maxListed {
				listed = append(listed, sighting{id, describeChange(rec.values.Unexplained, i), utc(rec.Time)})
			}
		}
	}
	return listed, total
}
