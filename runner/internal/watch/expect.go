package watch

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sort"

	"github.com/countersign/countersign/oracle"
)

// A tally counts a table's rows by their values in some columns, so that a read
// can be checked for rows that it should have found.
type tally struct {
	seed  maphash.Seed
	shape []oracle.Term
	// The hashes of the rows that were there at first lie on the shelf in batches, each sorted by itself.
	shelf   *shelf
	batches [][]block
	// since counts the rows that came and went afterwards.
	since map[uint64]int32
	// unread counts the rows with a value that is not plainly of its term's kind,
	// such as 1.234,56, which only the oracle knows how to read.
	unread int
}

// A block is blockHashes hashes on the shelf, of which first is the least. A batch's last block may have fewer.
type block struct {
	first uint64
	at    int64
}

const (
	blockHashes = 120
	batchHashes = 1 << 19
)

func (c *tally) count(r oracle.Record, n int32) {
	hash, ok := hashRecord(c.seed, "", c.shape, r)
	if !ok {
		c.unread += int(n)
	} else if c.since[hash] += n; c.since[hash] == 0 {
		delete(c.since, hash)
	}
}

func (c *tally) rows(hash uint64) int {
	n := int(c.since[hash])
	for _, batch := range c.batches {
		n += c.rank(batch, func(other uint64) bool { return other > hash })
		n -= c.rank(batch, func(other uint64) bool { return other >= hash })
	}
	return n
}

// rank counts a batch's hashes before the first that is past some bound.
func (c *tally) rank(batch []block, past func(hash uint64) bool) int {
	b := sort.Search(len(batch), func(i int) bool { return past(batch[i].first) }) - 1
	if b < 0 {
		return 0
	}
	hashes := c.shelf.Get(batch[b].at)
	return b*blockHashes + sort.Search(len(hashes)/8, func(i int) bool { return past(binary.LittleEndian.Uint64(hashes[8*i:])) })
}

func (c *tally) addBatch(hashes []uint64) {
	slices.Sort(hashes)
	var batch []block
	var entry []byte
	for some := range slices.Chunk(hashes, blockHashes) {
		entry = entry[:0]
		for _, hash := range some {
			entry = binary.LittleEndian.AppendUint64(entry, hash)
		}
		batch = append(batch, block{some[0], c.shelf.Add(entry)})
	}
	c.batches = append(c.batches, batch)
}

func (t *table) tally(where []oracle.Term) *tally {
	shape := shapeOf(where)
	if i := slices.IndexFunc(t.tallies, func(c *tally) bool { return slices.Equal(c.shape, shape) }); i >= 0 {
		return t.tallies[i]
	}
	c := &tally{seed: maphash.MakeSeed(), shape: shape, shelf: t.shelf, since: map[uint64]int32{}}
	hashes := make([]uint64, 0, min(t.live, batchHashes))
	var r oracle.Record
	for i := range t.all() {
		r = t.decode(r[:0], t.row(i))
		if hash, ok := hashRecord(c.seed, "", shape, r); ok {
			hashes = append(hashes, hash)
		} else {
			c.unread++
		}
		if len(hashes) == batchHashes {
			c.addBatch(hashes)
			hashes = hashes[:0]
		}
	}
	c.addBatch(hashes)
	t.tallies = append(t.tallies, c)
	return c
}

// expects counts the rows that match where, whose columns must all be watched.
func (t *table) expects(where []oracle.Term) (n int) {
	if key, keyed := t.keyIn(where); keyed {
		t.under(key, func(_ int32, r oracle.Record) {
			if matches(r, where) {
				n++
			}
		})
		return n
	}
	c := t.tally(where)
	hash, _ := hashTerms(c.seed, "", where)
	return c.rows(hash)
}

// keyIn returns the key that where spells out as text, if it does.
func (t *table) keyIn(where []oracle.Term) (string, bool) {
	for _, column := range t.surface.Key {
		if !slices.ContainsFunc(where, func(term oracle.Term) bool { return term.Column == column && term.Kind == oracle.Text }) {
			return "", false
		}
	}
	if len(t.surface.Key) == 0 {
		return "", false
	}
	return t.key(keyRecord(where)), true
}

// Checkable returns the terms of where by which the watch can tell which records
// a read should find. Reading by them and filtering afterwards hides no record
// that has vanished. It reports false if where names only ignored columns.
func (w *Watch) Checkable(surface string, where []oracle.Term) ([]oracle.Term, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tables[surface]
	if t == nil {
		return where, false
	}
	watched := slices.DeleteFunc(slices.Clone(where), func(term oracle.Term) bool { return t.ignores(term.Column) })
	if len(watched) == 0 && len(where) > 0 {
		return where, false
	}
	texts := slices.DeleteFunc(slices.Clone(watched), func(term oracle.Term) bool { return term.Kind != oracle.Text })
	if _, keyed := t.keyIn(watched); len(texts) < len(watched) && (keyed || t.tally(watched).unread > 0) {
		return texts, true
	}
	return watched, true
}

// Lacks reports whether a read by checkable terms found fewer records than the journal explains.
func (w *Watch) Lacks(surface string, where []oracle.Term, found int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tables[surface]
	return t != nil && (found < t.expects(where) || w.shelf.Err() != nil)
}
