package pdf

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
)

// A Line is the text on one baseline, from left to right.
type Line []Phrase

// A Phrase is text between wide gaps, such as one cell of a table.
type Phrase struct {
	Text        string
	Left, Right float64
	// Baseline grows towards the top of the page. Size is that of the first letter.
	Baseline, Size float64
}

// String joins the phrases with spaces.
func (l Line) String() string {
	texts := make([]string, len(l))
	for i, p := range l {
		texts[i] = p.Text
	}
	return strings.Join(texts, " ")
}

// Distances, in ems.
const (
	wordGap   = 0.15
	phraseGap = 1.0
	overlap   = 0.4
	lineDrift = 0.4
)

type glyph struct {
	text                        string
	turns                       int
	left, right, baseline, size float64
}

// A run is glyphs that were drawn one after another, side by side.
type run struct {
	glyph
	letters []byte
}

type page struct {
	runs []run
	// spaced says that a space was drawn since the last letter.
	spaced bool
}

func (p *page) add(g glyph) {
	if g.text == " " {
		p.spaced = true
		return
	}
	spaced := p.spaced
	p.spaced = false
	if len(p.runs) > 0 {
		r := &p.runs[len(p.runs)-1]
		gap := (g.left - r.right) / g.size
		if r.turns == g.turns && math.Abs(r.baseline-g.baseline) < g.size/10 && -overlap < gap && gap < phraseGap {
			if spaced || gap > wordGap {
				r.letters = append(r.letters, ' ')
			}
			r.letters, r.right = append(r.letters, g.text...), max(r.right, g.right)
			return
		}
	}
	p.runs = append(p.runs, run{g, []byte(g.text)})
}

func (p *page) lines() []Line {
	runs := p.runs
	slices.SortStableFunc(runs, func(a, b run) int {
		return cmp.Or(cmp.Compare(a.turns, b.turns), cmp.Compare(b.baseline, a.baseline))
	})
	var lines []Line
	for len(runs) > 0 {
		first, n := runs[0], 1
		for n < len(runs) && runs[n].turns == first.turns && first.baseline-runs[n].baseline < lineDrift*min(first.size, runs[n].size) {
			n++
		}
		lines, runs = append(lines, joinRuns(runs[:n])), runs[n:]
	}
	return lines
}

func joinRuns(runs []run) Line {
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(a.left, b.left) })
	joined := []run{runs[0]}
	for i, r := range runs[1:] {
		last, before := &joined[len(joined)-1], runs[i]
		switch gap := (r.left - last.right) / r.size; {
		case bytes.Equal(r.letters, before.letters) && r.left-before.left < r.size/10:
			continue // drawn twice, to look bold
		case gap >= phraseGap:
			joined = append(joined, r)
			continue
		case gap <= -overlap:
			// One text lies over another, and only the eye can tell which shows.
			last.letters = append(last.letters, string(Unknown)...)
		case gap > wordGap:
			last.letters = append(last.letters, ' ')
		}
		last.letters, last.right = append(last.letters, r.letters...), max(last.right, r.right)
	}
	line := make(Line, len(joined))
	for i, r := range joined {
		line[i] = Phrase{string(r.letters), r.left, r.right, r.baseline, r.size}
	}
	return line
}
