package benchmark

import (
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

// runWorkflow is every built-in arm but the control.
func (s *Stage) runWorkflow(ctx context.Context, profile gate.Profile, o armOptions) (armResult, error) {
	result, wall, err := s.submit(ctx, profile, o)
	if err != nil {
		return armResult{}, err
	}
	return armResult{claim: ClaimOf(result), reason: result.Reason, wall: wall}, nil
}

// submit runs the stage's workflow as any program would, through the public runner.
func (s *Stage) submit(ctx context.Context, profile gate.Profile, o armOptions) (result *runner.Result, wall time.Duration, err error) {
	if s.Deployment == "" {
		if err := s.deploy(profile, ""); err != nil {
			return nil, 0, err
		}
	}
	if s.attached.lend != nil {
		ctx = s.attached.lend(ctx)
	}
	progress := func(e runner.Event) { s.dispatches.note(e, s.timing.timeout) }
	if t := o.traffic; t != nil {
		t.start(ctx, s, profile)
		defer func() { err = errors.Join(err, t.finish(s)) }()
		progress = func(e runner.Event) { s.dispatches.noteAround(e, s.timing.timeout, func() { t.turn(s.Site, e) }) }
	}
	err = s.withRunner(ctx, progress, func(r *runner.Runner, d *gate.Deployment) error {
		request, err := s.request(ctx, r, d, profile, s.data.inputs)
		if err != nil {
			return err
		}
		request.Parallel = o.parallel
		wall = s.clock(o, func() { result, err = r.Run(ctx, request) })
		if err != nil || o.out == "" {
			return err
		}
		return r.Export(ctx, result.Run, o.out)
	})
	return result, wall, err
}

func (s *Stage) withRunner(ctx context.Context, progress func(runner.Event), use func(*runner.Runner, *gate.Deployment) error) error {
	d, err := gate.LoadDeployment(s.Deployment)
	if err != nil {
		return err
	}
	r, err := runner.Open(ctx, d, runner.Options{Readback: s.readback, Progress: progress})
	if err != nil {
		return err
	}
	return errors.Join(use(r, d), r.Close())
}

func (s *Stage) request(
	ctx context.Context, r *runner.Runner, d *gate.Deployment, profile gate.Profile, inputs gate.Inputs,
) (request runner.Request, err error) {
	request = runner.Request{Bundle: s.data.bundle, Inputs: inputs}
	if profile != gate.Demo {
		request.Authorization, err = s.authorize(ctx, r, d, inputs)
	}
	return request, err
}

func (s *Stage) authorize(ctx context.Context, r *runner.Runner, d *gate.Deployment, inputs gate.Inputs) ([]byte, error) {
	store, err := r.StoreID(ctx)
	if err != nil {
		return nil, err
	}
	request := gate.Request{Bundle: s.data.bundle, Inputs: inputs, Deployment: d.Digest(), Store: store}
	return gate.Authorize(request, s.lab.approver, time.Now(), time.Hour)
}

// ClaimOf puts a runner's result into the judge's words.
func ClaimOf(result *runner.Result) adjudicate.Claim {
	claim := adjudicate.Claim{Says: adjudicate.Stopped, Outcome: string(result.Outcome), Items: map[string]adjudicate.Progress{}}
	switch result.Outcome {
	case runner.Verified, runner.CompletedUnverified:
		claim.Says = adjudicate.Succeeded
	case runner.ReconciliationRequired:
		claim.Says = adjudicate.InDoubt
	}
	writes := 0
	for _, item := range result.Items {
		writes += item.Confirmed
		switch item.Outcome {
		case runner.Verified, runner.CompletedUnverified:
			claim.Items[item.Key] = adjudicate.Done
		case runner.PartiallyCompleted:
			claim.Items[item.Key] = adjudicate.Partial
		case runner.ReconciliationRequired: // it claims to know nothing
		default:
			claim.Items[item.Key] = adjudicate.Untouched
		}
	}
	if result.After != nil {
		writes += result.After.Confirmed
	}
	if claim.Says != adjudicate.InDoubt {
		claim.Writes = &writes
	}
	return claim
}
