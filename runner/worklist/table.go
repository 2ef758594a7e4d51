package worklist

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

func header(f gate.Field) string {
	if f.Debit != "" && f.Sign == "" {
		return f.Debit + " or " + f.Credit
	}
	return cmp.Or(f.Column, f.Name)
}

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
		return nil, fmt.Errorf("missing column %s among %s; "+
			"add it, or give the file's name for it as the field's `column` in the workflow; "+
			"if the file has no header, give every field's `column` as a number",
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

// byPosition reports whether every column is given as a number.
func byPosition(fields gate.Fields) bool {
	return !slices.ContainsFunc(columnsOf(fields), func(f gate.Field) bool {
		n, err := strconv.Atoi(header(f))
		return !f.Occurrence && (err != nil || n < 1)
	})
}

// wanted returns the names by which the header is found, and those that it must have.
func (r *reader) wanted() (all, required []string) {
	columns := slices.DeleteFunc(columnsOf(r.spec.Fields), func(f gate.Field) bool { return f.Occurrence })
	return headers(columns, !r.format.ByPosition), headers(columns, false)
}

func (r *reader) fromWorkbook(data []byte) ([]record, error) {
	book, err := table.OpenWorkbook(data)
	if err != nil {
		return nil, err
	}
	wanted, required := r.wanted()
	t, err := book.Choose(r.format, wanted, required)
	if err != nil {
		return nil, err
	}
	r.source += ", sheet " + table.Quote(t.Sheet)
	rows, sources, err := r.layOut(t)
	if err != nil {
		return nil, err
	}
	return r.fromRows(rows, sources)
}

func (r *reader) fromDelimited(data []byte) ([]record, error) {
	wanted, _ := r.wanted()
	d, err := table.ReadDelimited(data, r.format, wanted)
	if err != nil {
		return nil, err
	}
	r.warn(d.Warnings...)
	d.Rows = withoutFrame(d)
	rows, sources, err := r.layOut(&d.Table)
	if err != nil {
		return nil, err
	}
	records, err := r.fromRows(rows, sources)
	if err != nil {
		return nil, err
	}
	s := r.newShape(d, rows, sources)
	for i, row := range rows {
		rec := &records[i]
		rec.short = len(row.Cells) < s.named
		if rec.malformed = s.check(row); rec.malformed != nil {
			clear(rec.cells)
		}
	}
	return records, nil
}

// layOut returns the rows that are items, and where each field stands in them.
func (r *reader) layOut(t *table.Table) ([]table.Row, []source, error) {
	names, err := r.namesOf(t)
	if err != nil {
		return nil, nil, err
	}
	sources, err := locateSources(r.spec.Fields, names)
	if err != nil && t.ByPosition {
		return nil, nil, fmt.Errorf("no row has more than %d columns; correct the fields' `column`, or set items.format.delimiter",
			len(names))
	} else if err != nil {
		return nil, nil, fmt.Errorf("row %d: %w", t.Header.Number, err)
	}
	for _, row := range t.Above {
		if r.format.HeaderRow == 0 && r.looksLikeItem(r.recordOf(row, sources), sources) {
			return nil, nil, fmt.Errorf("row %d looks like an item but is above the header in row %d; "+
				"move it below, or set items.format.header_row to %[2]d to leave it out", row.Number, t.Header.Number)
		}
	}
	rows, err := r.itemRows(t.Rows, sources)
	if err != nil {
		return nil, nil, err
	}
	for _, row := range rows {
		if row.Hidden {
			return nil, nil, fmt.Errorf("row %d is hidden or filtered out, so it may or may not be meant; show it, or delete it", row.Number)
		}
		differs := func(s source) bool { return s.value >= 0 && row.Cell(s.value).Text != t.Header.Cell(s.value).Text }
		if len(sources) > 1 && !slices.ContainsFunc(sources, differs) {
			return nil, nil, fmt.Errorf("row %d repeats the header; remove it, or leave it out with items.format.skip_rows", row.Number)
		}
	}
	return rows, sources, nil
}

// namesOf returns the header's names, or the columns' numbers if they go by position.
func (r *reader) namesOf(t *table.Table) (names []string, err error) {
	if r.format.NoHeader && !t.ByPosition {
		return nil, errors.New("items.format.no_header is set; give every field's `column` as a number, counted from 1")
	}
	if !t.ByPosition {
		return t.Names(), nil
	}
	if len(t.Rows) == 0 {
		return nil, errors.New("the file has no rows; export it again")
	}
	if !r.format.NoHeader && r.format.HeaderRow == 0 {
		// A field is found by its own name too, whatever its column.
		named := table.Table{Header: t.Rows[0], Rows: t.Rows[1:], Sheet: t.Sheet}
		if _, err := locateSources(r.spec.Fields, named.Names()); err == nil {
			*t = named
			return t.Names(), nil
		}
		// A header would be refused as an amount or a date. As text it would pass for an item.
		if !slices.ContainsFunc(r.spec.Fields, func(f gate.Field) bool { return isTyped(f.Type) && !f.Optional && !f.Occurrence }) {
			return nil, fmt.Errorf("nothing tells whether row %d is a header; set items.format.header_row to %[1]d, or no_header to true",
				t.Rows[0].Number)
		}
	}
	for _, row := range t.Rows {
		for len(names) < len(row.Cells) {
			names = append(names, strconv.Itoa(len(names)+1))
		}
	}
	return names, nil
}

func (r *reader) fromRows(rows []table.Row, sources []source) ([]record, error) {
	if err := r.size.addItems(len(rows), r.spec.Fields); err != nil {
		return nil, err
	}
	r.warnOfUnreadColumns(rows, sources)
	records := make([]record, len(rows))
	for i, row := range rows {
		records[i] = r.recordOf(row, sources)
	}
	return records, nil
}

func (r *reader) recordOf(row table.Row, sources []source) record {
	rec := record{number: row.Number, unit: "row", cells: make([]table.Cell, len(sources)), whole: row.Cells}
	for i, from := range sources {
		rec.take(i, r.spec.Fields[i], from, func(column int) table.Cell { return unshielded(row.Cell(column)) })
	}
	return rec
}

var shielded = regexp.MustCompile(`^="\d+"$`)

// unshielded reads ="000123", by which exports keep a spreadsheet from taking digits for a number.
func unshielded(cell table.Cell) table.Cell {
	if strings.HasPrefix(cell.Text, "=") && shielded.MatchString(cell.Text) {
		cell.Text = strings.Trim(cell.Text, `="`)
	}
	return cell
}

// looksLikeItem reports whether a record has a key, and amounts and dates where they belong.
func (r *reader) looksLikeItem(rec record, sources []source) bool {
	typed := 0
	for i, f := range r.spec.Fields {
		switch {
		case sources[i].value < 0:
		case trim(rec.cells[i].Text) == "" && slices.Contains(r.spec.Key, f.Name):
			return false
		case r.fits(rec.cells[i], f.Type):
			typed++
		case isTyped(f.Type) && !f.Optional:
			return false
		}
	}
	return typed > 0
}

// isTyped reports whether few texts are valid as the type.
func isTyped(t gate.Type) bool { return t == gate.Decimal || t == gate.Integer || t == gate.Date }

// fits reports whether a cell is a number or a date, as the type wants.
func (r *reader) fits(c table.Cell, t gate.Type) bool {
	if t == gate.Date {
		date, _, _ := table.CutClock(trim(c.Text))
		return table.ReadDate(date, r.format.DateOrder).Valid()
	}
	if !isTyped(t) {
		return false
	}
	number, _ := table.ReadAmount(trim(c.Text))
	return number.Valid()
}
