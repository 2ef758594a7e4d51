package watch

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
)

// A row is a record encoded. It starts with one of these bytes. Then each cell
// has its column's number, its length plus one (or zero for null) and its text.
const (
	// A wholeRow is what a stored snapshot holds.
	wholeRow = 1
	// In an abridgedRow each column's number is doubled, plus one if the cell is abridged.
	abridgedRow = 2
)

// number returns a column's place in the table's dictionary, adding it if it is new.
func (t *table) number(column string, guess int) int {
	if guess < len(t.columns) && t.columns[guess] == column {
		return guess
	}
	n, ok := t.numbers[column]
	if !ok {
		n = len(t.columns)
		t.numbers[column], t.columns, t.ignored = n, append(t.columns, column), append(t.ignored, t.ignores(column))
	}
	return n
}

func (t *table) isIgnored(column string) bool { return t.ignored[t.number(column, 0)] }

// encode appends a record as a row of the given form.
func (t *table) encode(out []byte, r oracle.Record, form byte) []byte {
	out = append(out, form)
	for i := range r {
		cell := &r[i]
		n := t.number(cell.Column, i)
		if t.ignored[n] && !t.keepIgnored {
			continue
		}
		text := cell.Text
		if form == abridgedRow {
			n *= 2
			// Most cells are short and plain, and this loop is most of an audit's own work.
			if len(text) > largestWhole || cell.Local != nil {
				if short := t.shelf.abridge(*cell); isAbridged(short) {
					text, n = short.Text, n+1
				}
			}
		}
		out = binary.AppendUvarint(out, uint64(n))
		if cell.Null {
			out = append(out, 0)
		} else {
			out = append(binary.AppendUvarint(out, uint64(len(text)+1)), text...)
		}
	}
	return out
}

// decode appends a row's cells to r. It returns nil if the bytes are not a row.
func (t *table) decode(r oracle.Record, row []byte) oracle.Record {
	if len(row) == 0 {
		return nil
	}
	r = slices.Grow(r, min(len(t.columns), len(row))+1)
	text := string(row)
	for at := 1; at < len(row); {
		n, nBytes := binary.Uvarint(row[at:])
		length, lengthBytes := binary.Uvarint(row[at+max(0, nBytes):])
		at += nBytes + lengthBytes
		size, abridged := max(1, length)-1, false
		if row[0] == abridgedRow {
			n, abridged = n/2, n%2 == 1
		}
		if nBytes <= 0 || lengthBytes <= 0 || n >= uint64(len(t.columns)) || size > uint64(len(row)-at) {
			return nil
		}
		cell := oracle.Cell{Column: t.columns[n], Text: text[at : at+int(size)], Null: length == 0}
		if abridged {
			cell = abridgedCell(cell.Column, cell.Text)
		}
		r, at = append(r, cell), at+int(size)
	}
	return r
}

// key is equal for the records that a surface knows by one name.
func (t *table) key(r oracle.Record) string {
	if len(t.surface.Key) == 0 {
		return content(r, t.isIgnored)
	}
	return keyOf(t.surface.Key, r)
}

func keyOf(key []string, r oracle.Record) string {
	if len(key) == 1 {
		return Abridge(r.Cell(key[0])).Text
	}
	parts := make([]string, len(key))
	for i, column := range key {
		parts[i] = Abridge(r.Cell(column)).Text
	}
	return strings.Join(parts, "\x00")
}

// content is equal for two records, abridged or not, exactly when oracle.Same holds of them whole.
func content(r oracle.Record, ignored func(string) bool) string {
	cells := slices.DeleteFunc(slices.Clone(r), func(c oracle.Cell) bool { return c.Null || ignored(c.Column) })
	slices.SortStableFunc(cells, func(a, b oracle.Cell) int { return strings.Compare(a.Column, b.Column) })
	data := make([]byte, 0, 256)
	for _, c := range cells {
		form := byte(wholeRow)
		if c = Abridge(c); isAbridged(c) {
			form = abridgedRow
		}
		data = append(binary.AppendUvarint(data, uint64(len(c.Column))), c.Column...)
		data = append(binary.AppendUvarint(append(data, form), uint64(len(c.Text))), c.Text...)
	}
	sum := sha256.Sum256(data)
	return string(sum[:])
}
