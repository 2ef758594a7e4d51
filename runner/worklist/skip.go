package worklist

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

const howToSkip = "leave it out with items.format.skip_rows, skip_without or footer_rows"

// itemRows returns the rows that the settings do not leave out. It warns of any
// other that could be an item, since nobody would notice that it was not done.
func (r *reader) itemRows(rows []table.Row, sources []source) ([]table.Row, error) {
	format := r.spec.Format
	pattern, err := regexp.Compile(`^(?:` + format.SkipRows + `)$`)
	if err != nil {
		return nil, fmt.Errorf("items.format.skip_rows is not a regular expression (%w); correct it", err)
	}
	matches := func(c table.Cell) bool { return !isBlank(c) && pattern.MatchString(trim(c.Text)) }
	needed := slices.IndexFunc(r.spec.Fields, func(f gate.Field) bool { return f.Name == format.SkipWithout })
	if needed >= 0 && sources[needed].value < 0 {
		return nil, fmt.Errorf("items.format.skip_without is %s, but the file has no such column; correct one of them", format.SkipWithout)
	}
	var doubtful []string
	kept := rows[:0]
	for i, row := range rows {
		skip := i >= len(rows)-format.FooterRows ||
			format.SkipRows != "" && slices.ContainsFunc(row.Cells, matches) ||
			needed >= 0 && isBlank(r.recordOf(row, sources).cells[needed])
		if !skip {
			kept = append(kept, row)
		} else if rec := r.recordOf(row, sources); r.looksLikeItem(rec, sources) && !namesTotal(r.keyText(rec)) {
			doubtful = append(doubtful, rec.place())
		}
	}
	if doubtful != nil {
		r.warn("items.format leaves out what could be items: " + some(doubtful) + "; check skip_rows, skip_without and footer_rows")
	}
	return kept, nil
}

// some names the first few places.
func some(places []string) string {
	const most = 10
	if len(places) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(places[:most], ", "), len(places)-most)
	}
	return strings.Join(places, ", ")
}

// isFramed reports whether a bar stands at both ends of the header, as in the lists that SAP prints.
func isFramed(d *table.Delimited) bool {
	cells := d.Header.Cells
	return d.Delimiter() == "|" && !d.ByPosition && len(cells) > 2 && isBlank(cells[0]) && isBlank(cells[len(cells)-1])
}

// withoutFrame drops the rule under a header. From a framed list it drops every
// rule, and the title and header that each page repeats.
func withoutFrame(d *table.Delimited) []table.Row {
	if !isFramed(d) {
		if len(d.Rows) > 0 && isRule(d.Rows[0]) {
			return d.Rows[1:]
		}
		return d.Rows
	}
	titles := map[string]bool{}
	for _, row := range d.Above {
		titles[letters(row.Cells[0].Text)] = true
	}
	same := func(a, b table.Cell) bool { return strings.TrimSpace(a.Text) == strings.TrimSpace(b.Text) }
	return slices.DeleteFunc(d.Rows, func(row table.Row) bool {
		return isRule(row) || len(row.Cells) == 1 && titles[letters(row.Cells[0].Text)] ||
			slices.EqualFunc(row.Cells, d.Header.Cells, same)
	})
}

func isRule(row table.Row) bool {
	long := false
	for _, c := range row.Cells {
		if strings.Trim(c.Text, "-=+: \f") != "" {
			return false
		}
		long = long || strings.Contains(c.Text, "---") || strings.Contains(c.Text, "===")
	}
	return long
}

// letters is the same for a title on every page, whatever the page's number.
func letters(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }), "")
}
