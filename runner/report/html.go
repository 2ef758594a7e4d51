package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/runner/internal/journal"
)

//go:embed page.html sections.html item.html page.css
var pageFiles embed.FS

//go:embed page.js
var pageScript string

var pageTemplate = sync.OnceValue(func() *template.Template {
	digest := sha256.Sum256([]byte(pageScript))
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"count": count, "figure": figure, "rung": rungLabel, "plain": plainWords, "whole": whole,
		"tone":       func(o journal.Outcome) string { return groupOf(o).tone() },
		"minus":      func(a, b int) int { return a - b },
		"clip":       func(text string) string { return clip(text, maxValue) },
		"script":     func() template.JS { return template.JS(pageScript) },
		"scriptHash": func() string { return base64.StdEncoding.EncodeToString(digest[:]) },
	}).ParseFS(pageFiles, "*"))
})

// breakable matches what a browser would break at a hyphen, such as INV-7, -12.50 or --out.
var breakable = regexp.MustCompile(`\S*(-\S*\d|\d\S*-|--)\S*`)

// whole writes text so that each key, date and amount in it stays on one line, if it fits on one.
func whole(text string) template.HTML {
	return template.HTML(breakable.ReplaceAllString(template.HTMLEscapeString(text), `<span class="whole">$0</span>`))
}

const (
	// A browser lays out only the batches that a reader opens. Folding each item as well would triple the time to load.
	batchSize = 100
	// A page with more items than this gets a search box.
	fewItems = 20
	// So many incidents are in the verdict. The rest are folded beneath them.
	topIncidents = 5
)

type page struct {
	summary
	book          *book
	Number, Pages int
	Cards         []*card
	// Batches hold the page's other items.
	Batches [][]*card
	// Others are the later pages, on the first.
	Others []otherPage
}

type otherPage struct {
	Number int
	Link   string
	Items  []item
}

// Link is the address of an item's evidence, or empty if the report has none.
func (p page) Link(item int) string {
	switch on := p.book.pageOf(item); {
	case item == 0 || p.Only != "" && !p.book.carded[item]:
		return ""
	case on != p.Number:
		return fmt.Sprintf("%s#item%d", p.book.linkTo(on), item)
	}
	return fmt.Sprintf("#item%d", item)
}

// Home is the address of the first page.
func (p page) Home() string { return p.book.linkTo(1) }

// Searchable reports whether there are too many items to find one by eye.
func (p page) Searchable() bool {
	return p.Only == "" && len(p.book.cards)+len(p.book.rest)+len(p.Skipped)+len(p.SetAside) > fewItems
}

// A linkedIncidents is some incidents, and the page that gives their links.
type linkedIncidents struct {
	Page page
	List []incident
}

// Top returns the first incidents, and Folded the rest.
func (p page) Top() linkedIncidents {
	return linkedIncidents{p, p.Incidents[:min(len(p.Incidents), topIncidents)]}
}
func (p page) Folded() linkedIncidents { return linkedIncidents{p, p.Incidents[len(p.Top().List):]} }

type linkedSuspects struct {
	Page page
	*suspectList
}

// Linked gives a list of suspects its links.
func (p page) Linked(l *suspectList) linkedSuspects { return linkedSuspects{p, l} }

// SkippedBatches divides the items that an earlier run did.
func (p page) SkippedBatches() [][]journal.Done {
	return slices.Collect(slices.Chunk(p.Skipped, batchSize))
}

// Needy counts the items of a batch that need attention.
func (page) Needy(batch []*card) (n int) {
	for _, c := range batch {
		n += min(c.attention(), 1)
	}
	return n
}

// Last returns the last item of a batch.
func (page) Last(batch []*card) *card { return batch[len(batch)-1] }

// A heading is what a list shows of an item while it is folded.
type heading struct {
	item
	Amounts []pair
}

// Heading adds the item's money to it.
func (p page) Heading(c *card) heading {
	h := heading{item: c.item}
	for _, a := range p.book.run.amountsOf(c.row) {
		h.Amounts = append(h.Amounts, pair{a.Field, strings.TrimSpace(a.String() + " " + a.Currency)})
	}
	return h
}
