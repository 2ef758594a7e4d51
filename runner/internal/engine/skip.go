package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/audit"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/walk"
)

// skip passes over a write whose effects hold. Unless the step shares them, they
// may not be those of other work.
func (w *writer) skip(ctx context.Context, at walk.Place, effects effect.Plan, identity []journal.Found, done []journal.Observed) error {
	_, err := w.recordClaiming(ctx, at, effects, func(rivalRun string) (*draft, error) {
		if whom := w.rivalInRun(at, done); whom != "" && at.Step.IfDone == "skip" {
			return nil, effect.DoneForAnother(whom)
		} else if rivalRun != "" {
			return nil, effect.DoneForAnother("another item, in run " + rivalRun)
		}
		skipped := journal.Entry{Kind: journal.Skipped, Item: at.Item, Step: at.Path}
		return &draft{Entry: skipped, values: journal.Values{Found: identity, Observed: done}}, w.log.holds(at.Item)
	})
	return err
}

// rivalInRun names another of the run's steps to which the effects may be owed.
func (w *writer) rivalInRun(at walk.Place, done []journal.Observed) string {
	state := w.log.state
	name := func(item int, path string) string { return fmt.Sprintf("%s of %q", path, state.Item(item).Key) }
	for _, o := range done {
		if other, found := w.stakes.Rival(audit.Stake{Item: at.Item, Path: at.Path, Round: state.After.Round}, o); found {
			return name(other.Item, other.Path)
		}
		if other := w.doubts.InFlight(state, journal.Change{Surface: o.Surface, After: o.Record}, 0); other != nil {
			return name(other.Item, other.Step)
		}
	}
	return ""
}

// recordClaiming journals an entry together with the step's claims on its inserts.
func (w *writer) recordClaiming(ctx context.Context, at walk.Place, effects effect.Plan, build func(rivalRun string) (*draft, error)) (*journal.Entry, error) {
	for {
		claims, rival, err := w.insertClaims(ctx, at, effects)
		if err != nil {
			return nil, err
		}
		e, err := w.log.record(ctx, func() (*draft, error) {
			d, err := build(rival)
			if err == nil {
				d.with.Claim = claims
			}
			return d, err
		})
		if !errors.As(err, new(*store.Conflict)) {
			return e, err
		}
	}
}

// insertClaims tells runs apart as rivalInRun does steps. A step with if_done:
// skip claims the where of each of its inserts, whether it sends or skips. Each
// where has two places: once a second piece of work has taken one, neither can
// know whose a record is. Rival names a run that holds a place for other work.
func (w *writer) insertClaims(ctx context.Context, at walk.Place, effects effect.Plan) (claims []store.Claim, rival string, err error) {
	if at.Step.IfDone != "skip" || w.rigor == journal.Trusting {
		return nil, "", nil
	}
	var places []store.Claim
	work := w.workAt(at)
	for _, e := range effects {
		first := store.Claim{Scope: "(insert) " + e.Surface, Key: digestOfTerms(e.Where), Values: work}
		if e.Op == oracle.Insert && !e.IsLate() && !slices.Contains(places, first) {
			places = append(places, first, store.Claim{Scope: first.Scope, Key: first.Key + "+", Values: work})
		}
	}
	conflict, err := w.log.site.Store.Conflicts(context.WithoutCancel(ctx), "", places)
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

// digestOfTerms is the same for terms that find the same records, however they are spelled and ordered.
func digestOfTerms(terms []oracle.Term) string {
	parts := make([]string, len(terms))
	for i, t := range terms {
		text, _ := oracle.Canonical(t.Kind, oracle.Cell{Text: t.Text})
		parts[i] = fmt.Sprintf("%q=%q", t.Column, text)
	}
	slices.Sort(parts)
	return attest.Sum([]byte(strings.Join(parts, ",")))[:32]
}

// workAt identifies a visit to a step across runs and revisions: by the item's
// claim, or else the round of the after steps, and the turns of the loops around it.
func (w *writer) workAt(at walk.Place) (work string) {
	w.log.Inspect(func(state *journal.State) {
		if o := state.Opening; at.Item == journal.After {
			work = fmt.Sprint(o.Run, "\x00", state.After.Round)
		} else {
			work = o.Scope + "\x00" + itemkey.Appearance(state.Item(at.Item).Key+o.KeySuffix)
		}
	})
	for _, part := range strings.Split(at.Path, "[")[1:] {
		turn, _, _ := strings.Cut(part, "]")
		work += "\x00" + turn
	}
	return attest.Sum([]byte(work))
}
