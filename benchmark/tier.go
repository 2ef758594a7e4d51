package benchmark

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/benchmark/internal/suite"
	"github.com/countersign/countersign/fixtures"
)

func tiers() []tier {
	return []tier{
		apiTier(),
		guiTier(),
		desktopTier(),
	}
}

// A tier is a way to make the workflows' writes.
type tier struct {
	name string
	// slots limits how many runs are under way at once, if it is set.
	slots int
	// deadline is how long a healthy write may take to show once it is delivered.
	deadline time.Duration
	// scenarios are added to the matrix, by benchmark.
	scenarios map[string][]suite.Scenario
	// start is called once, before any run. Its error says what to install.
	start func(ctx context.Context) (rig, error)
}

// A rig is what a tier keeps from run to run, such as a display.
type rig interface {
	// dress is called before a stage's site opens. It may add routes to the
	// options, and change the stage's timing.
	dress(s *Stage, options *fixtures.Options)
	// attach is called once the site is open, before the deployment is written.
	attach(ctx context.Context, s *Stage) (attachment, error)
	Close() error
}

// An attachment is a tier's part in one run. Every field is optional.
type attachment struct {
	// target holds more settings, in YAML's flow style, for an application's target.
	target map[fixtures.App]string
	// settings holds more top-level lines for the deployment.
	settings string
	// lend adds to the context that the runner gets.
	lend func(context.Context) context.Context
	// fired is set where the tier stages the scenario's trouble itself. After
	// the run it reports whether that really happened.
	fired func() bool
	// detach is called after the run, before the faults end and the state is judged.
	detach func() error
}

// apiTier needs no time to settle, because the fixtures commit before they answer.
func apiTier() tier {
	return tier{name: "api", deadline: 10 * time.Millisecond, start: func(context.Context) (rig, error) { return &apiRig{}, nil }}
}

type apiRig struct{ sites atomic.Uint32 }

// dress moves a sweep on to another loopback address every few hundred sites.
// A port stays taken for a minute after use, and a fast machine would run out.
func (r *apiRig) dress(_ *Stage, options *fixtures.Options) {
	if runtime.GOOS == "linux" {
		options.Host = fmt.Sprintf("127.0.0.%d", 1+r.sites.Add(1)/500%250)
	}
}

func (*apiRig) attach(context.Context, *Stage) (attachment, error) { return attachment{}, nil }
func (*apiRig) Close() error                                       { return nil }
