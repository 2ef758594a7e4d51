package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A diff is one record before and after, beside what was intended for it.
type diff struct {
	Title    string
	Problems []string
	Rows     []diffRow
	// Intended is set if a write declared the change.
	Intended bool
}

type diffRow struct {
	Column                  string
	Before, Intended, After value
	Changed, Wrong          bool
}

// A value is a cell's text, or else a note on why it has none.
type value struct{ Text, Note string }

const noRecord = "no record"

func valueIn(r oracle.Record, column string) value {
	switch cell := r.Cell(column); {
	case r == nil:
		return value{Note: noRecord}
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
	d := diff{Intended: effect != nil, Title: opWords(c.Op()) + " in " + c.Surface}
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
			row.Intended, row.Wrong = value{Note: noRecord}, c.After != nil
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
	return diff{Title: "Structure of " + c.Surface, Rows: []diffRow{row}}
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

// plannedDiffs lays out a write's effects before anything is known of them.
// Baselined is unset where the run reads no baseline.
func plannedDiffs(planned []journal.Planned, baselined bool) (diffs []diff) {
	for _, p := range planned {
		before := baseline(p)
		d := changeDiff(journal.Change{Before: before, After: before}, &p.Effect)
		for i := range d.Rows {
			d.Rows[i].After, d.Rows[i].Wrong = value{Note: "not read"}, false
			if !baselined || (before == nil && p.Op != oracle.Insert) {
				d.Rows[i].Before = value{Note: "not read"}
			}
		}
		diffs = append(diffs, d)
	}
	return diffs
}

func baseline(p journal.Planned) oracle.Record {
	if i := slices.IndexFunc(p.Before, func(r oracle.Record) bool { return len(p.Before) == 1 || oracle.Matches(r, p.Where) }); i >= 0 {
		return p.Before[i]
	}
	return nil
}

// observedDiffs lays out what was found of a write's effects. Faults are
// marked only if the effects were due: those of a refused write are not.
func observedDiffs(planned []journal.Planned, observed []journal.Observed, due bool) (diffs []diff) {
	for i, o := range observed {
		seen := o.Changes[:min(len(o.Changes), maxDrawn)]
		if len(seen) == 0 {
			unchanged := o.Record
			if unchanged == nil && len(planned) == len(observed) {
				unchanged = baseline(planned[i])
			}
			seen = []journal.Change{{Before: unchanged, After: unchanged}}
		}
		// The runner's comparison decides; the page only points at where.
		faulty := due && len(o.Problems) > 0
		for n, c := range seen {
			d := changeDiff(c, &o.Effect)
			if len(o.Changes) > 1 {
				d.Title += fmt.Sprintf(" (%d of %s found)", n+1, figure(len(o.Changes)))
			}
			if n == 0 && faulty {
				d.Problems = o.Problems
			}
			for j, row := range d.Rows {
				d.Rows[j].Wrong = faulty && (row.Wrong || (n > 0 && row.Changed))
			}
			diffs = append(diffs, d)
		}
	}
	return diffs
}
