package historyview

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/countersign/countersign/runner/runtype"
)

// CSV writes a row for each event, with a column for each field that any item has.
func CSV(w io.Writer, h *runtype.History) error {
	var fields []string
	for _, e := range h.Events {
		for _, f := range e.Fields {
			if !slices.Contains(fields, f.Name) {
				fields = append(fields, f.Name)
			}
		}
	}
	out := csv.NewWriter(w)
	write := func(cells []string) {
		for i, cell := range cells {
			cells[i] = inert(cell)
		}
		_ = out.Write(cells) // Error reports it
	}
	header := []string{"time", "run", "workflow", "key", "event", "outcome", "decided", "ruling", "by", "reason", "writes", "notes"}
	for _, name := range fields {
		header = append(header, "item."+name)
	}
	write(header)
	for _, r := range viewOf(h).Rows {
		values := make([]string, len(fields))
		if r.Encrypted {
			values = slices.Repeat([]string{r.values()}, len(fields))
		}
		for _, f := range r.Fields {
			values[slices.Index(fields, f.Name)] = f.Value
		}
		write(append([]string{
			r.Time.UTC().Format(time.RFC3339), r.Run, r.Workflow, r.Item + r.KeySuffix, r.Event,
			string(r.Outcome), strconv.FormatBool(r.Decided), string(r.Ruling), r.By, r.Reason, r.Steps(), strings.Join(r.Notes, " | "),
		}, values...))
	}
	out.Flush()
	return out.Error()
}

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)

// inert keeps a spreadsheet from reading a cell as a formula. A negative number is none, and must still add up.
func inert(cell string) string {
	cell = legible(cell)
	start := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if strings.IndexAny(start, "=+-@＝＋－＠") == 0 && !negativeNumber.MatchString(cell) {
		return "'" + cell
	}
	return cell
}
