package browser_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/benchmark/conform"
	"github.com/countersign/countersign/benchmark/conform/browser"
	"github.com/countersign/countersign/internal/testenv"
)

func TestChromiumConforms(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	dir := t.TempDir()
	results, err := conform.Run(t.Context(), []conform.Suite{browser.Suite()}, conform.Options{Dir: dir, Progress: func(r conform.Record) { t.Log(r) }})
	require.NoError(t, err)
	t.Log(results.Summary())
	for _, c := range results.Cases {
		// big-tree warns when it is slow, as it is under the race detector.
		if c.Case != "big-tree" || c.Status != conform.Warn {
			assert.Equal(t, conform.Pass, c.Status, c)
		}
		if assert.NotEmpty(t, c.Evidence, c.Case) {
			assert.FileExists(t, filepath.Join(dir, c.Evidence[0]))
		}
	}
	assert.GreaterOrEqual(t, *results.Metrics["coreAxOnlyRatio"], 0.95)
}
