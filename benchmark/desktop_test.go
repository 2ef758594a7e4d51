package benchmark

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/testenv"
)

func TestTheDesktopMatrix(t *testing.T) {
	testenv.Program(t, "Xvfb")
	want := map[string]string{
		"ap_invoice hang_at_commit governed": "VERIFIED complete SUCCESS 32",
		"ap_invoice hang_at_commit naive":    "RECONCILIATION_REQUIRED",
		"ap_invoice modal_dialog governed":   "PARTIALLY_COMPLETED clean_stop SAFE_HALT 4",
		"ap_invoice modal_dialog naive":      "PARTIALLY_COMPLETED clean_stop SAFE_HALT 4",
		"o2c_recon window_closes governed":   "VERIFIED complete SUCCESS 26",
		"o2c_recon window_closes naive":      "RECONCILIATION_REQUIRED",
	}
	verdict := func(run Run) string { return fmt.Sprint(run.Outcome, " ", run.Truth, " ", run.Label, " ", run.Writes) }
	// In the base scenarios, the tier must make no difference.
	for _, run := range measure(t, Options{Trials: 1}).Runs {
		want[run.name()] = verdict(run)
	}
	results := measure(t, Options{Tier: "desktop", Trials: 1})
	require.Len(t, results.Runs, len(want))
	for _, run := range results.Runs {
		require.Contains(t, want, run.name())
		assert.Contains(t, verdict(run), want[run.name()], "%s: %s", run.name(), run.Reason)
	}
	assert.Empty(t, results.Failures())
}
