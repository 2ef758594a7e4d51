package conform_test

import (
	"context"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/benchmark/conform"
)

// A lax screen takes any input, and moves the pointer for one aimed at a point.
type lax struct{ pointerMoves int }

func (*lax) Snapshot(context.Context) (*screen.Snapshot, error) {
	return &screen.Snapshot{Nodes: []screen.Node{{Ref: "1", Parent: -1, Role: "button", Name: "Go"}}}, nil
}

func (l *lax) Act(_ context.Context, in screen.Input) (screen.Revision, error) {
	if in.At.Point != nil {
		l.pointerMoves++
	}
	return 1, nil
}

func (*lax) Capture(context.Context) (image.Image, error) {
	return image.NewGray(image.Rect(0, 0, 1, 1)), nil
}
func (*lax) Close() error { return nil }

func byRef(t *conform.Trial) { t.Do(&lax{}, conform.Click("Go")) }

func byPixels(t *conform.Trial) {
	s := &lax{}
	t.Witness = func() string { return strconv.Itoa(s.pointerMoves) }
	shot, _ := t.Capture(s)
	t.Act(s, screen.Input{Verb: screen.Click, At: conform.Middle(shot.Bounds())})
}

func suite(missing error, cases ...conform.Case) []conform.Suite {
	start := func(context.Context) (string, func() error, error) {
		return "lax", func() error { return nil }, missing
	}
	return []conform.Suite{{Tier: "sample", Start: start, Cases: cases}}
}

func TestMetricsComeFromTheRecords(t *testing.T) {
	dir := t.TempDir()
	results, err := conform.Run(t.Context(), suite(nil,
		conform.Case{Name: "click", Run: byRef},
		conform.Case{Name: "pixels", Run: byPixels, Probe: true},
		conform.Case{Name: "keys", Run: func(t *conform.Trial) {
			t.Act(&lax{}, screen.Input{Verb: screen.Keys})
			t.Refused(&lax{}, conform.Click("Go"), screen.Covered)
			t.Warnf("never reached")
		}},
	), conform.Options{Dir: dir})
	require.NoError(t, err)
	for name, want := range map[string]float64{
		"axOnlyRatio": 0.3333, "coreAxOnlyRatio": 1, "visionFallbackRatio": 0.6667, "axExecutionRatio": 0.5,
		"primitivePassRatio": 0, "capabilityPassRatio": 1, "stealthCompatibleRatio": 0,
	} {
		assert.Equal(t, want, *results.Metrics[name], name)
	}
	assert.Nil(t, results.Metrics["batchPassRatio"])
	assert.ErrorContains(t, results.Err(false), "1 of 3 cases failed")
	assert.Contains(t, results.Summary(), "goal missed: primitivePassRatio is 0, below 1")

	saved, err := conform.Load(filepath.Join(dir, "results.json"))
	require.NoError(t, err)
	assert.Equal(t, results, saved)
}

func TestBaseline(t *testing.T) {
	for want, c := range map[string]conform.Case{
		"":                                  {Name: "click", Run: byRef},
		"axExecutionRatio went from 1 to 0": {Name: "click", Run: byPixels},
		"went from pass to warn":            {Name: "click", Run: func(t *conform.Trial) { t.Warnf("a limit") }},
		"nothing could be compared":         {Name: "new", Run: byRef},
	} {
		results, err := conform.Run(t.Context(), suite(nil, c), conform.Options{Dir: t.TempDir(), Baseline: "testdata/results.json"})
		require.NoError(t, err)
		if want == "" {
			assert.NoError(t, results.Err(false))
		} else {
			assert.ErrorContains(t, results.Err(false), want)
		}
	}
}

func TestAMissingProgramSkipsAndProvesNothing(t *testing.T) {
	missing := fmt.Errorf("%w: install chromium", conform.ErrMissing)
	results, err := conform.Run(t.Context(), suite(missing, conform.Case{Name: "click", Run: byRef}), conform.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	assert.Equal(t, conform.Skip, results.Cases[0].Status)
	assert.ErrorContains(t, results.Err(false), "install chromium")
}

func TestBadOptions(t *testing.T) {
	goals := filepath.Join(t.TempDir(), "goals.json")
	require.NoError(t, os.WriteFile(goals, []byte(`{"format": 1, "metrics": {"axOnlyRato": {}}}`), 0o600))
	for want, o := range map[string]conform.Options{
		"axOnlyRatio":          {Goals: goals},
		"no conformance cases": {Baseline: goals},
	} {
		_, err := conform.Run(t.Context(), suite(nil, conform.Case{Name: "click", Run: byRef}), o)
		assert.ErrorContains(t, err, want)
	}
}
