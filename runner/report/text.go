package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/countersign/countersign/gate"
)

// encrypted stands for a value that no identity was given to open.
const encrypted = "[encrypted]"

// disguises reports whether a character can drive a terminal, or make the text
// around it read in another order.
func disguises(r rune) bool {
	return (unicode.IsControl(r) && r != '\n' && r != '\t') || (r >= '\u202a' && r <= '\u202e') || (r >= '\u2066' && r <= '\u2069')
}

// legible spells out such characters, and bytes that are not UTF-8.
func legible(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, disguises) {
		return text
	}
	var out strings.Builder
	for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case disguises(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// A legibleWriter makes everything legible. No write may split a character.
type legibleWriter struct{ io.Writer }

func (w legibleWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.Writer, legible(string(p)))
	return len(p), err
}

// clip cuts text to about limit bytes, and says so.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "… (the rest is in " + journalFile + ")"
}

// grouped puts commas between the thousands of a plain number.
func grouped(number string) string {
	end := strings.IndexByte(number+".", '.')
	for i := end - 3; i > 0 && number[i-1] != '-'; i -= 3 {
		number = number[:i] + "," + number[i:]
	}
	return number
}

func figure(n int) string { return grouped(strconv.Itoa(n)) }

// count writes "1 item" or "2,000 items".
func count(n int, noun string) string { return figure(n) + " " + plural(n, noun, noun+"s") }

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func utc(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05") + " UTC"
}

// plainWords rewords the runner's own phrases that speak of effects, a workflow author's term.
var plainWords = strings.NewReplacer(
	"the target acknowledged the write", "the system said that it was done",
	"the target refused the write", "the system refused it",
	"the write may have reached the target", "it may have reached the system",
	" saved differs from its effects", " saved differs from what was intended",
	", but its effects are not there", ", but the intended records are not there",
	", but its effects cannot be read", ", but its records cannot be read",
	"the write's effects already hold", "the intended records are already there",
	", and yet its effect has come about", ", and yet its change was made",
	"none of its effects applies", "none of its intended changes applies",
).Replace

// said is a record's reason with its values, without the step's name before it.
func said(rec record, step string) string {
	return plainWords(strings.TrimPrefix(withDetail(rec.Reason, rec.values.Detail), step+": "))
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

// A pair is a name and its value.
type pair struct{ Name, Value string }

// fieldNames returns the names of a row in the order declared, or else sorted.
func fieldNames(declared []string, row gate.Row) []string {
	if len(declared) > 0 {
		return declared
	}
	return slices.Sorted(maps.Keys(row))
}

// spell writes a value on one line.
func spell(v gate.Value) string {
	if len(v.Rows) == 0 {
		return v.Text
	}
	records := make([]string, len(v.Rows))
	for i, row := range v.Rows {
		var parts []string
		for _, name := range fieldNames(nil, row) {
			parts = append(parts, name+" = "+spell(row[name]))
		}
		records[i] = "(" + strings.Join(parts, ", ") + ")"
	}
	return strings.Join(records, ", ")
}

func pairsOf(declared []string, row gate.Row) (pairs []pair) {
	for _, name := range fieldNames(declared, row) {
		if v, ok := row[name]; ok {
			pairs = append(pairs, pair{name, clip(spell(v), maxValue)})
		}
	}
	return pairs
}
