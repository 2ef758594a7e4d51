package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// maxCell stays under the 32,767 characters that a spreadsheet's cell holds.
const maxCell = 32000

func writeCSV(w io.Writer, s source) error {
	evidence := map[int]string{}
	r, err := s.load(func(r *run, item int, rec record) {
		if r.covers(r.state.Item(item).Key) && len(evidence[item]) <= maxCell {
			evidence[item] += evidenceWords(rec)
		}
	})
	if err != nil {
		return err
	}
	out := csv.NewWriter(w)
	write := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = inert(cell)
		}
		_ = out.Write(cells) // Error reports it
	}
	fields := fieldNames(r.state.Opening.Fields, r.row(1))
	header := []string{"run", "key", "outcome", "reason", "decided", "writes", "confirmed"}
	for _, name := range fields {
		header = append(header, "item."+name)
	}
	write(append(header, "evidence", "steps", "notes", "run_outcome", "run_notes")...)
	outcome, runNotes := string(r.result.Outcome), strings.Join(r.runNotes(), " ")
	values := func(row gate.Row, locked bool) (cells []string) {
		for _, name := range fields {
			if locked {
				cells = append(cells, encrypted)
			} else {
				cells = append(cells, spell(row[name]))
			}
		}
		return cells
	}
	notRun := func(key, why string, decided bool, fields []string) {
		cells := []string{r.result.Run, key, string(journal.NotStarted), why, strconv.FormatBool(decided), "0", "0"}
		write(slices.Concat(cells, fields, []string{"", "", "", outcome, runNotes})...)
	}
	for _, it := range r.items() {
		cells := []string{
			r.result.Run, it.Key, string(it.Outcome), it.Why, strconv.FormatBool(it.Decided), strconv.Itoa(len(it.Writes)), strconv.Itoa(it.Confirmed),
		}
		cells = append(cells, values(it.row, r.locked && it.Number != journal.After)...)
		cells = append(cells, strings.TrimPrefix(evidence[it.Number], " | "), r.paths.words(it.Number), strings.Join(it.Notes, " "))
		write(append(cells, outcome, runNotes)...)
	}
	for _, a := range r.asides() {
		notRun(a.Key, a.why(), false, values(a.Item, r.locked))
	}
	// An item that was left out has a row only if it is asked for, so that the rows add up to the run's own work.
	for _, done := range r.skipped() {
		if r.only != "" {
			notRun(done.Key, skipWords(done), done.Decided, values(nil, false))
		}
	}
	out.Flush()
	return out.Error()
}

// evidenceWords is what one record adds to its item's evidence.
func evidenceWords(rec record) string {
	var words strings.Builder
	switch v := rec.values; rec.Kind {
	case journal.Intent:
		fmt.Fprintf(&words, " | %s: %s tier, target %s", rec.Step, rec.Tier, rec.Target)
		if rec.Undoes != 0 {
			words.WriteString(", undoing an earlier write")
		}
		if v.Action != "" {
			words.WriteString(", " + v.Action)
		}
		for _, found := range v.Found {
			words.WriteString("; identity: " + lookupWords(found))
		}
	case journal.Skipped:
		fmt.Fprintf(&words, " | %s: already in place, nothing sent", rec.Step)
	case journal.Delivered:
		fmt.Fprintf(&words, "; delivery: %s", rec.Delivery)
	case journal.Settled:
		fmt.Fprintf(&words, "; verdict: %s", rec.Verdict)
		for _, o := range v.Observed {
			for _, c := range o.Changes {
				c.Surface = cmp.Or(c.Surface, o.Surface)
				words.WriteString("; " + c.Describe(nil))
			}
			for _, problem := range o.Problems {
				fmt.Fprintf(&words, "; problem in %s: %s", o.Surface, problem)
			}
		}
	}
	return words.String()
}

// inert keeps a spreadsheet from reading a cell as a formula. A negative
// number is none, and must still add up.
func inert(cell string) string {
	cell = clip(legible(cell), maxCell)
	start := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if !isNumber(cell) && (strings.IndexAny(start, "=+-@＝＋－＠") == 0 || strings.IndexAny(cell, "\t\n") == 0) {
		return "'" + cell
	}
	return cell
}
