package benchmark

import (
	"context"
	"encoding/json"
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/benchmark/internal/beside"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

// A load says whether others work on a stage, and how much is watched there.
type load int

const (
	quiet load = iota
	busy
	// busyAndLarge puts more rows in the colleagues' table than are audited after every write.
	busyAndLarge
)

func (l load) oldDocuments() int {
	if l == busyAndLarge {
		return 520
	}
	return 0
}

// othersDir, within a stage, holds what the judge reads of the colleagues and the second run.
const othersDir = "others"

// The metrics of a busy run.
const (
	editsMetric  = "colleagues_edits"
	secondMetric = "second_run_writes"
	largeMetric  = "above_500_rows"
)

// traffic is the colleagues and the second run of one cell. They act at the runs' journal
// records and not by the clock, as the cell's name and the seed decide.
type traffic struct {
	load   load
	random *rand.Rand
	// serial is set if the first run works on one item at a time.
	serial bool
	second *beside.Run
	// result is the second run's, once it has finished, and dispatches times its writes.
	result     *runner.Result
	dispatches dispatchClock
	// secondWrites counts the second run's dispatches, and overlap those made before the first run closed.
	secondWrites atomic.Int64
	overlap      int64

	mu  sync.Mutex // guards err
	err error
}

// newTraffic returns nil for a quiet cell.
func (c cell) newTraffic() *traffic {
	if !c.Busy {
		return nil
	}
	name := fnv.New64a()
	name.Write([]byte(c.scenario.Name))
	t := &traffic{load: busy, random: rand.New(rand.NewPCG(c.Seed, name.Sum64())), serial: c.Parallel <= 1}
	if t.draw(3) == 0 {
		t.load = busyAndLarge
	}
	return t
}

func (t *traffic) draw(n int) int { return t.random.IntN(n) }

func (t *traffic) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = errors.Join(t.err, err)
}

// start begins the second run, a few records ahead, so that the first may open in the middle of one of its writes.
func (t *traffic) start(ctx context.Context, s *Stage, profile gate.Profile) {
	chores, turn := fixtures.DailyChores(), t.draw(100)
	t.second = beside.Overlapping(func(pause func()) {
		progress := func(e runner.Event) {
			t.dispatches.noteAround(e, s.timing.timeout, pause)
			if e.Kind == "delivered" {
				t.secondWrites.Add(1)
				// This chore races the first run's reads.
				turn++
				t.fail(s.Site.Do(chores[turn%len(chores)]))
			}
		}
		t.fail(s.withRunner(ctx, progress, func(r *runner.Runner, d *gate.Deployment) error {
			request, err := s.request(ctx, r, d, profile, s.data.second)
			if err == nil {
				t.result, err = r.Run(ctx, request)
			}
			return err
		}))
	})
	t.second.Advance(1 + t.draw(8))
}

// turn is what the others do after one of the first run's records.
func (t *traffic) turn(site *fixtures.Site, e runner.Event) {
	if e.Kind == "closed" {
		t.overlap = t.secondWrites.Load()
		return
	}
	if chores := fixtures.DailyChores(); t.draw(3) == 0 || e.Kind == "opened" {
		t.fail(site.Do(chores[t.draw(len(chores))]))
	}
	// Damage that comes after this edit must not pass under its stamp. That is knowable
	// only because the audit of this write reads the edit first.
	audited := e.Kind == "delivered" && t.load == busy && t.serial
	if audited && t.draw(4) == 0 && len(site.Log().Fired) == 0 {
		t.fail(site.Do(fixtures.NoteOnBystander))
	}
	t.second.Advance([]int{0, 0, 0, 0, 1, 1, 2}[t.draw(7)])
}

// finish lets the second run end, and writes the files from which the judge learns what the others did.
func (t *traffic) finish(s *Stage) error {
	if t.second.Finish(); t.err != nil {
		return t.err
	}
	s.dispatches.overdue += t.dispatches.overdue
	edits, err := json.Marshal(struct {
		Format int             `json:"format"`
		Edits  []fixtures.Edit `json:"edits"`
	}{1, s.Site.Edits()})
	dir := filepath.Join(s.dir, othersDir)
	return errors.Join(err, os.Mkdir(dir, 0o755),
		os.WriteFile(filepath.Join(dir, adjudicate.EditsFile), edits, 0o644),
		adjudicate.RecordSecond(dir, ClaimOf(t.result), !slices.ContainsFunc(firedFaults(s.Site.Log()), troublesOthers)))
}

// troublesOthers reports whether a fault gives another run a reason to stop.
func troublesOthers(f fixtures.Fault) bool {
	savesNothing := []fixtures.Class{fixtures.Phantom, fixtures.LateCommit, fixtures.Refused, fixtures.LoginExpired, fixtures.ServerError}
	return f.Class.Impact() != fixtures.Harmless && !slices.Contains(savesNothing, f.Class)
}

// describe adds to a run how much the others did.
func (t *traffic) describe(run *Run, site *fixtures.Site) {
	run.Metrics = map[string]float64{editsMetric: float64(len(site.Edits())), secondMetric: float64(t.overlap)}
	if t.load == busyAndLarge {
		run.Metrics[largeMetric] = 1
	}
	if t.result.Outcome != runner.Verified && run.Label == adjudicate.OverHalt && run.Reason == "" {
		run.Reason = "the second run: " + t.result.Reason
	}
	if run.Finishable && run.Label == adjudicate.Success && run.Writes > 20 && t.overlap == 0 {
		run.Error = "the second run made no write beside this one"
	}
}

// trafficTable says how much really went on, so that a clean result can be weighed.
func trafficTable(runs []Run) Table {
	t := Table{
		Title: "At work meanwhile", Note: "The second run's writes are those made before the judged run closed.",
		Header: []string{"benchmark", "runs", "above 500 rows", "colleagues' edits", "second run's writes"},
	}
	names, groups := groupBy(runs, func(run Run) string { return run.Benchmark })
	for _, name := range names {
		line := []string{name, strconv.Itoa(len(groups[name]))}
		for _, metric := range []string{largeMetric, editsMetric, secondMetric} {
			sum := 0
			for _, run := range groups[name] {
				sum += int(run.Metrics[metric])
			}
			line = append(line, strconv.Itoa(sum))
		}
		t.Rows = append(t.Rows, line)
	}
	return t
}
