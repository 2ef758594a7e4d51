package runner

import (
	"context"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/authoring"
	"github.com/countersign/countersign/runner/runtype"
)

// Learn sends the writes of the first item to a test system, and proposes effects
// for those that declare none. It needs a deployment with the demo profile, whose
// store has never served another. After an error nothing was sent.
func (r *Runner) Learn(ctx context.Context, w *gate.Workflow, inputs gate.Inputs) (_ *Learned, err error) {
	defer r.scrub(&err)
	return authoring.Learn(ctx, r.site, w, inputs)
}

// LearnWaivers watches the deployment's oracles for a while, sending nothing, and
// proposes waivers for what other people and programs change. With a workflow, which
// may be nil, it proposes none for what that relies on. Ready, if not nil, is called
// once the watch has begun. If ctx ends after that, the watch is only shorter.
func (r *Runner) LearnWaivers(ctx context.Context, w *gate.Workflow, while time.Duration, ready func(),
) (_ *runtype.LearnedWaivers, err error) {
	defer r.scrub(&err)
	return authoring.LearnWaivers(ctx, r.site, w, while, ready)
}
