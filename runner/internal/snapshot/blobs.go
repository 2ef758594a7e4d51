package snapshot

import (
	"context"
	"errors"
	"strconv"

	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/watch"
)

// blobsOf starts the names of a later snapshot's blobs. The store drops them with the opening snapshot.
func blobsOf(digest string) string { return store.SnapshotBlobs + digest + "/" }

// PackBlobs is Pack for a snapshot that is taken during a run, and so is stored in the run's blobs.
func PackBlobs(w *watch.Watch, keys Keys) (blobs map[string][]byte, digest string, err error) {
	packed, err := Pack(w, keys)
	if err != nil {
		return nil, "", err
	}
	defer packed.Close()
	blobs = map[string][]byte{}
	for i, chunk := range packed.Chunks {
		if blobs[blobsOf(packed.Digest)+strconv.Itoa(i)], err = chunk.Data(); err != nil {
			return nil, "", err
		}
	}
	return blobs, packed.Digest, nil
}

// LoadBlobs fills a new watch from what PackBlobs gave.
func LoadBlobs(ctx context.Context, s store.Store, run, digest string, keys Keys, w *watch.Watch) error {
	err := (&loader{store: s, run: run, keys: keys, blobs: blobsOf(digest)}).fill(ctx, w, digest)
	if errors.Is(err, watch.ErrMalformed) {
		return ErrDamaged
	}
	return err
}
