package ledger

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// A Row is an entry as a store keeps it.
type Row struct {
	// Number counts from 0, with no gaps.
	Number int64
	Leaf   []byte
	// Hashes are those of the leaf, and then of each larger subtree that it completes.
	Hashes []byte
}

// A Tree is a ledger of some size. Appending and hashing read a few of its rows.
type Tree struct {
	Size int64
	// Hashes returns those of the row with a number.
	Hashes func(number int64) ([]byte, error)
}

// ReadHashes implements tlog.HashReader.
func (t Tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		lastLeaf := (n+1)<<level - 1
		stored, err := t.Hashes(lastLeaf)
		if err != nil {
			return nil, err
		}
		if len(stored) < (level+1)*tlog.HashSize {
			return nil, fmt.Errorf("entry %d of its ledger is missing or damaged", lastLeaf+1)
		}
		copy(hashes[i][:], stored[level*tlog.HashSize:])
	}
	return hashes, nil
}

// Next returns the row that adds a leaf to the tree.
func (t Tree) Next(leaf []byte) (Row, error) {
	row := Row{Number: t.Size, Leaf: leaf}
	hashes, err := tlog.StoredHashes(t.Size, leaf, t)
	for _, hash := range hashes {
		row.Hashes = append(row.Hashes, hash[:]...)
	}
	return row, err
}

// Checkpoint returns the tree's size and root.
func (t Tree) Checkpoint() (c Checkpoint, err error) {
	// The first entry names the ledger. The store's identity cannot, as a restored store is given a new one.
	first, err := tlog.TreeHash(min(1, t.Size), t)
	if err != nil {
		return c, err
	}
	c.Origin, c.Size = fmt.Sprintf("%s%x", originPrefix, first[:8]), t.Size
	c.Root, err = tlog.TreeHash(t.Size, t)
	return c, err
}

// A Builder grows a tree in memory. The zero Builder is empty.
type Builder struct{ hashes [][]byte }

// Add appends a leaf, and returns its row.
func (b *Builder) Add(leaf []byte) Row {
	row, _ := b.tree(b.Size()).Next(leaf) // memory has every row
	b.hashes = append(b.hashes, row.Hashes)
	return row
}

// Size counts the leaves.
func (b *Builder) Size() int64 { return int64(len(b.hashes)) }

// Migrate adds the entry of a line that was stored before the ledger began. It reports false if the line gets none.
func (b *Builder) Migrate(run string, line []byte) (Row, bool) {
	entry := EntryOf(run, line)
	if entry == nil {
		return Row{}, false
	}
	entry.Migrated = true
	return b.Add(entry.Encode()), true
}

// At returns the checkpoint of the first leaves, of which it must have that many.
func (b *Builder) At(size int64) Checkpoint {
	c, _ := b.tree(size).Checkpoint() // memory has every row
	return c
}

func (b *Builder) tree(size int64) Tree {
	return Tree{size, func(number int64) ([]byte, error) { return b.hashes[number], nil }}
}
