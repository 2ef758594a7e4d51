package systems

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Watches reports whether audits compare a surface's records.
func (sys *Systems) Watches(surface string) bool {
	s, known := sys.Surfaces[surface]
	return known && !s.Derived && !sys.Deployment.Ignores(surface, "")
}

// Shares reports whether a column is other people's to change: the deployment
// says so, and neither the workflow nor the record's identity rests on it.
func (sys *Systems) Shares(surface, column string) bool {
	return sys.Deployment.Shares(surface, column) && sys.whyNotShared(surface, column) == ""
}

// Free returns the test for a surface's columns that are ignored or shared.
func (sys *Systems) Free(surface string) func(column string) bool {
	return func(column string) bool {
		return sys.Deployment.Ignores(surface, column) || sys.Shares(surface, column)
	}
}

func (sys *Systems) whyNotShared(surface, column string) string {
	settings := sys.Deployment.OracleOf(surface)
	inUsedQuery := func(q gate.Query) bool {
		used := func(use gate.ColumnUse) bool { return use.Surface == settings.Name+"."+q.Name }
		return strings.Contains(strings.ToLower(q.SQL), strings.ToLower(column)) && slices.ContainsFunc(sys.Workflow.Columns(), used)
	}
	switch key := sys.Surfaces[surface].Key; {
	case len(key) == 0 || !sys.Watches(surface):
		return "it is not in a watched surface with a key"
	case slices.Contains(key, column):
		return "it is part of the key"
	case sys.Workflow.ReliesOn(surface, column) || slices.ContainsFunc(settings.Queries, inUsedQuery):
		return "the workflow uses it"
	}
	return ""
}

// OnlyShared reports whether a change is an update of shared columns, and of no other that is watched.
func (sys *Systems) OnlyShared(c journal.Change) bool {
	if len(sys.Deployment.OracleOf(c.Surface).Shared) == 0 || c.Before == nil || c.After == nil {
		return false
	}
	columns := oracle.Differences(c.Before, c.After, sys.Ignored(c.Surface))
	return len(columns) > 0 && !slices.ContainsFunc(columns, func(column string) bool { return !sys.Shares(c.Surface, column) })
}

// SharedColumns lists the watched columns that a change moves, as a deployment would.
func (sys *Systems) SharedColumns(c journal.Change) string {
	columns := oracle.Differences(c.Before, c.After, sys.Ignored(c.Surface))
	if _, name, _ := strings.Cut(c.Surface, "."); name != "" {
		for i := range columns {
			columns[i] = name + "." + columns[i]
		}
	}
	return strings.Join(columns, ", ")
}

// waiverWarnings names each shared or protected place that does not do what it seems to.
func (sys *Systems) waiverWarnings() (warnings []string) {
	for _, o := range sys.Deployment.Oracles {
		for _, pattern := range o.Protect {
			only := &gate.Deployment{Oracles: []gate.Oracle{{Name: o.Name, Waivers: gate.Waivers{Protect: []string{pattern}}}}}
			warnings = append(warnings, sys.checkPattern(o.Name, "protect", pattern, only.Protects, func(surface, column string) string {
				if !sys.Watches(surface) || sys.Deployment.Ignores(surface, column) && !only.Protects(surface, "") {
					return "it is not watched"
				}
				return ""
			})...)
		}
		for _, pattern := range o.Shared {
			only := &gate.Deployment{Oracles: []gate.Oracle{{Name: o.Name, Waivers: gate.Waivers{Shared: []string{pattern}}}}}
			warnings = append(warnings, sys.checkPattern(o.Name, "shared", pattern, only.Shares, sys.whyNotShared)...)
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func (sys *Systems) checkPattern(oracleName, key, pattern string, covers func(surface, column string) bool, whyVoid func(surface, column string) string) (warnings []string) {
	matched := false
	for name, s := range sys.Surfaces {
		if s.Derived || sys.Deployment.OracleOf(name).Name != oracleName {
			continue
		}
		// Where records bring their own columns, any may turn up.
		matched = matched || s.Columns == nil && (s.Name == "" || strings.HasPrefix(pattern, "*") || strings.HasPrefix(pattern+".", s.Name+"."))
		for _, column := range s.Columns {
			if !covers(name, column) {
				continue
			}
			matched = true
			if why := whyVoid(name, column); why != "" && covers(name, "") {
				warnings = append(warnings, key+" does nothing for "+name+", because "+why)
			} else if why != "" {
				warnings = append(warnings, key+" does nothing for "+name+"."+column+", because "+why)
			}
		}
	}
	if !matched {
		return []string{oracleName + ": " + key + " names " + pattern + ", which is no known column; write it as SURFACE.COLUMN"}
	}
	return warnings
}
