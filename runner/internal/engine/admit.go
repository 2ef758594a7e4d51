package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// An admission is a request that the gate and the store have looked at.
type admission struct {
	Request
	facts    store.Facts
	auth     *gate.Authorization
	failures []gate.Failure
	// remaining is the inputs without the items in done, and claims their keys.
	remaining gate.Inputs
	claims    []store.Claim
	done      []journal.Done
	// carried holds the items in done for which the after steps are still due.
	carried []gate.Row
	// held numbers the remaining items whose keys another run holds.
	held []int
}

func (a *admission) nonce() string {
	if a.auth == nil {
		return ""
	}
	return a.auth.Nonce
}

func (h *Host) admit(ctx context.Context, r Request) (*admission, error) {
	a := &admission{Request: r, remaining: gate.Inputs{Params: r.Inputs.Params}}
	var err error
	if a.facts, err = h.Store.Facts(ctx); err != nil {
		return nil, err
	}
	a.failures = gate.Admit(gate.Application{
		Bundle: r.Bundle, Deployment: h.Deployment, Inputs: r.Inputs, Authorization: r.Authorization,
		Store: a.facts.ID, StoreInProduction: a.facts.Production, Now: time.Now(),
	})
	if r.Authorization != nil {
		a.auth, _ = gate.OpenAuthorization(r.Authorization) // Admit has listed the failure
	}
	return a, h.admitKeys(ctx, a)
}

func claimsOf(r Request) []store.Claim {
	w := r.Bundle.Workflow()
	suffix, claims := w.KeySuffix(r.Inputs.Params), make([]store.Claim, len(r.Inputs.Items))
	for i, item := range r.Inputs.Items {
		claims[i] = store.Claim{Scope: w.KeyScope(), Key: w.Items.KeyOf(item) + suffix, Values: item.Digest()}
	}
	return claims
}

// admitKeys sorts the items into those that are free, done, or in another run's hands.
func (h *Host) admitKeys(ctx context.Context, a *admission) error {
	claims, earlier := claimsOf(a.Request), newEarlierRuns(h)
	conflict, err := h.Store.Conflicts(ctx, a.nonce(), claims)
	if err != nil {
		return err
	}
	held, err := h.claimsBeforeKeyParams(ctx, a.Request, earlier)
	if err != nil {
		return err
	}
	for _, c := range conflict.Held {
		held[itemkey.Appearance(c.Key)] = c
	}
	conflict.Held = nil
	a.failures = append(a.failures, failuresOf(conflict, "")...)
	var refused keyRefusals
	seen, skips := map[string]string{}, &skipper{admission: a, earlier: earlier, redactor: newRedactor(h, a.Bundle.Workflow(), a.Inputs)}
	for i, c := range claims {
		look := itemkey.Appearance(c.Key)
		// This is no check of the gate's, which would then strand a stored run that has such keys.
		if other, twice := seen[look]; twice && other != c.Key {
			refused.add("the worklist has keys that look the same as another of its keys, %s; remove one of each pair", c.Key)
		}
		seen[look] = c.Key
		if holder, taken := held[look]; taken {
			why, err := skips.skip(ctx, holder, a.Inputs.Items[i])
			if err != nil {
				return err
			} else if why == "" {
				continue
			}
			refused.add(why, c.Key)
			a.held = append(a.held, len(a.remaining.Items)+1)
		}
		a.claims, a.remaining.Items = append(a.claims, c), append(a.remaining.Items, a.Inputs.Items[i])
	}
	a.failures = append(a.failures, refused.failures()...)
	return nil
}

// claimsBeforeKeyParams finds the claims that were made before the workflow had
// parameters in its key, by runs that were given the same values for them.
func (h *Host) claimsBeforeKeyParams(ctx context.Context, r Request, earlier *earlierRuns) (map[string]store.Claim, error) {
	w, held := r.Bundle.Workflow(), map[string]store.Claim{}
	suffix := w.KeySuffix(r.Inputs.Params)
	if suffix == "" {
		return held, nil
	}
	var bare []store.Claim
	for _, item := range r.Inputs.Items {
		bare = append(bare, store.Claim{Scope: w.KeyScope(), Key: w.Items.KeyOf(item)})
	}
	conflict, err := h.Store.Conflicts(ctx, "", bare)
	if err != nil {
		return nil, err
	}
	for _, c := range conflict.Held {
		run, err := earlier.get(ctx, c.Run)
		if err != nil {
			return nil, err
		}
		if run.inputs == nil || itemkey.Appearance(w.KeySuffix(run.inputs.Params)) == itemkey.Appearance(suffix) {
			held[itemkey.Appearance(c.Key+suffix)] = c
		}
	}
	return held, nil
}

// A skipper leaves out the items whose work another run has really done.
type skipper struct {
	*admission
	earlier  *earlierRuns
	redactor *redactor
}

