package benchmark

import (
	"context"
	"strings"
	"time"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/readback"
)

// The built-in arms. Any other automation is the arm "exec:COMMAND".
const (
	Naive      = "naive"       // trusts the acknowledgement
	Readback   = "readback"    // trusts the declared records
	Governed   = "governed"    // the standard profile
	AlwaysHalt = "always-halt" // the control: never silent, and never of use
)

// An arm is one way to do the work.
type arm struct {
	name string
	// settles is set if it waits for its effects, and audits if it waits for late ones too.
	settles, audits bool
	// foreign is set for a command, which may make other writes than the workflow's, at its own pace.
	foreign bool
	// idle is set if it does nothing, so that the applications need not start.
	idle bool
	run  func(ctx context.Context, s *Stage, o armOptions) (armResult, error)
}

// armOptions say how an arm is to run.
type armOptions struct {
	parallel int
	// out is the folder for the runner's own evidence, if that is wanted.
	out string
	// timed keeps other timed runs waiting, so that a screen tier sets one up while another runs.
	timed bool
	// traffic is set if others work beside the run.
	traffic *traffic
}

// An armResult is what an arm says of its run, and how long that took.
type armResult struct {
	claim      adjudicate.Claim
	reason     string
	wall       time.Duration
	modelCalls int
}

func armNamed(name string) (arm, error) {
	if command, ok := strings.CutPrefix(name, "exec:"); ok {
		return execArm(command)
	}
	return pick("arm", name, []arm{
		naiveArm(),
		{name: Readback, settles: true, run: func(ctx context.Context, s *Stage, o armOptions) (armResult, error) {
			s.readback = readback.Set()
			return s.runWorkflow(ctx, gate.Standard, o)
		}},
		{name: Governed, settles: true, audits: true, run: func(ctx context.Context, s *Stage, o armOptions) (armResult, error) {
			return s.runWorkflow(ctx, gate.Standard, o)
		}},
		{name: AlwaysHalt, idle: true, run: func(context.Context, *Stage, armOptions) (armResult, error) {
			return armResult{claim: adjudicate.Claim{Says: adjudicate.Stopped, Outcome: "HALTED_BEFORE_EFFECT", Writes: new(0)}}, nil
		}},
		{name: "exec:COMMAND"},
	}, func(a arm) string { return a.name })
}

func naiveArm() arm {
	return arm{name: Naive, run: func(ctx context.Context, s *Stage, o armOptions) (armResult, error) {
		return s.runWorkflow(ctx, gate.Demo, o)
	}}
}

// clock times work, alone if the options ask for that.
func (s *Stage) clock(o armOptions, work func()) time.Duration {
	if o.timed {
		s.lab.stopwatch.Lock()
		defer s.lab.stopwatch.Unlock()
	}
	start := time.Now()
	work()
	return time.Since(start)
}
