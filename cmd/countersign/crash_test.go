//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/runner"
)

func crashedBenchmarks() []string { return []string{"ap_invoice", "o2c_recon"} }

// A crashCount tallies how killed runs were finished.
type crashCount struct{ kills, unbegun, decided atomic.Int32 }

func (c *crashCount) report(t *testing.T, what string) {
	t.Cleanup(func() {
		kills, unbegun, decided := c.kills.Load(), c.unbegun.Load(), c.decided.Load()
		t.Logf("%s: %d kills; %d before the run began, %d finished by resume alone, %d by one decision", what, kills, unbegun, kills-unbegun-decided, decided)
	})
}

// finish takes a killed run to VERIFIED, and reports whether that took a decision.
func (r *rig) finish(c *crashCount) (decided bool) {
	c.kills.Add(1)
	defer r.requireComplete()
	runs := r.runs()
	if len(runs) == 0 {
		c.unbegun.Add(1)
		require.Zero(r, r.startRun("", "out").wait(), "a run that never began has not used its authorization")
		return false
	}
	run := runs[0].Run
	result := r.resume(run)
	if decided = result.Outcome != runner.Verified; decided {
		c.decided.Add(1)
		var doubts runner.Doubts
		require.Equal(r, exitInDoubt, r.do(&doubts, "reconcile", run))
		require.Len(r, doubts.Doubts, 1, result.Reason)
		require.Empty(r, doubts.Doubts[0].Delivery, "only a kill between intent and delivery leaves a doubt")
		require.Zero(r, r.do(&doubts, "reconcile", run, "--resend", doubts.Doubts[0].ID, "--reason", "not in the log", "--key", filepath.Join(r.Keys, "controller.key")))
		result = r.resume(run)
	}
	require.Equal(r, runner.Verified, result.Outcome, result.Reason)
	return decided
}

// healthy runs a benchmark unharmed, and returns its journal's kinds and its duration.
func healthy(t *testing.T, program, name string) (kinds []string, took time.Duration) {
	r := newRig(t, program, benchmark.StageOptions{Benchmark: name})
	began := time.Now()
	require.Zero(t, r.startRun("", "out").wait())
	took = time.Since(began)
	journal, err := os.ReadFile(filepath.Join(r.dir, "out", "journal.jsonl"))
	require.NoError(t, err)
	for line := range strings.Lines(string(journal)) {
		var entry struct{ Kind string }
		require.NoError(t, json.Unmarshal([]byte(line), &entry))
		kinds = append(kinds, entry.Kind)
	}
	return kinds, took
}

func killAtEveryBoundary(t *testing.T, program string) {
	for _, name := range crashedBenchmarks() {
		kinds, _ := healthy(t, program, name)
		c := &crashCount{}
		c.report(t, name)
		for i, kind := range kinds {
			t.Run(fmt.Sprintf("%s after %d %s", name, i+1, kind), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, program, benchmark.StageOptions{Benchmark: name})
				require.Equal(t, -1, r.startRun(fmt.Sprint("COUNTERSIGN_CRASH_AFTER=", i+1), "out").wait())
				assert.Equal(t, kind == "intent", r.finish(c))
			})
		}
	}
}

func killAtRandom(t *testing.T, program string) {
	for _, name := range crashedBenchmarks() {
		_, took := healthy(t, program, name)
		c := &crashCount{}
		c.report(t, name)
		for seed := range uint64(100) {
			t.Run(fmt.Sprintf("%s seed %d", name, seed), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(seed, 0))
				// A run that ends before its kill proves nothing, so it is tried again, sooner.
				for within := took; ; within /= 2 {
					r := newRig(t, program, benchmark.StageOptions{Benchmark: name})
					p := r.startRun("", "out")
					timer := time.AfterFunc(time.Duration(random.Float64()*float64(within)), func() { _ = p.Process.Kill() })
					code := p.wait()
					if timer.Stop(); code != 0 {
						require.Equal(t, -1, code, p.stderr.String())
						r.finish(c)
						return
					}
				}
			})
		}
	}
}
