package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/cmd/countersign/internal/historyview"
	"github.com/countersign/countersign/internal/testenv"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/runtype"
)

var historyPictures = flag.String("pictures", "", "a folder in which to keep screenshots of the history's page")

const markupKey = `<img src=x onerror="document.title='run'">`

func sampleHistory() *runner.History {
	const run = "20260302-091500-kdi2wg"
	fields := []runtype.HistoryField{
		{Name: "invoice", Value: "INV-2026-001042"}, {Name: "vendor", Value: "Müller & Söhne"}, {Name: "amount", Value: "1200000.50"},
	}
	writes := []runtype.HistoryWrite{{Step: "book", Verdict: "confirmed"}, {Step: "pay", Verdict: "unknown"}}
	h := &runner.History{Runs: []string{run}, Similar: []string{"inv 2026/1042"}, Events: []runtype.HistoryEvent{
		{Event: "set_aside", Reason: `it breaks the rule "cap"`, Fields: fields},
		{Event: "held", Outcome: runner.ReconciliationRequired, Reason: "pay: none of its records changed", Fields: fields, Writes: writes},
		{Event: "decided", Ruling: "resend", Reason: "The bank has no such payment."},
		{Event: "held", Outcome: runner.Verified, Encrypted: true, Writes: writes[:1]},
		{Event: "skipped", Reason: "run " + run + " had verified it"},
		{Event: "refused", Item: markupKey, Reason: strings.Repeat("W", 120)},
	}}
	for i := range h.Events {
		e := &h.Events[i]
		e.Time, e.Run, e.Workflow, e.By = time.Date(2026, 3, 2+i, 9, 15, 0, 0, time.UTC), run, "invoices", "Dana Okafor (key 7dd9a6e5d0c64e7d)"
		if e.Item == "" {
			e.Item = fields[0].Value
		}
	}
	h.Item = fields[0].Value
	return h
}

func TestTheHistorysPageInABrowser(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	browser, err := gui.Launch(t.Context(), gui.Options{LoopbackOnly: true})
	require.NoError(t, err)
	defer browser.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, historyview.HTML(w, sampleHistory()))
	}))
	defer server.Close()
	for _, width := range []int{390, 1280} {
		tab, err := browser.NewPage(t.Context(), gui.PageOptions{Width: width, Height: 1300})
		require.NoError(t, err)
		defer tab.Close()
		_, err = tab.Act(t.Context(), screen.Input{Verb: screen.Open, Text: server.URL})
		require.NoError(t, err)
		text := func(expression string) (text string) {
			require.NoError(t, tab.Evaluate(t.Context(), "String("+expression+")", &text))
			return text
		}
		assert.Equal(t, "0", text(`document.documentElement.scrollWidth - document.documentElement.clientWidth`), "it scrolls sideways")
		assert.Equal(t, markupKey, text(`document.querySelector("tbody tr:last-child .key").innerText`))
		assert.Equal(t, "1,1", text(`[".key bdi", ".values span:last-of-type bdi"].map(s => document.querySelector(s).getClientRects().length)`),
			"a key and an amount each stay on one line")
		for theme, background := range map[string]string{"light": "rgb(255, 255, 255)", "dark": "rgb(20, 24, 30)"} {
			require.NoError(t, chromedp.Do(tab.Context(), chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
				features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
				_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
				return err
			})))
			assert.Equal(t, background, text(`getComputedStyle(document.body).backgroundColor`))
			if *historyPictures != "" {
				shot, err := tab.CapturePNG(t.Context())
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(filepath.Join(*historyPictures, fmt.Sprint("history-", width, "-", theme, ".png")), shot, 0o644))
			}
		}
	}
}
