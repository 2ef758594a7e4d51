package benchmark

import (
	"encoding/xml"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/internal/pagetest"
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

// swept adds to the sample a run of every class of fault on every arm.
func swept(t *testing.T) *Results {
	results := sample(t)
	like := *results.find("o2c_recon phantom_writeback naive")
	for _, class := range sweptClasses() {
		for _, arm := range []string{Naive, Readback, AlwaysHalt, Governed} {
			run := like
			run.Section, run.Class, run.Scenario, run.Arm = Swept, string(class), string(class)+"@adjust", arm
			if arm == Governed {
				run.Label = adjudicate.Caught
			}
			results.Runs = append(results.Runs, run)
		}
	}
	return results
}

func TestThePageExplainsEachArmAndClass(t *testing.T) {
	page := html.UnescapeString(saved(t, swept(t), "report.html"))
	for _, class := range sweptClasses() {
		require.NotEmpty(t, aboutClass(string(class)), class)
		assert.Contains(t, page, string(class)+"<small>"+aboutClass(string(class)))
	}
	for arm, words := range map[string]string{Naive: "Runs the", Readback: "Reads back", Governed: "Countersign's", AlwaysHalt: "The control"} {
		assert.Contains(t, page, "<dt>"+arm+"</dt><dd>"+words)
	}
}

func TestThePageInABrowser(t *testing.T) {
	browser := pagetest.Launch(t)
	results := swept(t)
	results.find("o2c_recon phantom_writeback naive").Reason = hostile
	page := saved(t, results, "report.html")

	t.Run("a cell opens to its evidence, and closes again", func(t *testing.T) {
		const finding = "summary was written although items are unfinished"
		tab := browser.Open(t, 1280, page)
		assert.Contains(t, tab.Shown("body"), "PASSED")
		assert.NotContains(t, tab.Shown("body"), finding)
		for _, key := range []string{kb.Escape, kb.Enter} {
			cell := tab.Text(`{ const a = document.querySelector(".map a.SILENT_INCORRECT_SUCCESS"); a.focus(); a.id }`)
			tab.Type(kb.Enter)
			tab.Await(`document.activeElement.className == "close"`)
			for _, words := range []string{finding, "countersign bench o2c_recon --scenario phantom_writeback --arm naive", "<img src=x"} {
				assert.Contains(t, tab.Shown("body"), words)
			}
			tab.Type(key)
			tab.Await(`!document.querySelector("aside:target")`)
			assert.NotContains(t, tab.Shown("body"), finding)
			assert.Equal(t, cell, tab.Text("document.activeElement.id"), key)
		}
	})

	t.Run("row names stay in view", func(t *testing.T) {
		tab := browser.Open(t, 390, page)
		assert.Positive(t, tab.Number(`Math.max(...[...document.querySelectorAll(".scroll")].map(s => (s.scrollLeft = 9999, Math.round(s.scrollLeft))))`))
		assert.Zero(t, tab.Number(`[...document.querySelectorAll("tbody th")].filter(th => th.getBoundingClientRect().left < 0).length`))
	})

	t.Run("dark", func(t *testing.T) { browser.Open(t, 1280, page).CheckThemes() })

	t.Run("print", func(t *testing.T) {
		text, _ := browser.Open(t, 1280, page).Printed()
		assert.GreaterOrEqual(t, strings.Count(text, "CAUGHT1/1"), len(sweptClasses()), "the governed column is the last")
	})
}
