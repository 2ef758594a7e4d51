package conform

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/countersign/countersign/internal/suggest"
)

//go:embed goals.json
var builtInGoals string

type goals struct {
	Format       int             `json:"format"`
	MostWarnings int             `json:"most_warnings"`
	Metrics      map[string]goal `json:"metrics"`
}

// A goal bounds a metric, and says how far it may move from a baseline: by an
// amount or by a share of the baseline's value, whichever is more.
type goal struct {
	AtLeast      *float64 `json:"at_least"`
	AtMost       *float64 `json:"at_most"`
	MayFall      *float64 `json:"may_fall"`
	MayRise      *float64 `json:"may_rise"`
	MayRiseShare float64  `json:"may_rise_share"`
}

// A Comparison holds a run against its goals and its baseline.
type Comparison struct {
	MissedGoals []string `json:"missed_goals"`
	// Baseline is the baseline's metrics over the cases that both runs have, if one was given.
	Baseline    Metrics  `json:"baseline"`
	Regressions []string `json:"regressions"`
}

func loadGoals(path string) (g goals, err error) {
	data := []byte(builtInGoals)
	if path != "" {
		if data, err = os.ReadFile(path); err != nil {
			return g, fmt.Errorf("%w; correct the path of the goals", err)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&g); err != nil {
		return g, fmt.Errorf("%s: %w; correct the goals", path, err)
	}
	if g.Format != format {
		return g, fmt.Errorf(`%s: goals need "format": %d`, path, format)
	}
	known := slices.Sorted(maps.Keys(measure(nil)))
	for name := range g.Metrics {
		if !slices.Contains(known, name) {
			return g, fmt.Errorf("%s: there is no metric %q; %s", path, name, suggest.Instead(name, known))
		}
	}
	return g, nil
}

func (g goals) compare(r, baseline *Results) Comparison {
	c := Comparison{MissedGoals: []string{}, Regressions: []string{}}
	if warnings := r.Count(Warn); warnings > g.MostWarnings {
		c.MissedGoals = append(c.MissedGoals, fmt.Sprintf("%d cases warn, of %d allowed", warnings, g.MostWarnings))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Metrics)) {
		switch goal, value := g.Metrics[name], r.Metrics[name]; {
		case value == nil:
		case goal.AtLeast != nil && *value < *goal.AtLeast:
			c.MissedGoals = append(c.MissedGoals, fmt.Sprintf("%s is %g, below %g", name, *value, *goal.AtLeast))
		case goal.AtMost != nil && *value > *goal.AtMost:
			c.MissedGoals = append(c.MissedGoals, fmt.Sprintf("%s is %g, above %g", name, *value, *goal.AtMost))
		}
	}
	if baseline != nil {
		g.regress(&c, r.Cases, baseline.Cases)
	}
	return c
}

// regress compares like with like: only the cases that both runs have.
func (g goals) regress(c *Comparison, cases, baseline []Record) {
	order := []Status{Pass, Warn, Skip, Fail}
	var now, then []Record
	for _, record := range cases {
		i := slices.IndexFunc(baseline, func(old Record) bool { return old.Case == record.Case && old.Tier == record.Tier })
		if i < 0 || baseline[i].Status == Skip {
			continue
		}
		now, then = append(now, record), append(then, baseline[i])
		if slices.Index(order, record.Status) > slices.Index(order, baseline[i].Status) {
			c.Regressions = append(c.Regressions, fmt.Sprintf("%s %s went from %s to %s", record.Tier, record.Case, baseline[i].Status, record.Status))
		}
	}
	if len(now) == 0 {
		c.Regressions = append(c.Regressions, "the baseline ran none of these cases, so nothing could be compared")
	}
	c.Baseline = measure(then)
	current := measure(now)
	for _, name := range slices.Sorted(maps.Keys(g.Metrics)) {
		goal, is, was := g.Metrics[name], current[name], c.Baseline[name]
		if is == nil || was == nil {
			continue
		}
		if goal.MayFall != nil && *is < *was-*goal.MayFall || goal.MayRise != nil && *is > *was+max(*goal.MayRise, *was*goal.MayRiseShare) {
			c.Regressions = append(c.Regressions, fmt.Sprintf("%s went from %g to %g", name, *was, *is))
		}
	}
}
