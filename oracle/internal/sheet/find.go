package sheet

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/oracle"
)

type indexKey struct {
	column int
	kind   oracle.Kind
}

// An index lists rows under every meaning that their cell could have, so it
// stays right when later rows settle the column's notation.
type index struct {
	rows    map[string][]int
	indexed int
}

// Find returns the matching records and the rows that they came from. A row
// that matches or not depending on an undecided notation is an error.
func (s *Sheet) Find(where []oracle.Term) ([]oracle.Record, []table.Row, error) {
	candidates, err := s.candidates(where)
	if err != nil || len(candidates) == 0 {
		return nil, nil, err
	}
	s.observe()
	var records []oracle.Record
	var rows []table.Row
	for _, i := range candidates {
		row := s.table.Rows[i]
		record := s.record(make(oracle.Record, 0, len(s.columns)), row)
		for j := range s.columns {
			record[j].Local = s.reading(j, row.Cell(j))
		}
		if oracle.Matches(record, where) {
			records, rows = append(records, record), append(rows, row)
		} else if cell, ok := s.undecided(record, row, where); ok {
			return nil, nil, fmt.Errorf("row %d, column %s: %s", row.Number, cell.Column, cell.Local.Problem)
		}
	}
	return records, rows, nil
}

// undecided returns a cell in doubt, if the row could match but for such cells.
func (s *Sheet) undecided(record oracle.Record, row table.Row, where []oracle.Term) (doubt oracle.Cell, ok bool) {
	for _, term := range where {
		column := slices.Index(s.surface.Columns, term.Column)
		cell := record[column]
		if term.Holds(cell) {
			continue
		}
		if cell.Local == nil || cell.Local.Problem == "" || !slices.Contains(s.meanings(term.Kind, row.Cell(column)), meaning(term)) {
			return doubt, false
		}
		doubt, ok = cell, true
	}
	return doubt, ok
}

func (s *Sheet) candidates(where []oracle.Term) ([]int, error) {
	if len(where) == 0 {
		all := make([]int, len(s.table.Rows))
		for i := range all {
			all[i] = i
		}
		return all, nil
	}
	var fewest []int
	for i, term := range where {
		column := slices.Index(s.surface.Columns, term.Column)
		if column < 0 {
			return nil, fmt.Errorf("%w: there is no column %q; the columns are %q", oracle.ErrUnknown, term.Column, s.surface.Columns)
		}
		if i == 0 || len(fewest) > 1 {
			if rows := s.index(indexKey{column, term.Kind})[meaning(term)]; i == 0 || len(rows) < len(fewest) {
				fewest = rows
			}
		}
	}
	return fewest, nil
}

func meaning(term oracle.Term) string {
	text, _ := oracle.Canonical(term.Kind, oracle.Cell{Text: term.Text})
	return text
}

func (s *Sheet) index(key indexKey) map[string][]int {
	x := s.indexes[key]
	if x == nil {
		x = &index{rows: make(map[string][]int, len(s.table.Rows))}
		s.indexes[key] = x
	}
	for ; x.indexed < len(s.table.Rows); x.indexed++ {
		for _, m := range s.meanings(key.kind, s.table.Rows[x.indexed].Cell(key.column)) {
			x.rows[m] = append(x.rows[m], x.indexed)
		}
	}
	return x.rows
}

func (s *Sheet) meanings(kind oracle.Kind, c table.Cell) []string {
	if kind == oracle.Text || c.Text == "" {
		return []string{c.Text}
	}
	readings, _ := s.readings(c)
	var all []string
	for _, text := range []string{c.Text, readings[0], readings[1]} {
		if m, ok := oracle.Canonical(kind, oracle.Cell{Text: text}); ok && !slices.Contains(all, m) {
			all = append(all, m)
		}
	}
	return all
}

// readings tries a cell as a number, then as a date.
func (s *Sheet) readings(c table.Cell) (r table.Readings, isDate bool) {
	if c.Kind != table.Written {
		return r, false
	}
	if r, _ = table.ReadAmount(c.Text); r.Valid() {
		return r, false
	}
	return table.ReadDate(c.Text, s.format.DateOrder), true
}

func (c *column) notation(isDate bool) *table.Notation {
	if isDate {
		return &c.dates
	}
	return &c.numbers
}

func (s *Sheet) observe() {
	for _, row := range s.table.Rows[s.observed:] {
		for i := range s.columns {
			cell := row.Cell(i)
			readings, isDate := s.readings(cell)
			c := &s.columns[i]
			c.notation(isDate).Observe(cell.Text, readings)
			if readings.Valid() && !isDate || cell.Currency != "" {
				if err := c.currencies.Check(currencyOf(cell)); err != nil {
					c.mixed = err
				}
			}
		}
	}
	s.observed = len(s.table.Rows)
}

func currencyOf(c table.Cell) string {
	if c.Kind != table.Written {
		return c.Currency
	}
	_, sign := table.ReadAmount(c.Text)
	return sign
}

// reading returns nil for a cell that means what it says.
func (s *Sheet) reading(column int, cell table.Cell) *oracle.Reading {
	c := &s.columns[column]
	if cell.Problem != "" {
		return &oracle.Reading{Problem: cell.Problem}
	}
	if c.mixed != nil && currencyOf(cell) != "" {
		return &oracle.Reading{Problem: c.mixed.Error()}
	}
	readings, isDate := s.readings(cell)
	if !readings.Valid() {
		return nil
	}
	plain, err := c.notation(isDate).Resolve(cell.Text, readings)
	if err != nil && readings[0] == cell.Text && readings[1] == "" {
		// 12.50 has one meaning only, whatever else its column holds.
		return nil
	}
	if err != nil {
		return &oracle.Reading{Problem: err.Error()}
	}
	if plain == cell.Text {
		return nil
	}
	return &oracle.Reading{Plain: plain}
}
