package watch

import (
	"bytes"

	"github.com/countersign/countersign/oracle"
)

// Past this many rows with one key, a matcher sorts them by content rather than search them each time.
const crowded = 32

// A matcher gives each record of one read a row of its own that equals it.
type matcher struct {
	table *table
	// Only the slots below limit were there when the read began.
	limit int32
	// taken has a bit for each slot that is given away. A page gets its bits when it first needs one.
	taken [][]uint64
	// next follows the last slot taken. Most systems list their records in the same order each time.
	next int32
	// like holds by content the slots of the crowded hashes, which sorted names.
	like   map[string][]int32
	sorted map[uint32]bool
	// restamped, if set, keeps ignored stamps current, so that foreign sees whether a later
	// change moved them. It is told of each record whose stamps move.
	restamped func(before, after oracle.Record)
	row       []byte
}

func (t *table) matcher() *matcher {
	return &matcher{table: t, limit: t.count, taken: make([][]uint64, len(t.pages))}
}

// free reports whether a slot holds a row that no record has matched.
func (m *matcher) free(i int32) bool {
	if i >= m.limit || m.table.slot(i).at == removed {
		return false
	}
	bits := m.taken[i/pageSlots]
	return bits == nil || bits[i%pageSlots/64]&(1<<(i%64)) == 0
}

// take reports whether the record has a row.
func (m *matcher) take(r oracle.Record) bool {
	t := m.table
	m.row = t.encode(m.row[:0], r, abridgedRow)
	i := m.next
	if !m.free(i) || !bytes.Equal(t.row(i), m.row) {
		if i = m.search(r); i == none {
			return false
		}
		if m.restamped != nil && !bytes.Equal(t.row(i), m.row) {
			before := t.record(i)
			t.slot(i).at = t.shelf.Add(m.row)
			m.restamped(before, t.record(i))
		}
	}
	page := i / pageSlots
	if m.taken[page] == nil {
		m.taken[page] = make([]uint64, len(t.pages[page])/64+1)
	}
	m.taken[page][i%pageSlots/64] |= 1 << (i % 64)
	m.next = i + 1
	return true
}

func (m *matcher) search(r oracle.Record) int32 {
	t := m.table
	hash := t.hash(t.key(r))
	if m.sorted[hash] {
		return m.searchCrowd(r)
	}
	passed := 0
	for i := range t.chain(hash) {
		if m.free(i) && (bytes.Equal(t.row(i), m.row) || content(t.record(i), t.isIgnored) == content(r, t.isIgnored)) {
			return i
		}
		if passed++; passed == crowded {
			m.sortCrowd(hash)
			return m.searchCrowd(r)
		}
	}
	return none
}

func (m *matcher) sortCrowd(hash uint32) {
	if m.sorted == nil {
		m.sorted, m.like = map[uint32]bool{}, map[string][]int32{}
	}
	m.sorted[hash] = true
	for i := range m.table.chain(hash) {
		if m.free(i) {
			sum := content(m.table.record(i), m.table.isIgnored)
			m.like[sum] = append(m.like[sum], i)
		}
	}
}

// searchCrowd takes the oldest first, which the following records are likely to follow.
func (m *matcher) searchCrowd(r oracle.Record) int32 {
	sum := content(r, m.table.isIgnored)
	for like := m.like[sum]; len(like) > 0; {
		i := like[len(like)-1]
		like = like[:len(like)-1]
		m.like[sum] = like
		if m.free(i) {
			return i
		}
	}
	return none
}
