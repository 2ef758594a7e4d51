package systems

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// Warnings are what cannot be promised of the oracles, once they have been read.
func (sys *Systems) Warnings(ctx context.Context, snapshot *watch.Watch) (all []string) {
	for _, use := range sys.Workflow.Columns() {
		var warning string
		if use.Column == "" && sys.Surfaces[use.Surface].Derived && sys.Deployment.OracleOf(use.Surface).Foreign != nil {
			warning = use.Surface + " is a query, so foreign may excuse a change to the rows behind it; also read those rows from their tables"
		} else if use.Column != "" && sys.Surfaces[use.Surface].Columns == nil && snapshot.NeverHas(use.Surface, use.Column) {
			warning = fmt.Sprintf("no record of %s has the column %q; if it is misspelt, a count: 0 on it always passes", use.Surface, use.Column)
		}
		if warning != "" && !slices.Contains(all, warning) {
			all = append(all, warning)
		}
	}
	all = append(all, sys.waiverWarnings()...)
	for _, settings := range sys.Deployment.Oracles {
		if warner, ok := sys.Oracles[settings.Name].(oracle.Warner); ok {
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

// Waivers lists everything that may change without stopping the run.
func (sys *Systems) Waivers() (waivers []journal.Waiver) {
	add := func(kind, on, step string, whats ...string) {
		for _, what := range whats {
			if w := (journal.Waiver{Kind: kind, On: on, What: what, Step: step}); !slices.Contains(waivers, w) {
				waivers = append(waivers, w)
			}
		}
	}
	for _, o := range sys.Deployment.Oracles {
		if add("ignore", o.Name, "", o.Ignore...); o.Foreign != nil {
			add("foreign", o.Name, "", o.Foreign.String())
		}
		add("shared", o.Name, "", o.Shared...)
		add("protect", o.Name, "", o.Protect...)
	}
	for step := range sys.Workflow.AllSteps() {
		for _, e := range step.Effects {
			add("any", e.Surface(), step.ID, e.Any...)
			if add("generated", e.Surface(), "", sys.Surfaces[e.Surface()].Computed...); e.Insert != "" {
				add("generated", e.Surface(), "", sys.Surfaces[e.Surface()].Generated...)
			}
		}
	}
	return waivers
}

// IdleMasks warns of masks that hide nothing, as a misspelt one would.
func (sys *Systems) IdleMasks() (warnings []string) {
	for _, pattern := range sys.Deployment.Mask {
		only, used := &gate.Deployment{Mask: []string{pattern}}, strings.HasPrefix(pattern, "item.") || strings.HasPrefix(pattern, "params.")
		for name, s := range sys.Surfaces {
			used = used || (s.Columns == nil && strings.HasPrefix(pattern, name+".")) ||
				slices.ContainsFunc(s.Columns, func(column string) bool { return only.Masks(name, column) })
		}
		if !used {
			warnings = append(warnings, fmt.Sprintf("the mask %q matches no known column; write it as ORACLE.SURFACE.COLUMN", pattern))
		}
	}
	return warnings
}
