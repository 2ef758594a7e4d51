// Package historyview writes a history for people and spreadsheets.
package historyview

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/countersign/countersign/runner/runtype"
)

//go:embed page.html
var page string

type view struct {
	*runtype.History
	Rows []row
}

type row struct{ runtype.HistoryEvent }

func viewOf(h *runtype.History) view {
	v := view{History: h, Rows: make([]row, len(h.Events))}
	for i, e := range h.Events {
		v.Rows[i] = row{e}
	}
	return v
}

func (v view) Title() string {
	if v.Item == "" {
		return "History of all items"
	}
	return "History of " + v.Item
}

// Extent says what was asked for and how much was found.
func (v view) Extent() string {
	var period string
	if !v.Since.IsZero() {
		period += " from " + v.Since.UTC().Format(time.DateTime)
	}
	if !v.Until.IsZero() {
		period += " to " + v.Until.UTC().Add(-time.Nanosecond).Format(time.DateTime)
	}
	if len(v.Events) == 0 {
		return "No run of this store has anything to show" + period + "."
	}
	return fmt.Sprintf("%s in %s%s. Times are in UTC.", count(len(v.Events), "event"), count(len(v.Runs), "run"), period)
}

func (v view) SimilarKeys() string {
	if len(v.Similar) == 0 {
		return ""
	}
	quoted := make([]string, len(v.Similar))
	for i, key := range v.Similar {
		quoted[i] = strconv.Quote(key)
	}
	return "The store also has keys that may be other spellings of it: " + strings.Join(quoted, ", ") + "."
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (r row) When() string { return r.Time.UTC().Format(time.DateTime) }

func (r row) Subject() string { return cmp.Or(r.Item+r.KeySuffix, "(the run)") }

// What is the event in a word or two.
func (r row) What() string {
	switch r.Event {
	case "held":
		if r.Decided && r.Outcome != "" {
			return string(r.Outcome) + " (by decision)"
		}
		if len(r.Notes) > 0 && r.Outcome == runtype.Verified {
			return string(r.Outcome) + " (after a problem)"
		}
		return cmp.Or(string(r.Outcome), "under way")
	case "decided":
		return "decided: " + string(r.Ruling)
	}
	return strings.ReplaceAll(r.Event, "_", " ")
}

func (r row) Signed() string {
	switch {
	case r.By == "":
		return ""
	case r.Event == "decided" || r.Event == "amended":
		return "signed by " + r.By
	case r.Event == "refused":
		return "authorization signed by " + r.By
	}
	return "approved by " + r.By
}

func (r row) Tone() string {
	switch {
	case r.Event == "decided" || r.Event == "amended":
		return "decided"
	case r.Outcome == runtype.Verified && r.Decided:
		return "decided"
	case r.Outcome == runtype.Verified && len(r.Notes) == 0:
		return "good"
	case r.Outcome == runtype.ReconciliationRequired || r.Event == "refused":
		return "bad"
	case r.Event == "set_aside" || r.Outcome != "" && r.Outcome != runtype.NotStarted:
		return "warn"
	}
	return "idle"
}

func (r row) Steps() string {
	steps := make([]string, len(r.Writes))
	for i, w := range r.Writes {
		if steps[i] = w.Step + " " + w.Verdict; w.Undo {
			steps[i] = "undoing " + steps[i]
		}
	}
	return strings.Join(steps, ", ")
}

func (r row) values() string {
	if r.Encrypted {
		return "[encrypted]"
	}
	values := make([]string, len(r.Fields))
	for i, f := range r.Fields {
		values[i] = f.Name + " " + f.Value
	}
	return strings.Join(values, ", ")
}

// legible spells out the characters that break a line, steer a terminal or reorder text.
func legible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Text writes a line for each event, with its details below it.
func Text(w io.Writer, h *runtype.History) error {
	v, out := viewOf(h), bufio.NewWriter(w)
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintln(out, label+legible(text))
		}
	}
	line("", v.Title())
	line("", v.Extent())
	line("", v.SimilarKeys())
	for _, r := range v.Rows {
		line("\n", fmt.Sprintf("%s  %s  %s", r.When(), r.Subject(), r.What()))
		line("  run     ", strings.TrimSuffix(r.Run+" of "+r.Workflow, " of ")+strings.TrimSuffix(", "+r.Signed(), ", "))
		line("  reason  ", r.Reason)
		for _, note := range r.Notes {
			line("  note    ", note)
		}
		line("  values  ", r.values())
		line("  writes  ", r.Steps())
	}
	return out.Flush()
}

// HTML writes one page that needs nothing else.
func HTML(w io.Writer, h *runtype.History) error {
	t, err := template.New("page").Funcs(template.FuncMap{"legible": legible}).Parse(page)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	return cmp.Or(t.Execute(out, viewOf(h)), out.Flush())
}
