package runner

import (
	"context"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/admission"
)

// SetAside returns the request's inputs with the items that break a rule on items,
// and the changed repeats, moved to their SetAside. Have those inputs signed, and run them.
//
// If the request has an authorization, SetAside moves what that lists and nothing
// else, so that a worklist read again gives the inputs that were signed.
// It reads the store, and no other system.
func (r *Runner) SetAside(ctx context.Context, request Request) (_ gate.Inputs, err error) {
	defer r.scrub(&err)
	return admission.SetAside(ctx, r.site, request)
}
