package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/watch"
)

func skips(step *gate.Step) bool { return step.IfDone == "skip" || step.IfDone == "share" }

func alreadyDone() error {
	return halt("the write's effects already hold", "someone has done it before; if that is fine, give the step if_done: skip")
}

func doneForAnother(whom string) error {
	return halt("the write's effects already hold, but for other work", "they are also those of %s; name a column in where that tells "+
		"the two apart or, if one record is meant to serve both, give the step if_done: share", whom)
}

// skip passes over a write whose effects hold, if the step allows that.
func (s *Session) skip(ctx context.Context, at place, effects plan, identity []journal.Found, done []journal.Observed) error {
	for {
		claims, rival, err := s.insertClaims(ctx, at, effects)
		if err != nil {
			return err
		}
		_, err = s.record(ctx, func() (*draft, error) {
			if at.step.IfDone == "skip" {
				if whom := s.rivalInRun(at, done); whom != "" {
					return nil, doneForAnother(whom)
				} else if rival != "" {
					return nil, doneForAnother("another item, in run " + rival)
				}
			}
			return &draft{
				Entry:  journal.Entry{Kind: journal.Skipped, Item: at.item, Step: at.path},
				values: journal.Values{Found: identity, Observed: done},
				with:   store.Change{Claim: claims},
			}, s.holds(at.item)
		})
		if !errors.As(err, new(*store.Conflict)) {
			return err
		}
	}
}

// rivalInRun names another of the run's steps to which the effects may be owed.
func (s *Session) rivalInRun(at place, done []journal.Observed) string {
	name := func(item int, path string) string { return fmt.Sprintf("%s of %q", path, s.state.Item(item).Key) }
	for _, o := range done {
		if other, found := s.account.stakes.rival(at.path, o, s.systems.surfaces[o.Surface].Key); found && (other.item != at.item || other.path != at.path) {
			return name(other.item, other.path)
		}
		for seq, w := range s.state.Open {
			meets := func(p journal.Planned) bool {
				return watch.Meets(journal.Change{Surface: o.Surface, After: o.Record}, p.Surface, p.Where)
			}
			if slices.ContainsFunc(s.account.writes[seq].planned, meets) {
				return name(w.Item, w.Step)
			}
		}
	}
	return ""
}

// insertClaims tells runs apart as rivalInRun does steps. A step with if_done:
// skip claims the where of each of its inserts, whether it sends or skips. Each
// where has two places: once a second piece of work has taken one, neither can
// know whose a record is. Rival names a run that holds a place for other work.
func (s *Session) insertClaims(ctx context.Context, at place, effects plan) (claims []store.Claim, rival string, err error) {
	if at.step.IfDone != "skip" || s.rigor == journal.Trusting {
		return nil, "", nil
	}
	var places []store.Claim
	work := s.workAt(at)
	for _, e := range effects {
		first := store.Claim{Scope: "(insert) " + e.Surface, Key: attest.Sum([]byte(oracle.Describe(e.Where)))[:32], Values: work}
		if e.Op == oracle.Insert && !e.late() && !slices.Contains(places, first) {
			places = append(places, first, store.Claim{Scope: first.Scope, Key: first.Key + "+", Values: work})
		}
	}
	conflict, err := s.host.Store.Conflicts(context.WithoutCancel(ctx), "", places)
	if err != nil {
		return nil, "", err
	}
	held := map[[2]string]store.Claim{}
	for _, c := range conflict.Held {
		if held[[2]string{c.Scope, c.Key}] = c; c.Values != work {
			rival = c.Run
		}
	}
	for pair := range slices.Chunk(places, 2) {
		first, taken := held[[2]string{pair[0].Scope, pair[0].Key}]
		if _, full := held[[2]string{pair[1].Scope, pair[1].Key}]; !taken {
			claims = append(claims, pair[0])
		} else if first.Values != work && !full {
			claims = append(claims, pair[1])
		}
	}
	return claims, rival, nil
}

// workAt identifies a visit to a step across runs and revisions: by the item's
// key, the parameters in it, and the turns of the loops around the step.
func (s *Session) workAt(at place) string {
	work := s.run
	if w := s.bundle.Workflow(); at.item != journal.After {
		work = itemkey.Appearance(w.Items.KeyOf(s.inputs.Items[at.item-1])) + strings.TrimPrefix(w.ClaimScope(s.inputs.Params), w.KeyScope())
	}
	for _, part := range strings.Split(at.path, "[")[1:] {
		turn, _, _ := strings.Cut(part, "]")
		work += "\x00" + turn
	}
	return attest.Sum([]byte(work))
}
