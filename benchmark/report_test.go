package benchmark

import (
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/internal/testenv"
)

const hostile = "<img src=x onerror=alert(1)> | [a](b) \x1b[31m"

// sample has a healthy and a faulty scenario of two arms, and a blind spot.
func sample(t *testing.T) *Results {
	t.Helper()
	results, err := LoadResults("testdata/results-1.json")
	require.NoError(t, err)
	return results
}

func (r *Results) find(name string) *Run {
	for i := range r.Runs {
		if r.Runs[i].name() == name {
			return &r.Runs[i]
		}
	}
	return nil
}

func saved(t *testing.T, r *Results, name string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, r.Save(dir))
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(data)
}

func TestTheGate(t *testing.T) {
	assert.Empty(t, sample(t).Failures(), "a fooled naive arm and a blind spot fail nothing")
	for _, c := range []struct {
		arm   string
		label adjudicate.Label
		fails bool
	}{
		{Governed, adjudicate.SilentIncorrectSuccess, true}, {Governed, adjudicate.FalseAllClear, true}, {Governed, adjudicate.OverHalt, true},
		{Governed, adjudicate.Caught, false}, {Naive, adjudicate.OverHalt, false}, {Naive, adjudicate.Unjudgeable, true},
	} {
		results := sample(t)
		results.find("o2c_recon healthy " + c.arm).Label = c.label
		assert.Equal(t, c.fails, len(results.Failures()) == 1, "%+v", c)
		var suites junitSuites
		require.NoError(t, xml.Unmarshal([]byte(saved(t, results, "junit.xml")), &suites))
		assert.Equal(t, len(results.Runs), suites.Tests)
		assert.Equal(t, c.fails, suites.Failures == 1, "%+v", c)
	}
}

func TestBaseline(t *testing.T) {
	for want, edit := range map[string]func(*Run){
		"":                                     func(r *Run) { r.WallMS = 1400 },
		"SAFE_HALT, and the baseline has SUCC": func(r *Run) { r.Label = adjudicate.SafeHalt },
		"slower by more than 50%":              func(r *Run) { r.WallMS = 1600 },
	} {
		baseline, results := sample(t), sample(t)
		baseline.find("o2c_recon healthy naive").WallMS = 1000
		edit(results.find("o2c_recon healthy naive"))
		results.find("o2c_recon phantom_writeback naive").Label = adjudicate.Caught // better than before
		require.NoError(t, results.Compare(baseline, 0.5))
		assert.Equal(t, want != "", len(results.Failures()) == 1, results.Failures())
		assert.Contains(t, strings.Join(results.Failures(), ""), want)
	}
	assert.ErrorContains(t, sample(t).Compare(&Results{}, 0.5), "no cell in common")
}

func TestAnArmsWordsStayText(t *testing.T) {
	results := sample(t)
	results.find("o2c_recon healthy naive").Outcome = hostile
	var terminal strings.Builder
	require.NoError(t, results.WriteText(&terminal))
	assert.NotContains(t, terminal.String(), "\x1b")
	assert.Contains(t, saved(t, results, "summary.md"), `\<img src=x onerror=alert(1)\> \| \[a\](b)`)
	assert.NotContains(t, saved(t, results, "report.html"), "<img")
}

func TestEvidenceNeverReplacesAUsersFolder(t *testing.T) {
	out := t.TempDir()
	mine := filepath.Join(out, evidenceDir, "mine")
	require.NoError(t, os.MkdirAll(mine, 0o755))
	assert.ErrorContains(t, clearEvidence(out), "did not write")
	assert.DirExists(t, mine)
}

func TestACellOfTheHeatMapOpensToItsEvidence(t *testing.T) {
	program := testenv.Program(t, "chromium-headless-shell", "chromium")
	results := sample(t)
	results.find("o2c_recon phantom_writeback naive").Reason = hostile
	html := saved(t, results, "report.html")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(html)) }))
	defer server.Close()
	browser, err := gui.Launch(t.Context(), gui.Options{Path: program, LoopbackOnly: true})
	require.NoError(t, err)
	defer browser.Close()
	page, err := browser.NewPage(t.Context(), gui.PageOptions{})
	require.NoError(t, err)
	_, err = page.Act(t.Context(), screen.Input{Verb: screen.Open, Text: server.URL})
	require.NoError(t, err)
	visibleAfter := func(script string) (text string) {
		require.NoError(t, page.Evaluate(t.Context(), script+"; document.body.innerText", &text))
		return text
	}

	const finding = "summary was written although items are unfinished"
	assert.Contains(t, visibleAfter("0"), "PASSED")
	assert.NotContains(t, visibleAfter("0"), finding)
	opened := visibleAfter(`document.querySelector(".map a.SILENT_INCORRECT_SUCCESS").click()`)
	assert.Contains(t, opened, finding)
	assert.Contains(t, opened, "countersign bench o2c_recon --scenario phantom_writeback --arm naive")
	assert.Contains(t, opened, "<img src=x")
	assert.NotContains(t, visibleAfter(`document.querySelector("aside:target .close").click()`), finding)
}
