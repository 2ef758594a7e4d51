// Package connect turns a deployment's settings into oracles and actuators.
package connect

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
)

// An Actuator acts on one target through one tier. It is safe for concurrent use.
type Actuator interface {
	// Prepare evaluates a write's action, and does no I/O.
	Prepare(step *gate.Step, scope gate.Scope) (Action, error)
	Close() error
}

// An Action is a write that is ready to go.
type Action struct {
	// Summary is one line for the journal, such as POST /orders/7/refund.
	Summary string
	// Send delivers the action at most once, and ends within the target's time-out.
	Send func(ctx context.Context) actuate.Report
}

// Target opens an actuator. It resolves secrets and finds the programs that it
// needs, so that a missing one is known before the authorization is used.
func Target(ctx context.Context, w *gate.Workflow, t *gate.Target, tier gate.Tier, env Env) (Actuator, error) {
	switch tier {
	case gate.API:
		return openAPI(t, env)
	case gate.GUI:
		return openScripted(ctx, w, t, tier, env, browserOpener(t.Browser))
	case gate.Desktop:
		return openScripted(ctx, w, t, tier, env, desktopOpener(t, env))
	}
	return nil, fmt.Errorf("the target %q cannot be reached through the %s tier", t.Name, tier)
}
