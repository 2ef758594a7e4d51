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
		self := stake{item: at.item, path: at.path, round: s.state.After.Round}
		if other, found := s.account.stakes.rival(self, o, s.systems.surfaces[o.Surface].Key); found {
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
		first := store.Claim{Scope: "(insert) " + e.Surface, Key: digestOfTerms(e.Where), Values: work}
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
func (s *Session) workAt(at place) (work string) {
	s.Inspect(func(state *journal.State) {
		if o := state.Opening; at.item == journal.After {
			work = fmt.Sprint(o.Run, "\x00", state.After.Round)
		} else {
			work = o.Scope + "\x00" + itemkey.Appearance(state.Item(at.item).Key+o.KeySuffix)
		}
	})
	for _, part := range strings.Split(at.path, "[")[1:] {
		turn, _, _ := strings.Cut(part, "]")
		work += "\x00" + turn
	}
	return attest.Sum([]byte(work))
}
