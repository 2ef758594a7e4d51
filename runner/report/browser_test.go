package report_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pagetest"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

// brokenWords lists the keys and amounts that are spread over two lines or lie outside the screen, with everything unfolded.
const brokenWords = `{
	document.querySelectorAll("details").forEach(d => d.open = true);
	const broken = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/INV-[\d-]+|[\d,]+\.\d\d\b/g)) {
		const range = new Range();
		range.setStart(texts.currentNode, word.index);
		range.setEnd(texts.currentNode, word.index + word[0].length);
		const boxes = [...range.getClientRects()];
		if (boxes.some(b => b.top != boxes[0].top || b.right > innerWidth)) broken.push(texts.currentNode.parentElement.outerHTML);
	}
	broken.join("\n");
}`

func search(tab pagetest.Tab, key string) {
	tab.Text(`{ const input = document.querySelector("#find input"); input.focus(); input.value = "" }`)
	tab.Type(key + kb.Enter)
}

func TestThePageInABrowser(t *testing.T) {
	browser := pagetest.Launch(t)
	desk, phone := browser.Tab(t, 1280), browser.Tab(t, 390)

	for _, e := range endings() {
		t.Run(e.name, func(t *testing.T) {
			tab := desk.Show(t, e.run(t).report(report.HTML))
			assert.Regexp(t, `(?s)^`+string(e.outcome)+`.+What to do next`, tab.Shown("section"))
			visible := tab.Shown("body")
			for _, words := range e.says {
				assert.Contains(t, visible, words)
			}
			for _, words := range e.atTop {
				assert.Contains(t, tab.Shown("#verdict"), words)
			}
			assert.NotRegexp(t, `(?i)waiver|profile\s+standard|its effects`, visible)
			assert.Equal(t, e.run(t).state.Decisions != nil, strings.Contains(tab.Text("document.title"), "signed decision"))
		})
	}

	t.Run("markup", func(t *testing.T) {
		tab := desk.Show(t, awkward(t, markup).report(report.HTML))
		assert.Contains(t, tab.Text("document.title"), markup)
		assert.Equal(t, markup, tab.Shown("#item1 summary b"))
		assert.Equal(t, markup, tab.Shown("#doubts .wrong"))
	})

	t.Run("narrow", func(t *testing.T) {
		assert.Contains(t, phone.Show(t, awkward(t, strings.Repeat("W", 300)).report(report.HTML)).Shown("h1"), "does not hold")
		tab := phone.Show(t, international(t).report(report.HTML))
		assert.Regexp(t, `12,345,678.90 EUR`, tab.Shown("#written"))
		assert.Empty(t, tab.Text(brokenWords))
	})

	t.Run("commands keep their spaces", func(t *testing.T) {
		for _, tab := range []pagetest.Tab{desk, phone} {
			shown := tab.Show(t, endingNamed("halted").run(t).report(report.HTML)).Shown(".next code")
			assert.Equal(t, "countersign resume r-7 --deployment DEPLOYMENT --out FOLDER", shown)
		}
	})

	t.Run("themes", func(t *testing.T) { desk.Show(t, international(t).report(report.HTML)).CheckThemes() })

	t.Run("branches", func(t *testing.T) {
		tab := desk.Show(t, branching(t).report(report.HTML))
		assert.Regexp(t, `(?s)A-2.+Verified\s+enter, hold$`, tab.Shown("#item2 summary"))
		assert.Equal(t, "hold", tab.Shown("#item2 .path b"))
		assert.Regexp(t, `enter, refund\s+2\s+4.00\s+enter, hold\s+1\s+20.00`, tab.Shown("#paths"))
	})

	t.Run("screens", func(t *testing.T) {
		tab := desk.Show(t, onScreen(refunds(t, "1.00")).report(report.HTML))
		assert.Equal(t, "300,301", tab.Text(`[...document.images].map(image => image.naturalWidth).join()`))
		assert.Contains(t, tab.Shown("#screen"), "2 of 3 clicks (66%)")
		assert.Contains(t, tab.Shown("#item1 .actions"), "its text (ocr) Healed")
	})

	t.Run("print, without scripts", func(t *testing.T) {
		const items = 205
		tab := browser.Tab(t, 1280)
		tab.DisableScripts()
		tab.Show(t, refunds(t, slices.Repeat([]string{"1.00"}, items)...).open().finish(1, items).close().report(report.HTML))
		require.NotContains(t, tab.Shown("body"), "POST /orders/A-4/refund", "evidence starts folded")
		assert.NotContains(t, tab.Shown("body"), "Find an item")
		text, _ := tab.Printed()
		for item := 1; item <= items; item++ {
			require.True(t, strings.Contains(text, fmt.Sprintf("POST/orders/A-%d/refund", item)), "item %d is not printed", item)
		}
		assert.True(t, strings.Contains(text, "Page1of"))
	})

	t.Run("large", func(t *testing.T) {
		const items = 10_003
		b := refunds(t, slices.Repeat([]string{"10.01"}, items)...).open().finish(1, 210).finish(9_999, 10_001)
		b.mark(journal.Started, items).refund(items, write{verdict: journal.Conflicting, paid: "100.10"})
		b.stop(items, journal.ByDoubt, "refund: db.refunds is not as declared").close()
		files := map[string]string{}
		require.NoError(t, report.WritePages(b.folder, "a #1.html", func(name string, fill func(io.Writer) error) error {
			var page strings.Builder
			err := fill(&page)
			files[name] = page.String()
			return err
		}))
		require.Len(t, files, 2)
		tab := browser.Tab(t, 1280)
		tab.Go(pagetest.Serve(t, files) + "a%20%231.html")
		assert.Regexp(t, `^A-10003\s`, tab.Shown("#items details"), "what needs attention comes first")
		assert.Regexp(t, `Items in\s+10,003\s+100,130.03`, tab.Shown("#totals"))
		assert.Equal(t, 10_001, tab.Number(`document.querySelectorAll(".item").length`))
		assert.Empty(t, tab.Shown("#item9999"), "a batch starts folded")
		search(tab, "a-9999")
		assert.Contains(t, tab.Shown("#item9999"), `New record in db.refunds: order_id = "A-9999", amount = "10.01"`)
		search(tab, "A-10001")
		tab.Await(`document.title.endsWith("page 2") && document.querySelector("#item10001")?.checkVisibility()`)
		assert.Contains(t, tab.Shown("#item10001"), "POST /orders/A-10001/refund")
		assert.Equal(t, 2, tab.Number(`document.querySelectorAll(".item").length`))
	})
}
