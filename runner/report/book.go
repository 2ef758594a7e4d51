package report

import (
	"fmt"
	"io"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/runner/internal/journal"
)

// pageSize is how many items of the worklist one file holds.
const pageSize = 10_000

// A book is the pages of one report. The first has the summary and every card.
type book struct {
	run     *run
	name    string
	size    int
	cards   []*card
	carded  map[int]bool
	rest    []item
	summary summary
	briefs  *briefs
}

func writeHTML(w io.Writer, s source) error {
	b, err := s.bind("", math.MaxInt32)
	if err != nil {
		return err
	}
	return b.writePage(w, 1)
}

// bind reads the journal, and keeps the evidence of the first page.
func (s source) bind(name string, size int) (*book, error) {
	b := &book{name: name, size: size, briefs: newBriefs(), carded: map[int]bool{}}
	r, err := s.load(func(r *run, item int, rec record) {
		if s.only == "" && item != journal.After && item <= size {
			b.briefs.take(r, item, rec)
		}
	})
	if err != nil {
		return nil, err
	}
	items := r.items()
	b.run, b.summary = r, r.summary(items)
	b.cards, b.rest = choose(items)
	for _, c := range b.cards {
		b.carded[c.Number] = true
	}
	writes, err := r.gather(b.cards)
	for i, d := range b.summary.Doubts[:min(len(b.summary.Doubts), maxDrawn)] {
		if write := writes[d.write]; write != nil {
			b.summary.Doubts[i].Diffs = write.Diffs
		}
	}
	return b, err
}

func (b *book) pageOf(item int) int {
	if b.carded[item] {
		return 1
	}
	return (item-1)/b.size + 1
}

func (b *book) pages() int {
	if len(b.rest) == 0 {
		return 1
	}
	return b.pageOf(b.rest[len(b.rest)-1].Number)
}

func (b *book) fileOf(page int) string {
	if page == 1 {
		return b.name
	}
	ending := filepath.Ext(b.name)
	return fmt.Sprintf("%s-%d%s", strings.TrimSuffix(b.name, ending), page, ending)
}

func (b *book) linkTo(page int) string { return "./" + url.PathEscape(b.fileOf(page)) }

func (b *book) writePage(w io.Writer, number int) error {
	p := page{summary: b.summary, book: b, Number: number, Pages: b.pages()}
	byPage := make([][]item, p.Pages+1)
	for _, it := range b.rest {
		byPage[b.pageOf(it.Number)] = append(byPage[b.pageOf(it.Number)], it)
	}
	evidence := b.briefs
	if number == 1 {
		p.Cards = b.cards
		for other := 2; other <= p.Pages; other++ {
			p.Others = append(p.Others, otherPage{other, b.linkTo(other), byPage[other]})
		}
	} else {
		evidence = newBriefs()
		onPage := func(m mark) bool { return m.item > 0 && b.pageOf(int(m.item)) == number }
		if err := b.run.reread(onPage, func(m mark, rec record) { evidence.take(b.run, int(m.item), rec) }); err != nil {
			return err
		}
	}
	var plain []*card
	for _, it := range byPage[number] {
		lines := []string{briefPairs(pairsOf(b.run.state.Opening.Fields, it.row)), oneLine(plainWords(it.Why))}
		if len(it.Path) > 0 {
			lines = append(lines, "Steps taken: "+oneLine(b.run.paths.words(it.Number)))
		}
		for _, note := range it.Notes {
			lines = append(lines, oneLine(note))
		}
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
		plain = append(plain, &card{item: it, Brief: strings.Join(append(lines, evidence.of(it.Number)), "\n")})
	}
	p.Batches = slices.Collect(slices.Chunk(plain, batchSize))
	return pageTemplate().Execute(legibleWriter{w}, p)
}
