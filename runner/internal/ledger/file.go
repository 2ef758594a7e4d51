package ledger

import (
	"bufio"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	fileKind = "countersign-ledger/v1"
	// maxLine is far more than an entry takes, whatever its workflow's name.
	maxLine = 4 << 20
)

// A Header is the first line of a ledger's file. Each line after it is a leaf.
type Header struct {
	Kind       string `json:"kind"`
	Checkpoint string `json:"checkpoint"`
}

// WriteHeader begins the file of the entries that a signed checkpoint covers.
func WriteHeader(w io.Writer, signed string) error {
	return json.NewEncoder(w).Encode(Header{fileKind, signed})
}

// A File is a ledger's file whose entries are those that its checkpoint signs.
type File struct {
	Checkpoint
	tree Builder
}

// Read checks a ledger's file against its own checkpoint, which one of the keys must have signed.
// What visit sees counts only if there is no error.
func Read(r io.Reader, keys []ed25519.PublicKey, visit func(Entry)) (*File, error) {
	return read(r, func(signed string) (Checkpoint, error) { return OpenCheckpoint(signed, keys...) }, visit)
}

// ReadCheckpoint returns the checkpoint of a whole ledger's file, whoever signed it.
func ReadCheckpoint(r io.Reader) (Checkpoint, error) {
	f, err := read(r, ParseCheckpoint, func(Entry) {})
	if err != nil {
		return Checkpoint{}, err
	}
	return f.Checkpoint, nil
}

func read(r io.Reader, open func(signed string) (Checkpoint, error), visit func(Entry)) (f *File, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	var header Header
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &header) != nil || header.Kind != fileKind {
		return nil, fmt.Errorf("it is not a %s file; write one with countersign ledger", fileKind)
	}
	f = &File{}
	if f.Checkpoint, err = open(header.Checkpoint); err != nil {
		return nil, err
	}
	for lines.Scan() {
		var entry Entry
		if json.Unmarshal(lines.Bytes(), &entry) != nil {
			return nil, fmt.Errorf("line %d is cut off, or is not an entry", f.tree.Size()+2)
		}
		f.tree.Add(lines.Bytes())
		visit(entry)
	}
	switch {
	case lines.Err() != nil:
		return nil, lines.Err()
	case f.tree.Size() != f.Size:
		return nil, fmt.Errorf("it has %d entries, and its checkpoint signs %d; some were dropped or added", f.tree.Size(), f.Size)
	case f.tree.At(f.Size) != f.Checkpoint:
		return nil, errors.New("its entries are not those that its checkpoint signs; some were edited or reordered")
	}
	return f, nil
}

// Extends says why, if the ledger does not begin with the entries that an earlier checkpoint pins.
func (f *File) Extends(earlier Checkpoint) error { return f.tree.Extends(earlier) }

// Extends is like [File.Extends], for the leaves that were added.
func (b *Builder) Extends(earlier Checkpoint) error {
	switch now := b.At(b.Size()); {
	case earlier.Size == 0:
		return nil
	case earlier.Origin != now.Origin && now.Size > 0:
		return errors.New("they begin differently, so the ledger is another store's, or the store was replaced")
	case earlier.Size > now.Size:
		return fmt.Errorf("that signs %d entries and the ledger has %d, so the ledger was exported before it, or the store has lost entries",
			earlier.Size, now.Size)
	case b.At(earlier.Size) != earlier:
		return fmt.Errorf("its first %d entries are not those that were signed then, so entries were lost or replaced, "+
			"as when a store is restored from a copy", earlier.Size)
	}
	return nil
}
