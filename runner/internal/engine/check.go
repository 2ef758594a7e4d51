package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Checked request is one that was admitted, probed and dry-run, with nothing sent.
type Checked struct {
	Format   int               `json:"format"`
	Workflow string            `json:"workflow"`
	Admitted bool              `json:"admitted"`
	Failures []gate.Failure    `json:"failures"`
	Warnings []string          `json:"warnings"`
	Watched  []journal.Watched `json:"watched"`
	Waivers  []journal.Waiver  `json:"waivers"`
	// Items is the dry run, followed by the after steps if they would run.
	Items   []DryItem      `json:"items"`
	Skipped []journal.Done `json:"skipped,omitempty"`
}

// A DryItem is what a run would do for one item, if every write went as declared.
type DryItem struct {
	Key    string     `json:"key"`
	Writes []DryWrite `json:"writes"`
	// Held names the writes that would be skipped, as their effects already hold.
	Held []string `json:"held,omitempty"`
	// Halt says why the item would halt.
	Halt string `json:"halt,omitempty"`
	// Unforeseeable says why the dry run could follow the item no further.
	Unforeseeable string `json:"unforeseeable,omitempty"`
}

// A DryWrite is one write that would be sent.
type DryWrite struct {
	Step    string    `json:"step"`
	Tier    gate.Tier `json:"tier"`
	Action  string    `json:"action"`
	Effects []string  `json:"effects"`
}

// Check does all that Start does short of creating the run, and then a dry run.
// It asks for an authorization and for items only if the request has them.
func (h *Host) Check(ctx context.Context, r Request) (*Checked, error) {
	if _, err := h.Key(); err != nil {
		return nil, err
	}
	a, err := h.admit(ctx, r)
	if err != nil {
		return nil, err
	}
	w := r.Bundle.Workflow()
	c := &Checked{Format: journal.Format, Workflow: w.Name, Skipped: a.done, Failures: []gate.Failure{}, Items: []DryItem{}}
	runnable := true
	for _, f := range a.failures {
		if (f.Check != gate.CheckAuthorization || r.Authorization != nil) && (f.Check != gate.CheckInputs || r.Inputs.Items != nil) {
			c.Failures = append(c.Failures, f)
			runnable = runnable && !slices.Contains([]gate.Check{gate.CheckSeal, gate.CheckDeployment, gate.CheckWorkflow, gate.CheckInputs}, f.Check)
		}
	}
	if c.Admitted = len(c.Failures) == 0; !runnable {
		return c, nil
	}
	sys, err := h.openSystems(ctx, w, true)
	if err != nil {
		return nil, err
	}
	defer sys.close()
	watched := watch.New(h.Deployment, sys.oracles)
	if err := watched.Snapshot(ctx); err != nil {
		return nil, h.Scrub(fmt.Errorf("%s: %w", h.Deployment.File(), err))
	}
	c.Watched, c.Waivers = watched.Watched(), sys.waivers()
	ofInputs, err := h.inputWarnings(ctx, r)
	if err != nil {
		return nil, err
	}
	c.Warnings = mapped(append([]string{}, slices.Concat(sys.warnings(ctx, watched), sys.idleMasks(), ofInputs)...), h.scrub)
	dry := &dryRun{systems: sys, redactor: newRedactor(h, w, a.remaining), pretence: pretence{read: sys.find}, stakes: newStakes(h.Deployment)}
	c.Items, err = dry.all(ctx, a)
	return c, h.Scrub(err)
}

// idleMasks warns of masks that hide nothing, as a misspelt one would.
func (sys *systems) idleMasks() (warnings []string) {
	for _, pattern := range sys.deployment.Mask {
		only, used := &gate.Deployment{Mask: []string{pattern}}, strings.HasPrefix(pattern, "item.") || strings.HasPrefix(pattern, "params.")
		for name, s := range sys.surfaces {
			used = used || (s.Columns == nil && strings.HasPrefix(pattern, name+".")) ||
				slices.ContainsFunc(s.Columns, func(column string) bool { return only.Masks(name, column) })
		}
		if !used {
			warnings = append(warnings, fmt.Sprintf("the mask %q matches no known column; write it as ORACLE.SURFACE.COLUMN", pattern))
		}
	}
	return warnings
}
