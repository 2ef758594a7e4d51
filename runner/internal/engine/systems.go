package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/suggest"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/connect"
	"github.com/countersign/countersign/runner/internal/watch"
)

// systems are the oracles and actuators that one workflow uses.
type systems struct {
	deployment *gate.Deployment
	workflow   *gate.Workflow
	oracles    map[string]oracle.Oracle
	surfaces   map[string]oracle.Surface
	actuators  map[*gate.Step]connect.Actuator
	closers    []func() error
	traced     sync.Map
}

// openSystems opens every oracle, and the actuators too if the caller may act.
// It reports all that is missing at once.
func (h *Host) openSystems(ctx context.Context, w *gate.Workflow, acting bool) (*systems, error) {
	sys := &systems{
		deployment: h.Deployment, workflow: w,
		oracles: map[string]oracle.Oracle{}, surfaces: map[string]oracle.Surface{}, actuators: map[*gate.Step]connect.Actuator{},
	}
	err := sys.openOracles(ctx, h.env())
	if err == nil {
		err = sys.checkColumns()
	}
	if acting {
		err = errors.Join(err, sys.openActuators(ctx, h.env()))
	}
	if err != nil {
		sys.close()
		return nil, h.Scrub(err)
	}
	return sys, nil
}

func (sys *systems) openOracles(ctx context.Context, env connect.Env) (problems error) {
	for i := range sys.deployment.Oracles {
		settings := &sys.deployment.Oracles[i]
		var columns []string
		for _, use := range sys.workflow.Columns() {
			if use.Column != "" && sys.deployment.OracleOf(use.Surface) == settings && !slices.Contains(columns, use.Column) {
				columns = append(columns, use.Column)
			}
		}
		o, err := connect.Oracle(ctx, settings, columns, env)
		if err != nil {
			problems = errors.Join(problems, err)
			continue
		}
		sys.oracles[settings.Name], sys.closers = o, append(sys.closers, o.Close)
		surfaces, err := o.Surfaces(ctx)
		if err != nil {
			problems = errors.Join(problems, settings.At.Errorf("the oracle %q is unreadable: %w", settings.Name, err))
		}
		for _, s := range surfaces {
			sys.surfaces[watch.FullName(settings.Name, s.Name)] = s
		}
	}
	return problems
}

func (sys *systems) checkColumns() error {
	var problems []error
	for _, use := range sys.workflow.Columns() {
		s, known := sys.surfaces[use.Surface]
		if !known && use.Column == "" {
			problems = append(problems, use.At.Errorf("there is no surface %q; %s", use.Surface, suggest.Instead(use.Surface, slices.Collect(maps.Keys(sys.surfaces)))))
		} else if use.Column != "" && len(s.Columns) > 0 && !slices.Contains(s.Columns, use.Column) {
			problems = append(problems, use.At.Errorf("%s has no column %q; %s", use.Surface, use.Column, suggest.Instead(use.Column, s.Columns)))
		}
	}
	return errors.Join(problems...)
}

func (sys *systems) openActuators(ctx context.Context, env connect.Env) (problems error) {
	type route struct {
		target *gate.Target
		tier   gate.Tier
	}
	opened := map[route]connect.Actuator{}
	for step := range sys.workflow.AllSteps() {
		if !step.IsWrite() {
			continue
		}
		r := route{sys.deployment.TargetOf(step), sys.deployment.TierOf(step)}
		if _, tried := opened[r]; !tried {
			actuator, err := connect.Target(ctx, sys.workflow, r.target, r.tier, env)
			if opened[r], problems = actuator, errors.Join(problems, err); err == nil {
				sys.closers = append(sys.closers, actuator.Close)
			}
		}
		sys.actuators[step] = opened[r]
	}
	return problems
}

func (sys *systems) close() {
	for _, closeOne := range sys.closers {
		_ = closeOne() // nothing is left to save
	}
}

// A finder reads the records of a surface that match where.
type finder func(ctx context.Context, surface string, where []oracle.Term) ([]oracle.Record, error)

func (sys *systems) find(ctx context.Context, surface string, where []oracle.Term) ([]oracle.Record, error) {
	name, rest, _ := strings.Cut(surface, ".")
	records, err := sys.oracles[name].Find(ctx, rest, where)
	if err != nil {
		return nil, fmt.Errorf("%s is unreadable: %w", surface, err)
	}
	return records, nil
}

func (sys *systems) ignored(surface string) func(column string) bool {
	return func(column string) bool { return sys.deployment.Ignores(surface, column) }
}

// warnings are what cannot be promised of the oracles, once they have been read.
func (sys *systems) warnings(ctx context.Context, snapshot *watch.Watch) (all []string) {
	for _, use := range sys.workflow.Columns() {
		var warning string
		if use.Column == "" && sys.surfaces[use.Surface].Derived && sys.deployment.OracleOf(use.Surface).Foreign != nil {
			warning = use.Surface + " is a query, so foreign may excuse a change to the rows behind it; also read those rows from their tables"
		} else if use.Column != "" && sys.surfaces[use.Surface].Columns == nil && snapshot.NeverHas(use.Surface, use.Column) {
			warning = fmt.Sprintf("no record of %s has the column %q; if it is misspelt, a count: 0 on it always passes", use.Surface, use.Column)
		}
		if warning != "" && !slices.Contains(all, warning) {
			all = append(all, warning)
		}
	}
	for _, settings := range sys.deployment.Oracles {
		if warner, ok := sys.oracles[settings.Name].(oracle.Warner); ok {
			warnings, err := warner.Warnings(ctx)
			if err != nil {
				warnings = append(warnings, "its limits could not be read: "+err.Error())
			}
			for _, warning := range warnings {
				all = append(all, settings.Name+": "+warning)
			}
		}
	}
	return all
}
