package worklist

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

func header(f gate.Field) string { return cmp.Or(f.Column, f.Name) }

func headers(fields gate.Fields, optionalToo bool) []string {
	var names []string
	for _, f := range fields {
		if optionalToo || !f.Optional {
			names = append(names, header(f))
		}
	}
	return names
}

// locate returns the position of each field among names, or -1 for an optional
// field that is not there. A field with a column is found by its name too, so
// that the output of `countersign items` can be read again.
func locate(fields gate.Fields, names []string) ([]int, error) {
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = table.Fold(name)
	}
	claimed := headers(fields, true)
	search := func(f gate.Field, wanted string) (found []int) {
		fold := table.Fold(wanted)
		for i, name := range names {
			if folded[i] == fold && (name == header(f) || !slices.Contains(claimed, name)) {
				found = append(found, i)
			}
		}
		return found
	}
	positions := make([]int, len(fields))
	var missing []string
	for i, f := range fields {
		found := search(f, header(f))
		if found == nil && !slices.ContainsFunc(claimed, func(c string) bool { return table.Fold(c) == table.Fold(f.Name) }) {
			found = search(f, f.Name)
		}
		switch {
		case len(found) > 1:
			return nil, fmt.Errorf("columns %d and %d are both called %s; rename or remove one", found[0]+1, found[1]+1, table.Quote(header(f)))
		case len(found) == 1:
			positions[i] = found[0]
		case f.Optional:
			positions[i] = -1
		default:
			missing = append(missing, table.Quote(header(f)))
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("missing column %s among %s; add it, or give the file's name for it as the field's `column` in the workflow",
			strings.Join(missing, " and "), list(names))
	}
	return positions, nil
}

func list(names []string) string {
	const most = 20
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = table.Quote(names[i])
	}
	if len(names) > most {
		quoted = append(quoted, "…")
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func (r *reader) fromWorkbook(data []byte) ([]record, error) {
	book, err := table.OpenWorkbook(data)
	if err != nil {
		return nil, err
	}
	t, err := book.Choose(r.format, headers(r.spec.Fields, true), headers(r.spec.Fields, false))
	if err != nil {
		return nil, err
	}
	r.source += ", sheet " + table.Quote(t.Sheet)
	return r.fromTable(t)
}

func (r *reader) fromTable(t *table.Table) ([]record, error) {
	fields := r.spec.Fields
	positions, err := locate(fields, t.Names())
	if err != nil {
		return nil, fmt.Errorf("row %d: %w", t.Header.Number, err)
	}
	for _, row := range t.Above {
		if r.format.HeaderRow == 0 && r.looksLikeItem(row, positions) {
			return nil, fmt.Errorf("row %d looks like an item but is above the header in row %d; move it below, or set items.format.header_row to %[2]d to leave it out",
				row.Number, t.Header.Number)
		}
	}
	if err := r.size.addItems(len(t.Rows), fields); err != nil {
		return nil, err
	}
	records := make([]record, len(t.Rows))
	cells := make([]table.Cell, len(t.Rows)*len(fields))
	for i, row := range t.Rows {
		if row.Hidden {
			return nil, fmt.Errorf("row %d is hidden or filtered out, so it may or may not be meant; show it, or delete it", row.Number)
		}
		rec := record{number: row.Number, unit: "row", cells: cells[i*len(fields):][:len(fields)]}
		repeats := len(fields) > 1
		for j, position := range positions {
			if position >= 0 {
				rec.cells[j] = unshielded(row.Cell(position))
				repeats = repeats && rec.cells[j].Text == t.Header.Cells[position].Text
			}
		}
		if repeats {
			return nil, fmt.Errorf("row %d repeats the header; remove it", row.Number)
		}
		records[i] = rec
	}
	return records, nil
}

var shielded = regexp.MustCompile(`^="\d+"$`)

// unshielded reads ="000123", by which exports keep a spreadsheet from taking digits for a number.
func unshielded(cell table.Cell) table.Cell {
	if strings.HasPrefix(cell.Text, "=") && shielded.MatchString(cell.Text) {
		cell.Text = strings.Trim(cell.Text, `="`)
	}
	return cell
}

// looksLikeItem spots a row that sorting has moved above the header.
func (r *reader) looksLikeItem(row table.Row, positions []int) bool {
	typed := 0
	for i, f := range r.spec.Fields {
		if positions[i] < 0 {
			continue
		}
		switch text := trim(row.Cell(positions[i]).Text); {
		case text == "" && slices.Contains(r.spec.Key, f.Name):
			return false
		case f.Type == gate.Decimal || f.Type == gate.Integer || f.Type == gate.Date:
			number, _ := table.ReadNumber(text)
			if f.Type != gate.Date && number.Valid() || f.Type == gate.Date && table.ReadDate(text, r.format.DateOrder).Valid() {
				typed++
			} else if !f.Optional {
				return false
			}
		}
	}
	return typed > 0
}
