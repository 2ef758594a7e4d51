package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// afterClaim is the right to run the after steps for an item that a run has
// finished. Either that run takes it, or a later one that skips the item.
func afterClaim(finishedBy, key string) store.Claim {
	return store.Claim{Scope: "(after) " + finishedBy, Key: key}
}

// A round is what the after steps need before they take on items.
type round struct {
	claims []store.Claim
	// elsewhere holds the items for which another run has done the steps, and own counts the rest.
	elsewhere []string
	own       int
	// blocked is set if another run has begun the steps for an item, and not finished them.
	blocked error
}

// runAfter runs the after steps, for as long as they have items to take.
func (s *Session) runAfter(ctx context.Context) error {
	for {
		var underway, due, mayCover bool
		var keys []string
		s.Inspect(func(state *journal.State) {
			if after := state.AfterSteps; after != nil {
				underway, mayCover, keys = state.RoundUnderway(), state.MayCoverMore(), state.Uncovered()
				due = len(keys) > 0 && !state.AfterWaits() && (after.Unfinished() || state.Late() > 0)
			}
		})
		var next round
		if !underway {
			if !due {
				return nil
			}
			var err error
			if next, err = s.nextRound(ctx, keys); err != nil || !mayCover && next.own > 0 {
				return err
			}
		}
		finished, err := s.runRound(ctx, next)
		if errors.As(err, new(*store.Conflict)) {
			continue // another run took an item just now
		}
		if err != nil || !finished {
			return err
		}
	}
}

func (s *Session) runRound(ctx context.Context, r round) (finished bool, err error) {
	if r.blocked != nil {
		if s.state.AfterSteps.Phase == journal.Complete {
			return false, nil
		}
		return false, s.end(ctx, journal.After, journal.Finished, r.blocked)
	}
	started := draft{Entry: journal.Entry{Item: journal.After, Elsewhere: r.elsewhere}, with: store.Change{Claim: r.claims}}
	if taken, err := s.start(ctx, started); err != nil || !taken {
		return false, err
	}
	err = s.finishItem(ctx, journal.After, nil)
	s.Inspect(func(state *journal.State) { finished = state.AfterSteps.Phase == journal.Complete })
	return finished, err
}

func (s *Session) nextRound(ctx context.Context, keys []string) (r round, err error) {
	finishedBy := map[string]string{}
	for _, done := range s.state.Opening.Done {
		finishedBy[done.Key] = done.Run
	}
	claims := make([]store.Claim, len(keys))
	for i, key := range keys {
		if claims[i] = afterClaim(s.run, key); finishedBy[key] != "" {
			claims[i] = afterClaim(finishedBy[key], key)
		}
	}
	conflict, err := s.host.Store.Conflicts(context.WithoutCancel(ctx), "", claims)
	if err != nil {
		return r, err
	}
	holders, others := map[string]store.Claim{}, newEarlierRuns(s.host)
	for _, c := range conflict.Held {
		holders[itemkey.Appearance(c.Key)] = c
	}
	for i, key := range keys {
		switch holder := holders[itemkey.Appearance(key)]; holder.Run {
		case "":
			r.own, r.claims = r.own+1, append(r.claims, claims[i])
		case s.run:
			r.own++
		default:
			other, err := others.get(context.WithoutCancel(ctx), holder.Run)
			if err != nil {
				return r, err
			}
			if r.elsewhere = append(r.elsewhere, key); !other.covers(holder.Key) {
				reason := fmt.Sprintf("run %s has begun these steps for %q; finish that run, then resume this one", holder.Run, key)
				r.blocked = &stop{cause: journal.ByHalt, reason: reason}
			}
		}
	}
	return r, nil
}

// afterScope returns what the latest round of the after steps sees, and whether it has any item.
func (s *Session) afterScope() (scope gate.Scope, hasItems bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.bundle.Workflow()
	all := gate.Inputs{Params: s.inputs.Params, Items: slices.Concat(s.carried, s.inputs.Items)}
	items := slices.DeleteFunc(slices.Clone(all.Items), func(item gate.Row) bool { return !s.state.InRound(w.Items.KeyOf(item)) })
	return w.NewAfterScope(s.run, all, items, s.state.After.Round), len(items) > 0
}
