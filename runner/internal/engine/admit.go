package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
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
	w := r.Bundle.Workflow()
	claims := make([]store.Claim, len(r.Inputs.Items))
	for i, item := range r.Inputs.Items {
		claims[i] = store.Claim{Scope: w.KeyScope(), Key: w.Items.KeyOf(item), Values: item.Digest()}
	}
	conflict, err := h.Store.Conflicts(ctx, a.nonce(), claims)
	if err != nil {
		return nil, err
	}
	held := map[string]store.Claim{}
	for _, c := range conflict.Held {
		held[c.Key] = c
	}
	conflict.Held = nil
	for i, c := range claims {
		earlier, taken := held[c.Key]
		if taken && r.SkipDone && earlier.Verified && earlier.Values == c.Values {
			a.done = append(a.done, journal.Done{Key: c.Key, Run: earlier.Run})
			continue
		}
		if taken {
			earlier.Verified = earlier.Verified && earlier.Values == c.Values
			conflict.Held = append(conflict.Held, earlier)
		}
		a.claims, a.remaining.Items = append(a.claims, c), append(a.remaining.Items, r.Inputs.Items[i])
	}
	a.failures = append(a.failures, failuresOf(conflict, "")...)
	return a, nil
}

// failuresOf words a conflict. Advice replaces the usual next step for held keys.
func failuresOf(c *store.Conflict, advice string) (failures []gate.Failure) {
	fail := func(check gate.Check, format string, args ...any) {
		failures = append(failures, gate.Failure{Check: check, Message: fmt.Sprintf(format, args...)})
	}
	if c.UsedBy != "" {
		fail(gate.CheckAuthorization, "the authorization was already used by run %s; resume that run, or ask for a new authorization", c.UsedBy)
	}
	if c.Production {
		fail(gate.CheckProfile, "this store has served production runs, so it refuses the demo profile; give the demo a store of its own")
	}
	for held := c.Held; len(held) > 0; {
		first := held[0]
		var keys []string
		held = slices.DeleteFunc(slices.Clone(held), func(other store.Claim) bool {
			alike := other.Run == first.Run && other.Verified == first.Verified
			if alike {
				keys = append(keys, fmt.Sprintf("%q", other.Key))
			}
			return alike
		})
		if most := 10; len(keys) > most {
			keys = append(keys[:most], fmt.Sprintf("and %d more", len(keys)-most))
		}
		switch list := strings.Join(keys, ", "); {
		case advice != "":
			fail(gate.CheckItemKeys, "run %s now holds %s; %s", first.Run, list, advice)
		case first.Verified:
			fail(gate.CheckItemKeys, "run %s has already verified %s; leave such items out with --skip-done", first.Run, list)
		default:
			fail(gate.CheckItemKeys, "run %s holds %s, unverified or with other values; finish that run, or have an approver release the keys with countersign reconcile", first.Run, list)
		}
	}
	return failures
}
