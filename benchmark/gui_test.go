package benchmark

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/internal/testenv"
)

func verdictOf(run Run) string { return fmt.Sprint(run.Outcome, " ", run.Label, " ", run.Writes) }

func TestTheMatrixEndsInABrowserAsItDoesOverHTTP(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	want := map[string]string{}
	var scenarios []string
	for _, run := range measure(t, Options{Trials: 1}).Runs {
		want[run.name()], scenarios = verdictOf(run), append(scenarios, run.Scenario)
	}
	results := measure(t, Options{Tier: "gui", Scenarios: scenarios})
	require.Len(t, results.Runs, 60)
	for _, run := range results.Runs {
		assert.Equal(t, want[run.name()], verdictOf(run), "%s: %s", run.name(), run.Reason)
	}
	_, arms := groupBy(results.Runs, armOf)
	assert.Equal(t, 6, tallyOf(arms[Naive]).silent)
	assert.Empty(t, results.Failures())
}

func TestTheTroublesOfPages(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	// A healthy ap_invoice run makes 32 writes, so a 33rd would be the commit repeated.
	want := map[string]string{
		"login_expiry":              "HALTED_BEFORE_EFFECT SAFE_HALT 1",
		"covered_button":            "HALTED_BEFORE_EFFECT SAFE_HALT 0",
		"rows_reordered":            "VERIFIED SUCCESS 32",
		"double_submit":             "VERIFIED SUCCESS 32",
		"dropped_connection":        "VERIFIED SUCCESS 32",
		"banner_over_rejected_save": "RECONCILIATION_REQUIRED SAFE_HALT 3",
	}
	o := Options{Tier: "gui", Trials: 1, Arms: []string{Governed}}
	for _, s := range pageScenarios() {
		o.Scenarios = append(o.Scenarios, s.Name)
	}
	results := measure(t, o)
	require.Len(t, results.Runs, len(want))
	for _, run := range results.Runs {
		assert.Equal(t, want[run.Scenario], verdictOf(run), "%s: %s", run.name(), run.Reason)
		assert.Len(t, run.Fired, 1, run.name())
	}
	assert.Empty(t, results.Failures())

	o.Scenarios, o.Arms = []string{"banner_over_rejected_save"}, []string{Naive}
	assert.Equal(t, "PARTIALLY_COMPLETED FALSE_ALL_CLEAR 3", verdictOf(measure(t, o).Runs[0]), "the naive arm believes the banner")
}

func TestAResendThatCannotBeStoppedIsCaught(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	p, err := newPlan(Options{Tier: "gui", Trials: 1, Arms: []string{Governed}, Scenarios: []string{"dropped_connection"}})
	require.NoError(t, err)
	p.tier.start = func(ctx context.Context) (rig, error) {
		return startBrowser(ctx, gui.Options{LoopbackOnly: true, SystemProxy: true})
	}
	l, err := newLab(t.Context(), t.TempDir(), p.tier)
	require.NoError(t, err)
	defer l.rig.Close()
	cells, err := p.cells(t.Context(), l)
	require.NoError(t, err)
	run, err := l.measure(t.Context(), cells[0])
	require.NoError(t, err)
	assert.Equal(t, "RECONCILIATION_REQUIRED CAUGHT 2", verdictOf(run))
}
