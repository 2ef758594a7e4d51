package benchmark

import (
	"errors"
	"fmt"
	"slices"
)

// A Comparison sets results against a baseline.
type Comparison struct {
	// Compared cells are in both; Skipped ones are in the baseline alone.
	Compared    int      `json:"cells_compared"`
	Skipped     int      `json:"cells_skipped"`
	Tolerance   float64  `json:"tolerance"`
	Regressions []string `json:"regressions"`
}

// noiseMS is a slowdown too small to tell from a machine's noise.
const noiseMS = 25

// An armKey groups the cells whose times are added up.
type armKey struct{ benchmark, tier, arm string }

type cellKey struct {
	armKey
	scenario        string
	items, parallel int
}

func (r Run) cellKey() cellKey {
	return cellKey{armKey{r.Benchmark, r.Tier, r.Arm}, r.Scenario, r.Items, max(r.Parallel, 1)}
}

// groupBy returns the keys in order of appearance, and the runs of each.
func groupBy[K comparable](runs []Run, keyOf func(Run) K) (keys []K, groups map[K][]Run) {
	groups = map[K][]Run{}
	for _, run := range runs {
		key := keyOf(run)
		if groups[key] == nil {
			keys = append(keys, key)
		}
		groups[key] = append(groups[key], run)
	}
	return keys, groups
}

func worst(runs []Run) Run {
	return slices.MaxFunc(runs, func(a, b Run) int { return severity(a.Label) - severity(b.Label) })
}

func medianWall(runs []Run) float64 {
	times := make([]float64, len(runs))
	for i, run := range runs {
		times[i] = run.WallMS
	}
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}

// Compare records each cell whose worst label is worse than in the baseline,
// and each arm of a benchmark whose cells' median times add up to more than
// 1+tolerance times the baseline's.
func (r *Results) Compare(baseline *Results, tolerance float64) error {
	keys, now := groupBy(r.Runs, Run.cellKey)
	_, before := groupBy(baseline.Runs, Run.cellKey)
	c := &Comparison{Tolerance: tolerance, Regressions: []string{}}
	var arms []armKey
	wallNow, wallBefore := map[armKey]float64{}, map[armKey]float64{}
	for _, key := range keys {
		if before[key] == nil {
			continue
		}
		c.Compared++
		if is, was := worst(now[key]), worst(before[key]); severity(is.Label) > severity(was.Label) {
			c.Regressions = append(c.Regressions, fmt.Sprintf("%s: %s, and the baseline has %s; replay: %s", is.name(), is.Label, was.Label, is.Replay))
		}
		arms = append(arms, key.armKey)
		wallNow[key.armKey] += medianWall(now[key])
		wallBefore[key.armKey] += medianWall(before[key])
	}
	if c.Compared == 0 {
		return errors.New("the baseline has no cell in common with this run; run bench with the options that made the baseline")
	}
	for _, key := range distinct(arms) {
		if is, was := wallNow[key], wallBefore[key]; is > was*(1+tolerance) && is > was+noiseMS {
			c.Regressions = append(c.Regressions, fmt.Sprintf("%s %s: slower by more than %.0f%%: %.0f ms, and the baseline has %.0f ms",
				key.benchmark, key.arm, 100*tolerance, is, was))
		}
	}
	c.Skipped = len(before) - c.Compared
	r.Comparison = c
	return nil
}
