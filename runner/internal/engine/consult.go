package engine

import (
	"context"
	"time"

	"github.com/countersign/countersign/runner/internal/audit"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/peers"
)

// Another run's write gets at least this long for its verdict, before a whole audit does without.
const leastPatience = 2 * time.Second

// consultJournals reads the run's own journal and then other runs', as far as that
// takes to explain a sighting, and reports whether they do. A store that fails here
// leaves a change unexplained, or also fails the entry that follows.
func (g *governor) consultJournals(ctx context.Context, sight *audit.Sighting, how depth, own audit.OwnWrite) (explained bool) {
	var f *audit.Finding
	sorted := func() bool {
		g.log.Inspect(func(state *journal.State) { f = g.ledger.Sort(state, *sight, own) })
		return len(f.Unexplained) == 0
	}
	if len(sight.Changes) == 0 {
		return true
	}
	g.hearPeers(ctx, (*peers.Reader).Active)
	// A rule may cover a run that is not yet known, whose journal is the better evidence.
	if sorted(); len(f.Foreign) > 0 {
		g.hearPeers(ctx, (*peers.Reader).Occasional)
	}
	if len(f.Unexplained) > 0 && (g.log.CatchUp(ctx) != nil || !sorted()) {
		g.hearPeers(ctx, (*peers.Reader).All)
		sorted()
	}
	if how != whole {
		return len(f.Unexplained) == 0
	}
	// The other run does not wait in turn, as this one has no write in flight.
	poll(ctx, time.Now().Add(max(g.systems.Deployment.Settle.Deadline, leastPatience)), func() bool {
		if f.Awaited > 0 {
			g.hearPeers(ctx, (*peers.Reader).Active)
			sorted()
		}
		return f.Awaited == 0
	})
	sight.Final = true
	return f.Awaited == 0 && len(f.Unexplained) == 0 || sorted()
}

func (g *governor) hearPeers(ctx context.Context, read func(*peers.Reader, context.Context) ([]audit.PeerWrite, error)) {
	g.peersMu.Lock()
	defer g.peersMu.Unlock()
	if g.peers == nil {
		g.log.Inspect(func(state *journal.State) { g.peers = peers.NewReader(g.log.site, state) })
	}
	if news, _ := read(g.peers, ctx); news != nil {
		g.log.Inspect(func(*journal.State) { g.ledger.Learn(news) })
	}
}
