package snapshot

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/watch"
	"github.com/countersign/countersign/runner/internal/watch/spill"
)

const (
	// A chunk has leastBytes, and on average as many again. Each record that
	// changes between two runs costs the store a chunk.
	leastBytes = 16 << 10
	// Like rows might never be cut otherwise.
	mostBytes = 256 << 10
	// For a snapshot's first bytes a compressor costs more to set up than it saves.
	deflateFrom = 64 << 10
)

// A Packed snapshot is ready for the store.
type Packed struct {
	// Chunks go in the run's first store.Change. They can be read until Close.
	Chunks []store.Chunk
	// Digest goes in the run's opening. Load wants it back.
	Digest string

	held spill.Log
}

// Close gives up the chunks' data.
func (p *Packed) Close() { p.held.Close() }

// Pack cuts what a watch holds into chunks. The caller closes the result.
func Pack(w *watch.Watch, keys Keys) (*Packed, error) {
	secret, err := keys.secret()
	if err != nil {
		return nil, err
	}
	p := &packer{Packed: &Packed{}, keys: keys, secret: secret}
	err = w.Encode(p.put)
	if err == nil && (len(p.parts) > 0 || len(p.Chunks) == 0) {
		err = p.cut()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.Digest = attest.Sum(p.digests)
	return p.Packed, nil
}

type packer struct {
	*Packed
	keys   Keys
	secret []byte
	// parts is the chunk being filled, and total the size of all so far.
	parts   []byte
	total   int
	digests []byte

	keyed    []byte
	chunk    bytes.Buffer
	deflater *flate.Writer
}

func (p *packer) put(part []byte) error {
	p.parts = append(binary.AppendUvarint(p.parts, uint64(len(part))), part...)
	if len(p.parts) >= mostBytes || (len(p.parts) >= leastBytes && p.endsChunk(part)) {
		return p.cut()
	}
	return nil
}

// endsChunk picks one part in every leastBytes bytes or so, by its content.
func (p *packer) endsChunk(part []byte) bool {
	if len(part) >= leastBytes {
		return true
	}
	p.keyed = append(append(p.keyed[:0], p.secret...), part...)
	sum := sha256.Sum256(p.keyed)
	return int(binary.LittleEndian.Uint32(sum[:])%leastBytes) < len(part)
}

func (p *packer) cut() error {
	p.total += len(p.parts)
	if err := p.fillChunk(); err != nil {
		return err
	}
	chunk := p.chunk.Bytes()
	p.parts = p.parts[:0]
	p.digests = append(p.digests, attest.Sum(chunk)...)
	held, keys, at := &p.held, p.keys, p.held.Add(chunk)
	p.Chunks = append(p.Chunks, store.Chunk{Name: nameOf(p.secret, chunk), Data: func() ([]byte, error) {
		chunk := slices.Clone(held.Get(at))
		if err := held.Err(); err != nil {
			return nil, err
		}
		return keys.conceal(chunk)
	}})
	return held.Err()
}

func (p *packer) fillChunk() (err error) {
	p.chunk.Reset()
	if p.total < deflateFrom {
		p.chunk.WriteByte(plainChunk)
		p.chunk.Write(p.parts)
		return nil
	}
	if p.deflater == nil {
		if p.deflater, err = flate.NewWriter(nil, flate.BestSpeed); err != nil {
			return err
		}
	}
	p.chunk.WriteByte(deflatedChunk)
	p.deflater.Reset(&p.chunk)
	_, err = p.deflater.Write(p.parts)
	return errors.Join(err, p.deflater.Close())
}
