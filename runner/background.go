package runner

import (
	"context"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/admission"
)

// Background returns what a [gate.Request] needs for its Briefing: the deployment's
// outline, and the workflow's last authorized run. A request that has one must also
// have the [Runner.Warnings]. It reads the store, and no other system.
func (r *Runner) Background(ctx context.Context, bundle *gate.Bundle) (_ *gate.Background, err error) {
	defer r.scrub(&err)
	return admission.Background(ctx, r.site, bundle)
}
