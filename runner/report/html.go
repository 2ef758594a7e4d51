package report

import (
	"embed"
	"html/template"
	"io"
	"slices"
	"sync"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

//go:embed page.html item.html page.css
var pageFiles embed.FS

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"count": count, "figure": figure, "rung": rungLabel,
		"tone":  func(o journal.Outcome) string { return groupOf(o).tone() },
		"minus": func(a, b int) int { return a - b },
		"clip":  func(text string) string { return clip(text, maxValue) },
	}).ParseFS(pageFiles, "*"))
})

// A browser lays out only the batches that a reader opens.
const batchSize = 500

type page struct {
	summary
	Cards []*card
	// Batches list the Listed items that have no card, and Skipped those that an earlier run did.
	Batches [][]item
	Listed  int
	Skipped [][]journal.Done
	carded  map[int]bool
}

// HasCard reports whether a link to an item has somewhere to go.
func (p page) HasCard(item int) bool { return p.carded[item] }

// Abridged reports whether a printout leaves some of the page's evidence folded.
func (p page) Abridged() bool {
	return slices.ContainsFunc(p.Cards, func(c *card) bool { return !c.Printed && len(c.Steps) > 0 })
}

// Needy counts the items of a batch that need attention.
func (page) Needy(batch []item) (n int) {
	for _, it := range batch {
		n += min(it.attention(), 1)
	}
	return n
}

// Amounts returns the item's decimal fields.
func (p page) Amounts(it item) (amounts []pair) {
	for _, field := range p.Totals.Fields {
		if v := it.row[field]; v.Type == gate.Decimal && isNumber(v.Text) {
			amounts = append(amounts, pair{field, grouped(v.Text)})
		}
	}
	return amounts
}

func writeHTML(w io.Writer, s source) error {
	r, err := s.load(nil)
	if err != nil {
		return err
	}
	cards, rest := choose(r.items())
	writes, err := r.gather(cards)
	if err != nil {
		return err
	}
	p := page{
		summary: r.summary(), Cards: cards, Listed: len(rest), carded: map[int]bool{},
		Batches: slices.Collect(slices.Chunk(rest, batchSize)), Skipped: slices.Collect(slices.Chunk(r.result.Skipped, batchSize)),
	}
	for _, c := range cards {
		p.carded[c.Number] = true
	}
	for i, d := range p.Doubts[:min(len(p.Doubts), maxDrawn)] {
		if write := writes[d.write]; write != nil {
			p.Doubts[i].Diffs = write.Diffs
		}
	}
	return pageTemplate().Execute(legibleWriter{w}, p)
}