// skip leaves an item out, or else says why it cannot, with %s for the key.
func (s *skipper) skip(ctx context.Context, holder store.Claim, item gate.Row) (why string, err error) {
	run, err := s.earlier.get(ctx, holder.Run)
	if err != nil {
		return "", err
	}
	key := strings.TrimSuffix(holder.Key, run.state.Opening.KeySuffix)
	result := run.item(key)
	if result.Outcome != journal.Verified {
		return "run " + run.id + " holds %s, unverified; finish that run, or have an approver release the keys with countersign reconcile", nil
	}
	if difference := run.difference(key, s.Request, item, s.quote); difference != "" {
		return "run " + run.id + " verified %s " + strings.ReplaceAll(difference, "%", "%%"), nil
	}
	if !s.SkipDone {
		return "run " + run.id + " has already verified %s; leave such items out with --skip-done", nil
	}
	if why, err := s.earlier.whyNotHere(ctx, run, key); err != nil || why != "" {
		return why, err
	}
	done := journal.Done{Key: s.Bundle.Workflow().Items.KeyOf(item), Run: run.id, Decided: result.Decided}
	if len(s.Bundle.Workflow().After) > 0 && run.state.AfterSteps != nil {
		coverer, spelled, err := s.coverer(ctx, run, key)
		switch {
		case err != nil:
			return "", err
		case coverer == nil:
			done.Carried, s.carried = true, append(s.carried, item)
		case !coverer.covers(spelled):
			return "run " + coverer.id + " has begun the after steps for %s, and not verified them; finish that run, or leave such items out of the worklist", nil
		default:
			done.Decided = done.Decided || coverer.result.After.Decided
		}
	}
	s.done = append(s.done, done)
	return "", nil
}

// coverer returns the run whose after steps have taken an item, if any, and the key as it spells it.
func (s *skipper) coverer(ctx context.Context, finisher *earlierRun, key string) (*earlierRun, string, error) {
	conflict, err := s.earlier.host.Store.Conflicts(ctx, "", []store.Claim{afterClaim(finisher.id, key)})
	switch {
	case err != nil:
		return nil, "", err
	case len(conflict.Held) > 0:
		run, err := s.earlier.get(ctx, conflict.Held[0].Run)
		return run, conflict.Held[0].Key, err
	case finisher.state.Taken(key):
		return finisher, key, nil // a run from before such claims
	}
	return nil, "", nil
}

// quote spells a value for a refusal, which is journaled in the clear.
func (s *skipper) quote(of, name string, v gate.Value) string {
	if v.Type == gate.List || s.earlier.host.recipients != nil || s.redactor.masks(of, name) {
		return ""
	}
	return strconv.Quote(v.Text)
}

// keyRefusals gathers the keys that are refused for one reason into one failure.
type keyRefusals struct {
	reasons []string
	keys    map[string][]string
}

func (r *keyRefusals) add(reason, key string) {
	if r.keys == nil {
		r.keys = map[string][]string{}
	}
	if r.keys[reason] == nil {
		r.reasons = append(r.reasons, reason)
	}
	r.keys[reason] = append(r.keys[reason], strconv.Quote(key))
}

func (r *keyRefusals) failures() (failures []gate.Failure) {
	const mostKeys, mostReasons = 10, 50
	left := 0
	for i, reason := range r.reasons {
		keys := r.keys[reason]
		if i >= mostReasons {
			left += len(keys)
			continue
		}
		if len(keys) > mostKeys {
			keys = append(keys[:mostKeys], fmt.Sprintf("and %d more", len(keys)-mostKeys))
		}
		failures = append(failures, gate.Failure{Check: gate.CheckItemKeys, Message: fmt.Sprintf(reason, strings.Join(keys, ", "))})
	}
	if left > 0 {
		failures = append(failures, gate.Failure{Check: gate.CheckItemKeys, Message: fmt.Sprintf("%d more keys are held by other runs", left)})
	}
	return failures
}

// failuresOf words a conflict. Advice is the next step for held keys.
func failuresOf(c *store.Conflict, advice string) (failures []gate.Failure) {
	if c.UsedBy != "" {
		failures = append(failures, gate.Failure{Check: gate.CheckAuthorization, Message: fmt.Sprintf(
			"the authorization was already used by run %s; resume that run, or ask for a new authorization", c.UsedBy)})
	}
	if c.Production {
		failures = append(failures, gate.Failure{Check: gate.CheckProfile,
			Message: "this store has served production runs, so it refuses the demo profile; give the demo a store of its own"})
	}
	var refused keyRefusals
	for _, held := range c.Held {
		refused.add("run "+held.Run+" now holds %s; "+advice, held.Key)
	}
	return append(failures, refused.failures()...)
}
