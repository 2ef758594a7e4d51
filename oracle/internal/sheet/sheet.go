// Package sheet presents a table from a file as a surface, with keyed reads.
package sheet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/oracle"
)

// A Sheet indexes a table to which rows may be appended. It is not safe for
// concurrent use.
type Sheet struct {
	surface oracle.Surface
	table   *table.Table
	format  table.Format
	columns []column
	// observed counts the rows that the columns' notations have seen.
	observed int
	indexes  map[indexKey]*index
}

// A column holds what the values so far show of its notation.
type column struct {
	numbers, dates table.Notation
	currencies     table.Currencies
	mixed          error
}

// New names a table's columns. A header that matches a key or one of spellings
// is spelled as that is, and any other in lower_snake_case.
func New(name string, t *table.Table, f table.Format, key, spellings []string) (*Sheet, error) {
	names, err := columnNames(t, slices.Concat(key, spellings))
	if err != nil {
		return nil, err
	}
	for _, k := range key {
		if !slices.Contains(names, k) {
			return nil, fmt.Errorf("%w: key %q is not among the columns %q in row %d; correct the oracle's key", oracle.ErrUnknown, k, names, t.Header.Number)
		}
	}
	// What stands above the header is watched as part of the definition.
	var schema strings.Builder
	for _, row := range append(slices.Clip(t.Above), t.Header) {
		for _, c := range row.Cells {
			schema.WriteString(strconv.Quote(c.Text))
		}
		schema.WriteByte('\n')
	}
	s := &Sheet{
		surface: oracle.Surface{Name: name, Columns: names, Key: key, Schema: schema.String()},
		table:   t, format: f, indexes: map[indexKey]*index{},
	}
	for range names {
		s.columns = append(s.columns, column{numbers: f.Numbers(), dates: f.Dates()})
	}
	return s, nil
}

func columnNames(t *table.Table, spellings []string) ([]string, error) {
	names := t.Names()
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	taken := make(map[string]int, len(names))
	for i, header := range names {
		fold := table.Fold(header)
		at := slices.Index(spellings, header)
		if at < 0 {
			at = slices.IndexFunc(spellings, func(s string) bool { return table.Fold(s) == fold })
		}
		name := strings.Join(strings.FieldsFunc(strings.ToLower(header), unicode.IsSpace), "_")
		if at >= 0 {
			name = spellings[at]
		}
		if taken[name] > 0 && at >= 0 {
			return nil, fmt.Errorf("row %d: columns %d and %d are both called %q; rename one", t.Header.Number, taken[name], i+1, name)
		}
		if name == "" {
			name = unnamed(i)
		}
		for taken[name] > 0 {
			name += "_" + strconv.Itoa(i+1)
		}
		names[i], taken[name] = name, i+1
	}
	return names, nil
}

func unnamed(column int) string { return "column_" + strconv.Itoa(column+1) }

// Surface describes the sheet.
func (s *Sheet) Surface() oracle.Surface {
	surface := s.surface
	surface.Columns, surface.Key = slices.Clone(surface.Columns), slices.Clone(surface.Key)
	return surface
}

// Snapshot returns a function that scans the rows there are now, and may be
// called while the sheet is in use.
func (s *Sheet) Snapshot() func(oracle.Visitor) {
	rows := s.table.Rows
	return func(visit oracle.Visitor) {
		take := visit(s.Surface())
		if take == nil {
			return
		}
		var record oracle.Record
		for _, row := range rows {
			record = s.record(record[:0], row)
			take(record)
		}
	}
}

// record also keeps values to the right of the header, so that they are watched.
func (s *Sheet) record(into oracle.Record, row table.Row) oracle.Record {
	names := s.surface.Columns
	for i, name := range names {
		into = append(into, oracle.Cell{Column: name, Text: row.Cell(i).Text})
	}
	for i := len(names); i < len(row.Cells); i++ {
		if text := row.Cells[i].Text; text != "" {
			into = append(into, oracle.Cell{Column: unnamed(i), Text: text})
		}
	}
	return into
}
