package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/snapshot"
	"github.com/countersign/countersign/runner/internal/watch"
)

// readStamps gives an enacted entry the ignored columns as they are now, if the
// amendment brings an oracle its first foreign rule. That rule may compare them.
func (s *Session) readStamps(ctx context.Context, to *gate.Deployment, enacted *draft) error {
	g, governed := s.auditor.(*governor)
	gainsRule := func(o gate.Oracle) bool {
		return o.Foreign != nil && len(o.Ignore) > 0 && s.systems.Deployment.OracleOf(o.Name).Foreign == nil
	}
	if !governed || !slices.ContainsFunc(to.Oracles, gainsRule) {
		return nil
	}
	stamps := watch.New(to, s.systems.Oracles)
	defer stamps.Close()
	err := stamps.SnapshotStamps(ctx)
	if err == nil {
		enacted.with.Blobs, enacted.Stamps, err = snapshot.PackBlobs(stamps, g.keys())
	}
	return err
}

// replayJournal is readJournal that gives the watch the latest stamps, at the entry which has them.
func (s *Session) replayJournal(ctx context.Context, enactments []journal.Enactment) error {
	var latest journal.Enactment
	for _, e := range enactments {
		if e.Stamps != "" {
			latest = e
		}
	}
	g, governed := s.auditor.(*governor)
	if !governed || latest.Stamps == "" {
		return s.readJournal(ctx)
	}
	stamps := watch.New(s.systems.Deployment, s.systems.Oracles)
	defer stamps.Close()
	err := snapshot.LoadBlobs(ctx, s.site.Store, s.run, latest.Stamps, g.keys(), stamps)
	if errors.Is(err, snapshot.ErrDamaged) {
		return site.Damaged(s.run, err)
	} else if err != nil {
		return err
	}
	s.followers = append(s.followers, func(e *journal.Entry, _ *journal.Values) {
		if e.Seq == latest.Seq {
			g.watch.TakeStamps(stamps)
		}
	})
	return s.readJournal(ctx)
}
