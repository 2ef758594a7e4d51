package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/countersign/countersign/runner/internal/journal"
)

// briefs collects items' evidence as plain text. It says all that a card does, but for the
// pictures, and a browser opens ten thousand of them in the time that it needs for some hundred cards.
type briefs struct {
	text map[int]string
	// pending holds the steps of the items that may still change, and writes those steps by their intents.
	pending map[int][]*step
	writes  map[int]*step
}

func newBriefs() *briefs {
	return &briefs{text: map[int]string{}, pending: map[int][]*step{}, writes: map[int]*step{}}
}

func (b *briefs) take(r *run, item int, rec record) {
	switch rec.Kind {
	case journal.Delivered, journal.Settled:
		if s := b.writes[rec.Write]; s != nil {
			s.follow(rec)
		}
	case journal.Finished, journal.RolledBack:
		b.flush(item)
	default:
		if s := r.stepOf(rec); s != nil {
			b.pending[item] = append(b.pending[item], s)
			b.writes[s.seq] = s
		}
	}
}

func (b *briefs) flush(item int) {
	for _, s := range b.pending[item] {
		s.conclude()
		delete(b.writes, s.seq)
	}
	b.text[item] += briefOf(b.pending[item])
	delete(b.pending, item)
}

// of returns an item's evidence, once the journal has been read to its end.
func (b *briefs) of(item int) string {
	b.flush(item)
	return b.text[item]
}

// oneLine keeps a value from passing for a line of evidence.
func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }

func briefOf(steps []*step) string {
	var out strings.Builder
	line := func(name, text string) { out.WriteString("  " + oneLine(name) + ": " + oneLine(text) + "\n") }
	for _, s := range steps {
		out.WriteString(oneLine(s.Name) + ": " + s.Label + ", " + s.When + "\n")
		for _, l := range s.Lookups {
			line(l.Purpose, l.Words)
			for _, cells := range l.Records {
				line("Record", briefPairs(cells))
			}
		}
		for _, fact := range s.Facts {
			line(fact.Name, fact.Value)
		}
		for _, d := range s.Diffs {
			line(d.Title, d.brief())
		}
		for _, a := range s.Actions {
			words := fmt.Sprintf("%s %s, found by %s", a.Action, clip(a.Target, maxValue), rungLabel(a.Rung))
			for i, holds := range []bool{a.Commit, a.Healed, a.Checked, a.Error != ""} {
				if holds {
					words += "; " + []string{"saves", "healed", "identity checked", clip(a.Error, maxValue)}[i]
				}
			}
			line("On the screen", words)
		}
		for _, image := range s.images {
			line("Screenshot "+image.Name, image.File())
		}
	}
	return out.String()
}

func briefPairs(pairs []pair) string {
	parts := make([]string, len(pairs))
	for i, p := range pairs {
		parts[i] = oneLine(p.Name) + " = " + strconv.Quote(p.Value)
	}
	return strings.Join(parts, ", ")
}

func (v value) String() string {
	if v.Note != "" {
		return v.Note
	}
	return strconv.Quote(v.Text)
}

func (d diff) brief() string {
	parts := make([]string, len(d.Rows))
	for i, row := range d.Rows {
		parts[i] = row.Column + " = " + row.After.String()
		if row.Before != row.After && row.Before.Note != noRecord {
			parts[i] += " (was " + row.Before.String() + ")"
		}
		if row.Intended != row.After && (row.Intended.Text != "" || row.Wrong && d.Intended) {
			parts[i] += " (intended " + row.Intended.String() + ")"
		}
	}
	return strings.Join(append([]string{strings.Join(parts, ", ")}, d.Problems...), "; NOT AS INTENDED: ")
}
