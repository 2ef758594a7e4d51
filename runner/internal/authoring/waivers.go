package authoring

import (
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/propose"
	"github.com/countersign/countersign/runner/runtype"
)

// LearnWaivers opens only the oracles, so it can send nothing and takes any deployment.
func LearnWaivers(ctx context.Context, h *site.Site, w *gate.Workflow, while time.Duration, ready func()) (*runtype.LearnedWaivers, error) {
	if while <= 0 {
		return nil, errors.New("a watch needs a length above zero, such as 2m")
	}
	if w == nil {
		w = new(gate.Workflow)
	}
	if ready == nil {
		ready = func() {}
	}
	sys, err := h.OpenSystems(ctx, w, systems.ToRead)
	if err != nil {
		return nil, err
	}
	defer sys.Close()
	learned, err := propose.Waivers(ctx, h.Deployment, w, sys.Oracles, while, ready)
	if err != nil {
		return nil, err
	}
	// A rule quotes the editors' names, which come from the systems.
	for i := range learned.Proposals {
		learned.Proposals[i].What = h.Scrub(learned.Proposals[i].What)
	}
	learned.Deployment = h.Scrub(learned.Deployment)
	return learned, nil
}
