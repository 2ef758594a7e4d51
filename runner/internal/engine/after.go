package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/runner/internal/admission"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/walk"
)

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
				underway = underway && state.Parked() == nil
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
		if claims[i] = admission.AfterClaim(s.run, key); finishedBy[key] != "" {
			claims[i] = admission.AfterClaim(finishedBy[key], key)
		}
	}
	conflict, err := s.site.Store.Conflicts(context.WithoutCancel(ctx), "", claims)
	if err != nil {
		return r, err
	}
	holders, others := map[string]store.Claim{}, admission.NewEarlierRuns(s.site)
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
			covered, err := others.Covers(context.WithoutCancel(ctx), holder.Run, holder.Key)
			if err != nil {
				return r, err
			}
			if r.elsewhere = append(r.elsewhere, key); !covered {
				reason := fmt.Sprintf("run %s has begun these steps for %q; finish that run, then resume this one", holder.Run, key)
				r.blocked = &walk.Stop{Cause: journal.ByHalt, Reason: reason}
			}
		}
	}
	return r, nil
}
