package runner_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

func TestLocalPathsStayOutOfEvidence(t *testing.T) {
	for want, provoke := range map[string]func(w *world, elsewhere string) *runner.Result{
		"trust.sealers of deployment.yaml": func(w *world, _ string) *runner.Result {
			w.author = w.keygen("stranger")
			return w.run()
		},
		"…/items.csv": func(w *world, elsewhere string) *runner.Result {
			_, err := os.ReadFile(filepath.Join(elsewhere, "items.csv"))
			return w.must(w.runner().Refuse(w.Context(), gate.Failure{Check: gate.CheckInputs, Message: err.Error()}))
		},
		"…/rates.csv": func(w *world, elsewhere string) *runner.Result {
			sheet := filepath.Join(elsewhere, "rates.csv")
			require.NoError(w, os.WriteFile(sheet, []byte("currency,rate\nEUR,1\n"), 0o644))
			w.extend("deployment.yaml", "  rates: {csv: '"+sheet+"'}\n")
			w.on("book T1", func(_ http.ResponseWriter, commit func()) {
				commit()
				assert.NoError(w, errors.Join(os.Remove(sheet), os.Mkdir(sheet, 0o755)))
			})
			return w.run()
		},
		"…/spool": func(w *world, elsewhere string) *runner.Result {
			w.on("book T1", func(out http.ResponseWriter, _ func()) {
				http.Error(out, "cannot write "+filepath.Join(elsewhere, "spool"), http.StatusUnprocessableEntity)
			})
			return w.run()
		},
	} {
		t.Run(filepath.Base(want), func(t *testing.T) {
			w := newWorld(t)
			r := provoke(w, t.TempDir())
			w.expect(r, r.Outcome)
			assert.Contains(t, w.read("out/journal.jsonl"), want)
			for _, file := range []string{"journal.jsonl", "result.json", "report.html"} {
				assert.NotContains(t, w.read("out/"+file), filepath.Dir(w.dir), file)
			}
		})
	}
}
