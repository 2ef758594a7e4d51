package runner

import (
	"context"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/authoring"
)

// Learn sends the writes of the first item to a test system, and proposes effects
// for those that declare none. It needs a deployment with the demo profile, whose
// store has never served another. After an error nothing was sent.
func (r *Runner) Learn(ctx context.Context, w *gate.Workflow, inputs gate.Inputs) (_ *Learned, err error) {
	defer r.scrub(&err)
	return authoring.Learn(ctx, r.site, w, inputs)
}
