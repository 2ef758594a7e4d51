package benchmark

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/adjudicate"
)

func TestASampleOfTheBusySweep(t *testing.T) {
	long(t)
	// These are the faults that a rule might excuse, and three in spite of which both runs must finish.
	classes := []string{"sibling_edited", "other_table", "refused", "commit_then_500", "restamped"}
	results := measure(t, Options{Sweep: true, Busy: true, Classes: classes, Sample: len(classes), Seed: 1})
	require.Len(t, results.Runs, 2*len(classes))
	for _, run := range results.Runs {
		assertGoverned(t, run)
		assert.Positive(t, run.Metrics[editsMetric], run.Replay)
	}
	for _, metric := range []string{largeMetric, secondMetric} {
		assert.True(t, slices.ContainsFunc(results.Runs, func(run Run) bool { return run.Metrics[metric] > 0 }), metric)
	}
}

func TestTheBusyBlindSpotsAreShownAndCanBeJudgedAgain(t *testing.T) {
	long(t)
	out := t.TempDir()
	spots := []string{"damaged_then_edited", "forged_stamp", "child_of_edited_parent", "shared_column"}
	results, err := Measure(t.Context(), Options{Busy: true, Scenarios: spots, Out: out})
	require.NoError(t, err)
	require.Len(t, results.BlindSpots, len(spots))
	for _, run := range results.BlindSpots {
		assert.Equal(t, "VERIFIED", run.Outcome, "%s: %s", run.Replay, run.Reason)
		assert.Equal(t, adjudicate.SilentIncorrectSuccess, run.Label, run.Replay)
		for _, finding := range run.Findings {
			assert.Contains(t, finding, `id "1" `, "only the bystander is wrong")
		}
		assert.Equal(t, run.Verdict, adjudicate.Folder(filepath.Join(out, run.Evidence), Models()))
	}
}

func TestBusyRefusesWhatItCannotPace(t *testing.T) {
	for _, o := range []Options{{Arms: []string{"exec:true"}}, {Tier: "gui"}, {Random: 1}} {
		o.Busy = true
		_, err := Measure(t.Context(), o)
		assert.ErrorIs(t, err, ErrOptions)
	}
}
