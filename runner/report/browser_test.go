package report_test

import (
	"bytes"
	"context"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/ledongthuc/pdf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/internal/testenv"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

var pictures = flag.String("pictures", "", "a folder in which to keep a screenshot of each page, and the printed page")

func keep(t *testing.T, name string, data []byte) {
	if *pictures != "" {
		require.NoError(t, os.WriteFile(filepath.Join(*pictures, name), data, 0o644))
	}
}

// A reader is a browser tab that shows one report.
type reader struct {
	*testing.T
	tab *gui.Page
}

// read opens a report, and fails the test if the page asks for anything more.
func read(t *testing.T, tab *gui.Page, html string) reader {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, html)
	}))
	r := reader{t, tab}
	t.Cleanup(func() {
		server.Close()
		assert.EqualValues(t, 1, requests.Load(), "the page needs nothing but itself")
	})
	_, err := tab.Act(t.Context(), screen.Input{Verb: screen.Open, Text: server.URL})
	require.NoError(t, err)
	assert.Zero(t, r.number(`performance.getEntriesByType("resource").length`))
	assert.Zero(t, r.number(`document.querySelectorAll('script, iframe, object, [src]:not([src^="data:"]), [href]:not([href^="#"], [href^="data:"])').length`))
	assert.Empty(t, r.text(`[...document.links].map(a => a.hash).filter(id => !document.querySelector(id)).join()`), "links that lead nowhere")
	assert.Zero(t, r.number(`document.documentElement.scrollWidth - document.documentElement.clientWidth`), "the page scrolls sideways")
	if *pictures != "" {
		shot, err := tab.CapturePNG(t.Context())
		require.NoError(t, err)
		keep(t, filepath.Base(t.Name())+".png", shot)
	}
	return r
}

func (r reader) text(expression string) (text string) {
	require.NoError(r, r.tab.Evaluate(r.Context(), expression, &text))
	return text
}

func (r reader) number(expression string) (n int) {
	require.NoError(r, r.tab.Evaluate(r.Context(), expression, &n))
	return n
}

// shown returns the visible text of the first element that a selector finds.
func (r reader) shown(selector string) string {
	return r.text(`document.querySelector("` + selector + `").innerText`)
}

// printed returns the text of the page as a PDF, without its spaces.
func (r reader) printed() (text string, pages int) {
	// The PDF reader cannot decode the fonts that Chromium makes of some others.
	r.text(`document.body.style.fontFamily = "DejaVu Sans"`)
	var printout page.PrintToPDFResult
	require.NoError(r, chromedp.Do(r.tab.Context(), chromedp.Func(func(ctx context.Context, tab *chromedp.Target) (err error) {
		printout, err = cdp.Call(ctx, tab, page.PrintToPDF, page.PrintToPDFParams{})
		return err
	})))
	keep(r.T, "printed.pdf", printout.Data)
	document, err := pdf.NewReader(bytes.NewReader(printout.Data), int64(len(printout.Data)))
	require.NoError(r, err)
	plain, err := document.GetPlainText()
	require.NoError(r, err)
	data, err := io.ReadAll(plain)
	require.NoError(r, err)
	return strings.Join(strings.Fields(string(data)), ""), document.NumPage()
}

func TestThePageInABrowser(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	browser, err := gui.Launch(t.Context(), gui.Options{LoopbackOnly: true})
	require.NoError(t, err)
	defer browser.Close()
	open := func(width int) *gui.Page {
		tab, err := browser.NewPage(t.Context(), gui.PageOptions{Width: width, Height: 1600})
		require.NoError(t, err)
		t.Cleanup(func() { tab.Close() })
		return tab
	}
	desk := open(1000)

	for _, e := range endings() {
		t.Run(e.name, func(t *testing.T) {
			r := read(t, desk, e.run(t).report(report.HTML))
			assert.Regexp(t, `(?s)^`+string(e.outcome)+`.+What to do next`, r.shown("section"))
			visible := r.shown("body")
			for _, words := range e.says {
				assert.Contains(t, visible, words)
			}
		})
	}

	t.Run("markup", func(t *testing.T) {
		r := read(t, desk, awkward(t, markup).report(report.HTML))
		assert.Contains(t, r.text("document.title"), markup)
		assert.Equal(t, markup, r.shown("#item1 summary b"))
		assert.Equal(t, markup, r.shown("#doubts .wrong"))
	})

	t.Run("narrow", func(t *testing.T) {
		r := read(t, open(400), awkward(t, strings.Repeat("W", 300)).report(report.HTML))
		assert.Contains(t, r.shown("h1"), "does not hold")
	})

	t.Run("screens", func(t *testing.T) {
		r := read(t, desk, onScreen(refunds(t, "1.00")).report(report.HTML))
		assert.Equal(t, "300,301", r.text(`[...document.images].map(image => image.naturalWidth).join()`))
		assert.Contains(t, r.shown("#screen"), "2 of 3 clicks (66%)")
		assert.Contains(t, r.shown("#item1 .actions"), "its text (ocr) Healed")
	})

	t.Run("print", func(t *testing.T) {
		r := read(t, desk, refunds(t, "1.00", "2.00", "3.00", "4.00").open().finish(1, 4).close().report(report.HTML))
		require.NotContains(t, r.shown("body"), "POST /orders/A-4/refund", "evidence starts folded")
		text, pages := r.printed()
		for _, words := range []string{"All4itemsaredone", "POST/orders/A-4/refund", "Page1of"} {
			assert.Contains(t, text, words)
		}
		assert.LessOrEqual(t, pages, 5)
	})

	t.Run("large", func(t *testing.T) {
		const items = 10_000
		b := refunds(t, slices.Repeat([]string{"10.01"}, items)...).open().finish(1, 210)
		b.mark(journal.Started, items).refund(items, write{verdict: journal.Conflicting, paid: "100.10"})
		html := b.stop(items, journal.ByDoubt, "refund: db.refunds is not as declared").close().report(report.HTML)
		assert.Less(t, len(html), 3<<20)
		r := read(t, desk, html)
		assert.Regexp(t, `^A-10000\s`, r.shown("#items details"), "what needs attention comes first")
		assert.Regexp(t, `Items in\s+10,000\s+100,100.00`, r.shown("#totals"))
		assert.Contains(t, r.shown("#items"), "--format csv")
		assert.Equal(t, items, r.number(`document.querySelectorAll("#items .item, #items .batch tbody tr").length`))
		assert.Less(t, r.number(`document.querySelectorAll(".printed").length`), 110, "a printout has a bound")
		assert.Less(t, r.number("document.documentElement.scrollHeight"), 15_000)
	})
}
