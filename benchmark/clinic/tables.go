package clinic

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision"
	"github.com/countersign/countersign/benchmark"
)

// A cell is the runs of one arm in one scenario.
type cell []benchmark.Run

func cells(runs []benchmark.Run) (all []cell) {
	for i, run := range runs {
		if i == 0 || run.Scenario != runs[i-1].Scenario || run.Arm != runs[i-1].Arm {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], run)
	}
	return all
}

func (c cell) total(metric string) (sum float64) {
	for _, run := range c {
		sum += run.Metrics[metric]
	}
	return sum
}

func (c cell) mean(metric string) string { return short(c.total(metric) / float64(len(c))) }

func short(x float64) string { return strconv.FormatFloat(math.Round(10*x)/10, 'f', -1, 64) }

// seconds returns a percentile of the wall time, by nearest rank.
func (c cell) seconds(percentile int) string {
	var walls []float64
	for _, run := range c {
		walls = append(walls, run.WallMS)
	}
	slices.Sort(walls)
	return fmt.Sprintf("%.2f", walls[(percentile*len(walls)+99)/100-1]/1000)
}

func tables(runs []benchmark.Run, note string) []benchmark.Table {
	figures := benchmark.Table{
		Title:  "Clinic",
		Note:   "Success is judged by persisted state and by OCR of the final screen. Actions, heals, calls and cost are means for a run." + note,
		Header: []string{"scenario", "arm", "success", "wrong patient", "p50 s", "p95 s", "max s", "actions", "heals", "model calls", "cost $"},
	}
	rungs := []string{screen.Accessibility, vision.Template, vision.OCR, vision.Landmark}
	found := benchmark.Table{
		Title:  "How targets were found",
		Note:   "Means for a run. Each run's report lists the clicks that came before any identity check.",
		Header: slices.Concat([]string{"scenario", "arm"}, rungs, []string{"clicks after an identity check"}),
	}
	for _, c := range cells(runs) {
		calls := 0
		for _, run := range c {
			calls += run.ModelCalls
		}
		n := float64(len(c))
		figures.Rows = append(figures.Rows, []string{
			c[0].Scenario, c[0].Arm, fmt.Sprintf("%.0f/%d", c.total(success), len(c)), short(c.total(wrongPatient)),
			c.seconds(50), c.seconds(95), c.seconds(100), c.mean(actions), c.mean(heals), short(float64(calls) / n), fmt.Sprintf("%.4f", c.total(dollars)/n),
		})
		if c[0].Arm != AgentArm {
			row := []string{c[0].Scenario, c[0].Arm}
			for _, rung := range rungs {
				row = append(row, c.mean(byRung+rung))
			}
			found.Rows = append(found.Rows, append(row, c.mean(checkedClicks)+" of "+c.mean(clicks)))
		}
	}
	return []benchmark.Table{figures, found}
}
