package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/snapshot"
)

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
	o.Watched, o.Waivers, o.Snapshotted = g.watch.Watched(), g.systems.Waivers(), began.UTC()
	for _, warning := range g.systems.Warnings(ctx, g.watch) {
		o.Warnings = append(o.Warnings, h.Scrub(warning))
	}
	if g.packed, err = snapshot.Pack(g.watch, g.keys()); err != nil {
		return fmt.Errorf("%w; nothing was sent, and the authorization is unused", err)
	}
	first.with.Snapshot, o.Snapshot = g.packed.Chunks, g.packed.Digest
	return nil
}

// load wraps store.ErrNotFound if the run has no snapshot.
func (g *governor) load(ctx context.Context, o *journal.Opening) error {
	err := snapshot.Load(ctx, g.log.site.Store, o.Run, o.Snapshot, g.keys(), g.watch)
	if errors.Is(err, snapshot.ErrDamaged) {
		return site.Damaged(o.Run, err)
	}
	return err
}

func (g *governor) keys() snapshot.Keys {
	return snapshot.Keys{Identities: g.log.site.Identities, Recipients: g.log.site.Recipients()}
}

// close lets go of the snapshot.
func (g *governor) close() {
	g.watch.Close()
	if g.packed != nil {
		g.packed.Close()
	}
}
