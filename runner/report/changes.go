package report

import (
	"cmp"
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
			ID: w.ID(), Item: w.Item, write: w.Seq, Reason: clip(r.explain(w.Item, w.Reason), maxValue),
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

// A diff is one record before and after, beside what was intended for it.
type diff struct {
	Title    string
	Problems []string
	Rows     []diffRow
	// Intended is set if a write declared the change, and Seen if the record was read afterwards.
	Intended, Seen bool
}

type diffRow struct {
	Column                  string
	Before, Intended, After value
	Changed, Wrong          bool
}

// A value is a cell's text, or else a note on why it has none.
type value struct{ Text, Note string }

func valueIn(r oracle.Record, column string) value {
	switch cell := r.Cell(column); {
	case r == nil:
		return value{Note: "no record"}
	case cell.Null:
		return value{Note: "not set"}
	default:
		return valueOf(cell.Text)
	}
}

func valueOf(text string) value {
	if text == "" {
		return value{Note: "empty"}
	}
	return value{Text: clip(text, maxValue)}
}

// changeDiff lays out a change. Effect is nil if no write declared it.
func changeDiff(c journal.Change, effect *oracle.Effect) diff {
	if c.Schema != nil {
		return schemaDiff(c)
	}
	d := diff{Seen: true, Intended: effect != nil, Title: opWords(c.Op()) + " in " + c.Surface}
	columns := slices.Clone(c.Key)
	var terms []oracle.Term
	if effect != nil {
		d.Title, terms = opWords(effect.Op)+" in "+effect.Surface, effect.Afterwards()
		for _, t := range slices.Concat(effect.Where, effect.Has) {
			columns = append(columns, t.Column)
		}
	}
	changed := oracle.Differences(c.Before, c.After, nil)
	for _, cell := range c.After {
		// Two masked values look alike, so any of them may be the one that changed.
		if effect == nil && cell.Text == journal.Masked {
			columns = append(columns, cell.Column)
		}
	}
	for _, column := range slices.Concat(columns, changed) {
		if slices.ContainsFunc(d.Rows, func(row diffRow) bool { return row.Column == column }) {
			continue
		}
		row := diffRow{Column: column, Before: valueIn(c.Before, column), After: valueIn(c.After, column), Changed: slices.Contains(changed, column)}
		switch i := slices.IndexFunc(terms, func(t oracle.Term) bool { return t.Column == column }); {
		case effect == nil:
			row.Wrong = row.Changed
		case effect.Op == oracle.Delete:
			row.Intended, row.Wrong = value{Note: "no record"}, c.After != nil
		case i >= 0:
			row.Intended = valueOf(terms[i].Text)
			row.Wrong = terms[i].Text != journal.Masked && row.After.Text != journal.Masked && !terms[i].Holds(c.After.Cell(column))
		case slices.Contains(effect.Any, column):
			row.Intended = value{Note: "any value"}
		default:
			row.Intended = value{Note: "not specified"}
		}
		d.Rows = append(d.Rows, row)
	}
	return d
}

func schemaDiff(c journal.Change) diff {
	definition := func(s *oracle.Surface) value {
		if s == nil {
			return value{Note: "did not exist"}
		}
		return valueOf(cmp.Or(s.Schema, strings.Join(s.Columns, ", ")))
	}
	row := diffRow{Column: "definition", Before: definition(c.Schema.Before), After: definition(c.Schema.After), Changed: true, Wrong: true}
	return diff{Title: "Structure of " + c.Surface, Seen: true, Rows: []diffRow{row}}
}

func opWords(op oracle.Op) string {
	switch op {
	case oracle.Insert:
		return "New record"
	case oracle.Delete:
		return "Removed record"
	}
	return "Changed record"
}

// effectDiffs lays out a write's effects: as observed, or else only as planned.
func effectDiffs(planned []journal.Planned, observed []journal.Observed) (diffs []diff) {
	baseline := func(e oracle.Effect, i int) oracle.Record {
		if i < len(planned) && planned[i].Surface == e.Surface && len(planned[i].Before) == 1 {
			return planned[i].Before[0]
		}
		return nil
	}
	if len(observed) == 0 {
		for i, p := range planned {
			before := baseline(p.Effect, i)
			d := changeDiff(journal.Change{Before: before, After: before}, &p.Effect)
			d.Seen = false
			diffs = append(diffs, d)
		}
	}
	for i, o := range observed {
		seen := o.Changes[:min(len(o.Changes), maxDrawn)]
		if len(seen) == 0 {
			unchanged := o.Record
			if unchanged == nil {
				unchanged = baseline(o.Effect, i)
			}
			seen = []journal.Change{{Before: unchanged, After: unchanged}}
		}
		for n, c := range seen {
			d := changeDiff(c, &o.Effect)
			if len(o.Changes) > 1 {
				d.Title += fmt.Sprintf(" (%d of %s found)", n+1, figure(len(o.Changes)))
			}
			if n == 0 {
				d.Problems = o.Problems
			}
			for j := range d.Rows {
				// The runner's comparison decides; the page only points at where.
				d.Rows[j].Wrong = d.Rows[j].Wrong && len(o.Problems) > 0
			}
			diffs = append(diffs, d)
		}
	}
	return diffs
}
