package watch

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
)

// A table is what the journal explains of one surface. Rows are kept encoded,
// one string each, so that a million of them fit in memory.
type table struct {
	name    string
	surface oracle.Surface
	ignores func(column string) bool
	// keepIgnored is set where foreign may read a stamp that is itself ignored.
	keepIgnored bool

	columns []string
	ignored []bool
	numbers map[string]int

	// A slot is never reused, so that a scan in progress can mark slots as seen.
	slots []slot
	// first finds a chain of slots, as a faulty system may hold a key twice.
	first   map[string]int32
	live    int
	tallies []*tally
}

type slot struct {
	row  string // empty once removed
	next int32
}

const none = -1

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

// encode appends a marker, then each cell as its column's number, its length
// plus one (or zero for null) and its text.
func (t *table) encode(out []byte, r oracle.Record) []byte {
	out = append(out, 1)
	for i := range r {
		n := t.number(r[i].Column, i)
		if t.ignored[n] && !t.keepIgnored {
			continue
		}
		if out = binary.AppendUvarint(out, uint64(n)); r[i].Null {
			out = append(out, 0)
		} else {
			out = append(binary.AppendUvarint(out, uint64(len(r[i].Text)+1)), r[i].Text...)
		}
	}
	return out
}

func (t *table) decode(row string) oracle.Record {
	r := make(oracle.Record, 0, len(t.columns))
	for row = row[1:]; row != ""; {
		var n, length int
		n, row = cutNumber(row)
		length, row = cutNumber(row)
		size := max(0, length-1)
		r, row = append(r, oracle.Cell{Column: t.columns[n], Text: row[:size], Null: length == 0}), row[size:]
	}
	return r
}

func cutNumber(s string) (int, string) {
	n, size := binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen64)]))
	return int(n), s[size:]
}

func (t *table) key(r oracle.Record) string {
	switch key := t.surface.Key; len(key) {
	case 0:
		return content(r, t.isIgnored)
	case 1:
		return r.Cell(key[0]).Text
	default:
		parts := make([]string, len(key))
		for i, column := range key {
			parts[i] = r.Cell(column).Text
		}
		return strings.Join(parts, "\x00")
	}
}

// content is equal for two records exactly when oracle.Same holds.
func content(r oracle.Record, ignored func(string) bool) string {
	cells := slices.DeleteFunc(slices.Clone(r), func(c oracle.Cell) bool { return c.Null || ignored(c.Column) })
	slices.SortFunc(cells, func(a, b oracle.Cell) int { return strings.Compare(a.Column, b.Column) })
	data := make([]byte, 0, 256)
	for _, c := range cells {
		data = append(binary.AppendUvarint(data, uint64(len(c.Column))), c.Column...)
		data = append(binary.AppendUvarint(data, uint64(len(c.Text))), c.Text...)
	}
	sum := sha256.Sum256(data)
	return string(sum[:])
}

func (t *table) chain(key string) int32 {
	if i, ok := t.first[key]; ok {
		return i
	}
	return none
}

func (t *table) add(key, row string) {
	t.slots = append(t.slots, slot{row, t.chain(key)})
	t.first[key] = int32(len(t.slots) - 1)
	t.live++
	for _, c := range t.tallies {
		c.count(t.decode(row), 1)
	}
}

// find returns a slot that holds the record and is not taken, or none. Row is
// the record encoded, which settles the common case without decoding.
func (t *table) find(r oracle.Record, row []byte, taken func(int32) bool) int32 {
	for i := t.chain(t.key(r)); i != none; i = t.slots[i].next {
		held := t.slots[i].row
		if held != "" && !taken(i) && (held == string(row) || oracle.Same(t.decode(held), r, t.isIgnored)) {
			return i
		}
	}
	return none
}

func (t *table) remove(r oracle.Record) {
	if i := t.find(r, nil, func(int32) bool { return false }); i != none {
		for _, c := range t.tallies {
			c.count(t.decode(t.slots[i].row), -1)
		}
		t.slots[i].row = ""
		t.live--
	}
}

func (t *table) under(key string) (records []oracle.Record) {
	for i := t.chain(key); i != none; i = t.slots[i].next {
		if t.slots[i].row != "" {
			records = append(records, t.decode(t.slots[i].row))
		}
	}
	return records
}

func (t *table) redefine(s oracle.Surface) {
	rekey := !slices.Equal(t.surface.Key, s.Key)
	if t.surface = s; !rekey {
		return
	}
	clear(t.first)
	for i := range t.slots {
		if t.slots[i].row != "" {
			key := t.key(t.decode(t.slots[i].row))
			t.slots[i].next, t.first[key] = t.chain(key), int32(i)
		}
	}
}
