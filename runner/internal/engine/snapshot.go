package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store"
)

const snapshotBlob = "snapshot/%d"

func (g *governor) begin(ctx context.Context, first *draft) (err error) {
	h, began := g.log.site, time.Now()
	poll(ctx, began.Add(min(h.Deployment.Settle.Deadline, 2*time.Second)), func() bool {
		err = g.watch.Snapshot(ctx)
		return err == nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was sent, and the authorization is unused", h.Deployment.File(), err)
	}
	first.Audit = &journal.Audit{Took: time.Since(began)}
	first.Audit.Records, _ = g.watch.Size()
	o := first.Opening
	o.Watched, o.Waivers = g.watch.Watched(), g.systems.Waivers()
	for _, warning := range g.systems.Warnings(ctx, g.watch) {
		o.Warnings = append(o.Warnings, h.Scrub(warning))
	}
	chunks, err := g.watch.Encode()
	for i := 0; err == nil && i < len(chunks); i++ {
		first.with.Blobs[fmt.Sprintf(snapshotBlob, i)], err = h.Conceal(chunks[i])
	}
	o.Snapshot = digestOfChunks(chunks)
	return err
}

// load wraps store.ErrNotFound if the run has no snapshot.
func (g *governor) load(ctx context.Context, o *journal.Opening) error {
	var chunks [][]byte
	for {
		chunk, err := g.log.site.Blob(ctx, o.Run, fmt.Sprintf(snapshotBlob, len(chunks)))
		if errors.Is(err, store.ErrNotFound) && len(chunks) > 0 {
			break
		} else if err != nil {
			return err
		}
		chunks = append(chunks, chunk)
	}
	if digestOfChunks(chunks) != o.Snapshot {
		return site.Damaged(o.Run, errors.New("its opening snapshot does not match its digest"))
	}
	return g.watch.Decode(chunks)
}

// close lets go of the snapshot.
func (g *governor) close() {}

func digestOfChunks(chunks [][]byte) string {
	var digests []byte
	for _, chunk := range chunks {
		digests = append(digests, attest.Sum(chunk)...)
	}
	return attest.Sum(digests)
}
