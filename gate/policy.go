package gate

import (
	"fmt"
	"slices"
	"strconv"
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
	names, _ := w.runNames()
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
	items, err := r.itemBreaches(w, in)
	if err != nil {
		fail(misfit, err)
	}
	const most = 20
	var keys []string
	for _, b := range items[:min(most, len(items))] {
		key := strconv.Quote(w.Items.KeyOf(in.Items[b.index]))
		if b.err != nil {
			key += fmt.Sprintf(" (%v)", b.err)
		}
		keys = append(keys, key)
	}
	if len(items) > most {
		keys = append(keys, fmt.Sprintf("and %d more", len(items)-most))
	}
	if len(keys) > 0 {
		fail("(%s) does not hold for %s; take them out of the worklist, have the rule changed, "+
			"or have the rest signed and run with --set-aside",
			r.Item, strings.Join(keys, ", "))
	}
	return breaches
}

// An itemBreach is an item for which a rule does not hold or, with err, cannot be evaluated.
type itemBreach struct {
	index int
	err   error
}

// itemBreaches returns an error if the rule does not fit the workflow.
func (r Rule) itemBreaches(w *Workflow, in Inputs) (breaches []itemBreach, err error) {
	if r.Item == nil {
		return nil, nil
	}
	names, itemType := w.runNames()
	condition, scope := *r.Item, w.NewScope("", in)
	if err := condition.compile(names.With("item", itemType)); err != nil {
		return nil, err
	}
	for i, item := range in.Items {
		if holds, err := condition.Holds(scope.WithItem(item)); err != nil || !holds {
			breaches = append(breaches, itemBreach{i, err})
		}
	}
	return breaches, nil
}

func (r Rule) appliesTo(w *Workflow) bool {
	return len(r.Workflow) == 0 || slices.Contains(r.Workflow, w.Name)
}
