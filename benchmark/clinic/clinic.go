// Package clinic is the benchmark of recording and replay. It records one
// demonstration, compiles it, and replays it under drift, beside a
// computer-use agent that is given the same pixels.
package clinic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/benchmark/clinic/internal/agent"
	app "github.com/countersign/countersign/fixtures/clinic"
)

const name = "clinic"

// The arms, beside [benchmark.Governed], which here is vision-only.
const (
	HybridArm = "hybrid" // the same bundle, with the accessibility rung
	AgentArm  = "agent"
)

// Agent configures the agent arm. Nothing else uses it.
type Agent = agent.Config

// A scenario is a drift, under the name by which every benchmark knows none.
type scenario struct {
	name  string
	drift app.Drift
}

func scenarios(wanted []string) ([]scenario, error) {
	var all []scenario
	var names []string
	for _, drift := range app.Drifts() {
		s := scenario{string(drift), drift}
		if drift == app.None {
			s.name = "healthy"
		}
		if names = append(names, s.name); len(wanted) == 0 || slices.Contains(wanted, s.name) {
			all = append(all, s)
		}
	}
	for _, s := range wanted {
		if !slices.Contains(names, s) {
			return nil, fmt.Errorf("%w: the clinic has no scenario %q; choose from %v", benchmark.ErrOptions, s, names)
		}
	}
	return all, nil
}

func checkOptions(o benchmark.Options) error {
	for _, arm := range o.Arms {
		if arms := []string{benchmark.Governed, HybridArm, AgentArm}; !slices.Contains(arms, arm) {
			return fmt.Errorf("%w: the clinic has no arm %q; choose from %v", benchmark.ErrOptions, arm, arms)
		}
	}
	switch {
	case !slices.Contains([]benchmark.Keep{"", benchmark.KeepAll, benchmark.KeepFailed, benchmark.KeepNone}, o.Keep):
		return fmt.Errorf("%w: --keep is all, failed or none", benchmark.ErrOptions)
	case o.Sweep, o.Busy, o.Tier == "desktop", o.Latency != 0, len(o.Classes)+len(o.Faults) > 0,
		o.Sample+o.Random+o.Scale+o.Archive+o.Parallel != 0:
		return fmt.Errorf("%w: the clinic is one item in a browser, with drifts and no faults; it takes -n, --arm, --scenario, --keep and --baseline", benchmark.ErrOptions)
	}
	return nil
}

// Measure runs each arm in each scenario, one run at a time. A model is called
// only if the options name [AgentArm].
func Measure(ctx context.Context, o benchmark.Options, config Agent) (results *benchmark.Results, err error) {
	started := time.Now()
	chosen, err := scenarios(o.Scenarios)
	if err = cmp.Or(err, checkOptions(o)); err != nil {
		return nil, err
	}
	arms, trials := slices.Compact(slices.Clone(o.Arms)), cmp.Or(o.Trials, 3)
	if len(arms) == 0 {
		arms = []string{benchmark.Governed}
	}
	l := &lab{keep: o.Keep}
	if slices.Contains(arms, AgentArm) {
		if l.agent, err = agent.New(config); err != nil {
			return nil, fmt.Errorf("%w: %w", benchmark.ErrOptions, err)
		}
	}
	if o.Out != "" && o.Keep != benchmark.KeepNone {
		if err := os.MkdirAll(o.Out, 0o755); err != nil {
			return nil, fmt.Errorf("%w; choose another folder with --out", err)
		}
		if l.evidence, err = os.MkdirTemp(o.Out, name+started.UTC().Format("-20060102-150405-")); err != nil {
			return nil, fmt.Errorf("%w; choose another folder with --out", err)
		}
	}
	defer func() { err = errors.Join(err, l.close()) }()
	if err := l.open(ctx); err != nil {
		return nil, err
	}

	var runs []benchmark.Run
	note := ""
	for _, arm := range arms {
	thisArm:
		for _, s := range chosen {
			for trial := 1; trial <= trials; trial++ {
				run, err := l.measure(ctx, s, arm, trial)
				if err != nil {
					return nil, fmt.Errorf("%s %s %s: %w", name, s.name, arm, err)
				}
				if run.Evidence != "" {
					run.Evidence = filepath.Base(l.evidence) + "/" + run.Evidence
				}
				if runs = append(runs, run); o.Progress != nil {
					o.Progress(len(runs), len(arms)*len(chosen)*trials, run)
				}
				if arm == AgentArm && (run.Outcome == string(agent.SpendingCap) || run.Error != "") {
					note = " The agent's last run met the spending cap or an error, and the rest were not made."
					break thisArm
				}
			}
		}
	}
	results = benchmark.NewResults(started, runs)
	results.Tables = tables(runs, note)
	return results, nil
}
