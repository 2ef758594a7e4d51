package gate

import (
	"fmt"
	"strings"
)

// A Rule is a named limit on what a deployment runs.
type Rule struct {
	Name     string     `yaml:"name,required"`
	Workflow []string   `yaml:"workflow" doc:"The workflows that it applies to; all by default."`
	Item     *Condition `yaml:"item" doc:"Must hold for every item."`
	Run      *Condition `yaml:"run" doc:"Must hold for run.count and run.totals."`
	At       Position
}

// breaches lists how inputs break the rule. A rule that cannot be evaluated is broken.
func (r Rule) breaches(w *Workflow, in Inputs) (breaches []string) {
	names, itemType := w.runNames()
	scope := w.NewScope("", in)
	fail := func(format string, args ...any) {
		breaches = append(breaches, fmt.Sprintf("%s: the rule %q %s", r.At, r.Name, fmt.Sprintf(format, args...)))
	}
	const misfit = "does not fit this workflow (%v); correct it, or limit it with workflow:"
	if r.Run != nil {
		condition := *r.Run // compiled afresh, because its types depend on the workflow
		if err := condition.compile(names); err != nil {
			fail(misfit, err)
		} else if holds, err := condition.Holds(scope); err != nil {
			fail("cannot be evaluated: %v", err)
		} else if !holds {
			fail("(%s) does not hold for these %d items; split the worklist, or have the rule changed", r.Run, len(in.Items))
		}
	}
	if r.Item == nil {
		return breaches
	}
	condition := *r.Item
	if err := condition.compile(names.With("item", itemType)); err != nil {
		fail(misfit, err)
		return breaches
	}
	var keys []string
	for _, item := range in.Items {
		if holds, err := condition.Holds(scope.WithItem(item)); err != nil {
			keys = append(keys, fmt.Sprintf("%q (%v)", w.Items.KeyOf(item), err))
		} else if !holds {
			keys = append(keys, fmt.Sprintf("%q", w.Items.KeyOf(item)))
		}
	}
	if most := 20; len(keys) > most {
		keys = append(keys[:most], fmt.Sprintf("and %d more", len(keys)-most))
	}
	if len(keys) > 0 {
		fail("(%s) does not hold for %s; take them out of the worklist, or have the rule changed", r.Item, strings.Join(keys, ", "))
	}
	return breaches
}
