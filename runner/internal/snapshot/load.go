package snapshot

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/watch"
)

// ErrDamaged is wrapped by Load's error about a snapshot that is not the one the run began with.
var ErrDamaged = errors.New("its opening snapshot does not match its digest")

// Load fills a new watch from a run's snapshot. It returns store.ErrNotFound if
// the snapshot was dropped. After an error the watch is of no use.
func Load(ctx context.Context, s store.Store, run, digest string, keys Keys, w *watch.Watch) error {
	l := &loader{store: s, run: run, keys: keys, blobs: store.SnapshotBlobs}
	if err := l.list(ctx); err != nil {
		return err
	}
	err := l.fill(ctx, w, digest)
	if errors.Is(err, watch.ErrMalformed) {
		// It may have been dropped while it was being read.
		if err := l.list(ctx); err != nil {
			return err
		}
		return ErrDamaged
	}
	return err
}

type loader struct {
	store store.Store
	run   string
	keys  Keys
	// names is nil for a snapshot that is in blobs of its run, whose names start with blobs.
	names []store.ChunkName
	blobs string

	// read counts the chunks so far, and parts is what is left of the last.
	read    int
	parts   []byte
	digests []byte

	inflated bytes.Buffer
	inflater io.Reader
}

// fill wraps watch.ErrMalformed if the snapshot is not the one with the digest.
func (l *loader) fill(ctx context.Context, w *watch.Watch, digest string) error {
	err := w.Decode(func(yield func([]byte, error) bool) {
		for {
			part, err := l.nextPart(ctx)
			if errors.Is(err, errNoMoreChunks) || !yield(part, err) || err != nil {
				return
			}
		}
	})
	if err == nil && attest.Sum(l.digests) != digest {
		return watch.ErrMalformed
	}
	return err
}

// list finds out where the snapshot is.
func (l *loader) list(ctx context.Context) (err error) {
	l.names, err = l.store.Snapshot(ctx, l.run)
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if _, inBlobs := l.store.Blob(ctx, l.run, store.SnapshotBlobs+"0"); !errors.Is(inBlobs, store.ErrNotFound) {
		return inBlobs
	}
	return err
}

var errNoMoreChunks = errors.New("no more chunks")

func (l *loader) nextPart(ctx context.Context) ([]byte, error) {
	for len(l.parts) == 0 {
		chunk, err := l.nextChunk(ctx)
		if err != nil {
			return nil, err
		}
		l.digests = append(l.digests, attest.Sum(chunk)...)
		if l.parts, err = l.unpack(chunk); err != nil {
			return nil, err
		}
	}
	size, n := binary.Uvarint(l.parts)
	if n <= 0 || size > uint64(len(l.parts)-n) {
		return nil, ErrDamaged
	}
	part := l.parts[n:][:size]
	l.parts = l.parts[n:][size:]
	return part, nil
}

func (l *loader) nextChunk(ctx context.Context) (chunk []byte, err error) {
	switch {
	case l.names == nil:
		chunk, err = l.store.Blob(ctx, l.run, l.blobs+strconv.Itoa(l.read))
	case l.read < len(l.names):
		chunk, err = l.store.Chunk(ctx, l.names[l.read])
	default:
		return nil, errNoMoreChunks
	}
	l.read++
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, errNoMoreChunks // the digest tells whether one is missing
	case err != nil || !agefile.Is(chunk):
		return chunk, err
	case len(l.keys.Identities) == 0:
		return nil, errors.New("the run's values are encrypted; use the deployment that it ran under")
	}
	if chunk, err = agefile.Decrypt(chunk, l.keys.Identities); err != nil {
		return nil, fmt.Errorf("the opening snapshot of run %s: %w", l.run, err)
	}
	return chunk, nil
}

func (l *loader) unpack(chunk []byte) ([]byte, error) {
	switch {
	case len(chunk) == 0:
		return nil, ErrDamaged
	case chunk[0] == plainChunk:
		return chunk[1:], nil
	case chunk[0] != deflatedChunk:
		return nil, fmt.Errorf("the opening snapshot of run %s has the unknown format %d; upgrade Countersign", l.run, chunk[0])
	}
	if l.inflater == nil {
		l.inflater = flate.NewReader(nil)
	}
	l.inflated.Reset()
	err := l.inflater.(flate.Resetter).Reset(bytes.NewReader(chunk[1:]), nil)
	if err == nil {
		_, err = l.inflated.ReadFrom(l.inflater)
	}
	if err != nil {
		return nil, ErrDamaged
	}
	return l.inflated.Bytes(), nil
}
