package worklist

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

// A shape judges the rows of delimited text, in which a delimiter too many or too
// few moves values into other columns. A row of an odd width is read if no cell
// that the workflow uses is in doubt.
type shape struct {
	*reader
	file *table.Delimited
	// used holds the type of each column that is read.
	used                   map[int]gate.Type
	lastUsed, lastRequired int
	// named counts the columns up to the last that has a name, and width all of the header's.
	named, width int
	// ragged says that some row is short, so that even a row of full width may have a delimiter too many.
	ragged bool
	// even says that all rows have one width, and evenlySplit that each could hold a number cut in two.
	even, evenlySplit bool
}

func (r *reader) newShape(d *table.Delimited, rows []table.Row, sources []source) *shape {
	s := &shape{reader: r, file: d, used: map[int]gate.Type{}, width: len(d.Header.Cells), even: true, evenlySplit: true}
	use := func(position int, t gate.Type, required bool) {
		if position >= 0 {
			s.used[position], s.lastUsed = t, max(s.lastUsed, position)
		}
		if required {
			s.lastRequired = max(s.lastRequired, position)
		}
	}
	for i, f := range r.spec.Fields {
		use(sources[i].value, f.Type, !f.Optional && sources[i].credit < 0)
		use(sources[i].credit, f.Type, false)
		use(sources[i].sign, gate.Text, !f.Optional)
	}
	for i, name := range d.Names() {
		if name != "" {
			s.named = i + 1
		}
	}
	if d.ByPosition {
		s.width = narrowest(rows, s.lastUsed+1)
		s.named = s.width
	}
	for _, row := range rows {
		s.ragged = s.ragged || len(row.Cells) < s.named && len(row.Cells) > s.lastRequired
		s.even = s.even && len(row.Cells) == len(rows[0].Cells)
		s.evenlySplit = s.evenlySplit && s.splitsNumber(row)
	}
	return s
}

// narrowest stands in for a header's width: it is that of the narrowest row with at least so many cells.
func narrowest(rows []table.Row, least int) int {
	width := 0
	for _, row := range rows {
		if n := len(row.Cells); n >= least && !row.LooseQuotes && (width == 0 || n < width) {
			width = n
		}
	}
	return max(width, least)
}

// check returns why a row's cells cannot be trusted, or nil.
func (s *shape) check(row table.Row) error {
	for i, c := range row.Cells {
		if c.Problem != "" {
			return fmt.Errorf("in column %d, %s", i+1, c.Problem)
		}
	}
	n := len(row.Cells)
	switch {
	case row.LooseQuotes && n != s.width && (n < s.named || !s.even):
		return fmt.Errorf(`it has quotes inside a value, and %d columns in place of %d; write each such quote as ""`, n, s.width)
	case n < s.named && !s.merelyShort(row), n < s.width && isFramed(s.file):
		return fmt.Errorf("it has %d of the %d columns, so it may be cut off; complete the row that starts with %s, or if it is no item, %s",
			n, s.named, table.Quote(row.Cells[0].Text), howToSkip)
	case s.slipped(row):
		return fmt.Errorf("it has %d columns where %d are expected, or a number that is cut in two; "+
			"put quotes around any value that contains %q, or set items.format.delimiter", n, s.named, s.file.Delimiter())
	}
	return nil
}

// merelyShort reports whether a row lacks nothing but empty cells at its end.
// Without an amount or date in its place, it could as well be a note.
func (s *shape) merelyShort(row table.Row) bool {
	n := len(row.Cells)
	return n > s.lastRequired && s.anchor(row) >= 0 && (!s.file.Unended(row) || n-1 > s.lastUsed)
}

func (s *shape) slipped(row table.Row) bool {
	n := len(row.Cells)
	switch {
	case s.file.ByPosition && s.evenlySplit && s.format.Delimiter == "" && s.splitsAmount(row):
		return true
	case n <= s.width:
		return (s.ragged || filledFrom(row, s.named)) && s.splitsNumber(row)
	case isFramed(s.file), !s.file.ByPosition && filledFrom(row, s.width):
		return true
	case s.even:
		// The export ends every row with a delimiter, unless every row has slipped.
		return s.evenlySplit || s.splitsAmount(row)
	}
	anchor := s.anchor(row)
	if anchor < 0 || s.splitsNumber(row) {
		return true
	}
	// Had the row slipped, the anchor's own value would stand further right.
	for i := anchor + 1; i <= anchor+n-s.width; i++ {
		if s.fits(row.Cell(i), s.used[anchor]) {
			return true
		}
	}
	return anchor < s.lastUsed && filledFrom(row, anchor+2)
}

func filledFrom(row table.Row, column int) bool {
	return column < len(row.Cells) && slices.ContainsFunc(row.Cells[column:], func(c table.Cell) bool { return !isBlank(c) })
}

// anchor returns the last column in which a number or date stands where one is declared, or -1.
// It shows that the cells up to it are in their places.
func (s *shape) anchor(row table.Row) int {
	for i, c := range slices.Backward(row.Cells) {
		if s.fits(c, s.used[i]) {
			return i
		}
	}
	return -1
}

// splitsNumber reports whether two cells could be the halves of an unquoted 1,200.00 or 27,80.
func (s *shape) splitsNumber(row table.Row) bool {
	if len(row.Cells) <= s.lastRequired+1 {
		return false
	}
	for i := range min(s.lastUsed+1, len(row.Cells)-1) {
		if s.used[i] != gate.Text && s.used[i] != gate.Date && s.joins(row, i) {
			return true
		}
	}
	return false
}

// splitsAmount is splitsNumber for a declared amount whose second half no other number or date would claim.
func (s *shape) splitsAmount(row table.Row) bool {
	for i, t := range s.used {
		if t == gate.Decimal && !isTyped(s.used[i+1]) && s.joins(row, i) {
			return true
		}
	}
	return false
}

func (s *shape) joins(row table.Row, left int) bool {
	a, b := row.Cell(left).Text, row.Cell(left+1).Text
	if s.file.Delimiter() != "," || a == "" || b == "" || !hasDigit(a[len(a)-1:]) {
		return false
	}
	whole, _ := table.ReadNumber(a + "," + b)
	return whole.Valid()
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }
