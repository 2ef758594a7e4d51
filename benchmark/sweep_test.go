package benchmark

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/fixtures"
)

func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the longer benchmark runs")
	}
}

func TestTheSweepCoversEveryClassAndWrite(t *testing.T) {
	p, err := newPlan(Options{Sweep: true})
	require.NoError(t, err)
	l, err := newLab(t.Context(), t.TempDir(), p.tier)
	require.NoError(t, err)
	rows, err := p.rows(t.Context(), l)
	require.NoError(t, err)
	rows = slices.DeleteFunc(rows, func(r row) bool { return r.section != Swept })
	var names []string
	var writes []fixtures.WriteID
	var classes []fixtures.Class
	for _, r := range rows {
		names, writes, classes = append(names, r.scenario.Name), append(writes, r.scenario.Faults[0].At), append(classes, r.scenario.Faults[0].Class)
	}
	assert.GreaterOrEqual(t, len(rows), 1000)
	assert.Len(t, distinct(names), len(rows))
	assert.Len(t, distinct(writes), 58)
	assert.ElementsMatch(t, sweptClasses(), distinct(classes))
}

// assertGoverned holds a governed run to more than its label: it finishes
// whenever it can, and says nothing untrue of an item unless it is in doubt.
func assertGoverned(t *testing.T, run Run) {
	t.Helper()
	assert.Empty(t, run.failure(), run.Replay)
	assert.Equal(t, run.Finishable, run.Outcome == "VERIFIED" && run.Finishable, run.Replay)
	if run.Outcome != "RECONCILIATION_REQUIRED" {
		assert.Empty(t, run.Misstated, run.Replay)
	}
}

func TestASampleOfTheSweep(t *testing.T) {
	long(t)
	results := measure(t, Options{Sweep: true, Sample: len(sweptClasses()), Seed: 1})
	assert.Empty(t, results.Failures())
	_, arms := groupBy(results.Runs, armOf)
	for _, run := range arms[Governed] {
		assertGoverned(t, run)
		if run.Class != string(fixtures.LateDuplicate) { // which lands as the next write arrives
			assert.Zero(t, run.WritesAfterWrong, run.Replay)
		}
	}
	naive, readback, control := tallyOf(arms[Naive]), tallyOf(arms[Readback]), tallyOf(arms[AlwaysHalt])
	assert.Greater(t, naive.silent, readback.silent)
	assert.Positive(t, readback.silent)
	assert.Zero(t, control.silent)
	assert.Equal(t, tallyOf(arms[Governed]).finishable, control.overHalts)

	require.Len(t, results.BlindSpots, 3)
	for _, run := range results.BlindSpots {
		assert.Equal(t, "VERIFIED", run.Outcome, run.Scenario)
		assert.Equal(t, adjudicate.SilentIncorrectSuccess, run.Label, run.Scenario)
		assert.NotEmpty(t, run.Fired, run.Scenario)
	}
}

func TestWrongStateIsNeverSilentInParallel(t *testing.T) {
	long(t)
	var classes []string
	for _, class := range fixtures.Classes(fixtures.Corrupts) {
		classes = append(classes, string(class))
	}
	for _, run := range measure(t, Options{Sweep: true, Classes: classes, Sample: len(classes), Seed: 2, Arms: []string{Governed}, Parallel: 4}).Runs {
		assertGoverned(t, run)
	}
}

func TestRandomRunsReplayFromTheirCommands(t *testing.T) {
	long(t)
	runs := measure(t, Options{Random: 10, Seed: 3, Arms: []string{Governed}}).Runs
	require.Len(t, runs, 10)
	for _, run := range runs {
		assertGoverned(t, run)
	}
	run := slices.MaxFunc(runs, func(a, b Run) int { return len(a.Fired) - len(b.Fired) })
	require.Greater(t, len(run.Fired), 1)

	words := strings.Fields(run.Replay)
	o := Options{Benchmarks: words[2:3]}
	for pair := range slices.Chunk(words[3:], 2) {
		switch flag, value := pair[0], pair[1]; flag {
		case "--scale":
			o.Scale, _ = strconv.Atoi(value)
		case "--seed":
			o.Seed, _ = strconv.ParseUint(value, 10, 64)
		case "--fault":
			o.Faults = append(o.Faults, value)
		case "--arm":
			o.Arms = []string{value}
		}
	}
	again := measure(t, o).Runs[0]
	assert.Equal(t, run.Replay, again.Replay)
	assert.Equal(t, run.Fired, again.Fired)
	assert.Equal(t, run.Verdict, again.Verdict)
}

func TestASlowMachineEarnsLongerLimits(t *testing.T) {
	fired := func(class fixtures.Class, took time.Duration) fixtures.Log {
		return fixtures.Log{Fired: []fixtures.Firing{{Fault: fixtures.Fault{Class: class, Lag: 1}, Took: took}}}
	}
	limits := timing{timeout: time.Second, deadline: time.Second, quiet: time.Second}
	for name, c := range map[string]struct {
		log     fixtures.Log
		overdue int
		want    timing
	}{
		"one hang":           {fired(fixtures.CommitThenHang, 0), 1, limits},
		"a second time-out":  {fired(fixtures.CommitThenHang, 0), 2, timing{4 * time.Second, time.Second, time.Second, 0}},
		"an early time-out":  {fixtures.Log{}, 1, timing{4 * time.Second, time.Second, time.Second, 0}},
		"a prompt commit":    {fired(fixtures.LaggingCommit, time.Millisecond), 0, limits},
		"a starved commit":   {fired(fixtures.LaggingCommit, time.Second), 0, timing{time.Second, 4 * time.Second, time.Second, 0}},
		"a starved repeater": {fired(fixtures.LateDuplicate, time.Second), 0, timing{time.Second, time.Second, 4 * time.Second, 0}},
	} {
		longer, upset := limits.upset(c.log, c.overdue)
		assert.Equal(t, c.want, longer, name)
		assert.Equal(t, c.want != limits, upset, name)
	}
}

func TestADispatchThatTimesOutIsNoticed(t *testing.T) {
	s, _ := governedStage(t, StageOptions{Benchmark: "o2c_recon", Items: 1, Latency: 50 * time.Millisecond, Timeout: time.Millisecond})
	assert.Positive(t, s.dispatches.overdue)
	s, _ = governedStage(t, StageOptions{Benchmark: "o2c_recon", Items: 1})
	assert.Zero(t, s.dispatches.overdue)
}

func TestAFaultThatDoesNotFireIsAnError(t *testing.T) {
	p, err := newPlan(Options{Benchmarks: []string{"o2c_recon"}})
	require.NoError(t, err)
	l, err := newLab(t.Context(), t.TempDir(), p.tier)
	require.NoError(t, err)
	r := p.healthyRow(p.benchmarks[0], Swept).with(fixtures.Fault{Class: fixtures.Phantom, At: "result:nobody"})
	run, err := l.measure(t.Context(), cell{r, p, naiveArm(), 1})
	require.NoError(t, err)
	assert.Equal(t, adjudicate.Success, run.Label)
	assert.Equal(t, "the fault did not fire", run.failure())
}
