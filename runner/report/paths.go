package report

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/runner/internal/journal"
)

// A pathStep is a step that an item took. Telling is set unless every finished item took it.
type pathStep struct {
	Name    string
	Telling bool
}

// A path is the writing steps that some finished items took, and so their branch of the workflow.
type path struct {
	Steps []pathStep
	totalLine
}

// paths follows which steps each item took.
type paths struct {
	taken map[int][]string
	// finished counts the finished items, and takenBy those of them that took each step.
	finished int
	takenBy  map[string]int
}

func (p *paths) take(rec record) {
	var name string
	switch {
	case rec.Kind == journal.Skipped:
		name = stepID(rec.Step) + " (already in place)"
	case rec.Kind == journal.Intent && rec.Undoes == 0:
		name = stepID(rec.Step)
	default:
		return
	}
	if !slices.Contains(p.taken[rec.Item], name) {
		p.taken[rec.Item] = append(p.taken[rec.Item], name)
	}
}

func (p *paths) count(items []*journal.Item) {
	p.takenBy = map[string]int{}
	for _, it := range items {
		if it.Phase != journal.Complete {
			continue
		}
		p.finished++
		for _, name := range p.taken[it.Number] {
			p.takenBy[name]++
		}
	}
}

func (p *paths) of(it *journal.Item) (steps []pathStep) {
	for _, name := range p.taken[it.Number] {
		steps = append(steps, pathStep{name, it.Number != journal.After && p.takenBy[name] < p.finished})
	}
	return steps
}

func (p *paths) words(item int) string { return strings.Join(p.taken[item], ", ") }

// pathTotals sums the worklist's amounts over the finished items of each path, the commonest first.
func (r *run) pathTotals(columns []amount) (all []path) {
	var order []*journal.Item
	tallies := map[string]*tally{}
	for _, it := range r.state.Items {
		if it.Phase != journal.Complete {
			continue
		}
		words := r.paths.words(it.Number)
		if tallies[words] == nil {
			tallies[words], order = &tally{}, append(order, it)
		}
		tallies[words].add(r.amountsOf(r.row(it.Number)))
	}
	for _, it := range order {
		all = append(all, path{r.paths.of(it), tallies[r.paths.words(it.Number)].line("", "", columns)})
	}
	slices.SortStableFunc(all, func(a, b path) int { return b.Count - a.Count })
	return all
}
