package oracle

import (
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
)

// Matches reports whether every term holds in the record.
func Matches(r Record, terms []Term) bool {
	for _, t := range terms {
		if !t.Holds(r.Cell(t.Column)) {
			return false
		}
	}
	return true
}

// Holds reports whether the cell has the term's value. The term's kind decides
// the comparison: decimal 12.50 equals a stored 12.5, but text 000123 does not
// equal 123.
func (t Term) Holds(c Cell) bool {
	if t.Text == "" || c.Text == "" {
		return t.Text == c.Text
	}
	want, ok := Canonical(t.Kind, Cell{Text: t.Text})
	got, readable := Canonical(t.Kind, c)
	return ok && readable && want == got
}

var (
	number   = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	midnight = regexp.MustCompile(`^\d{4}-\d\d-\d\d([T ]00:00(:00(\.0+)?)?(Z|[+-]00(:?00)?)?)?$`)
)

// Canonical returns the one spelling that all cells equal under kind share, so
// that an oracle can index by it. It reports false if the cell is not of kind.
func Canonical(kind Kind, c Cell) (string, bool) {
	if kind == Text {
		return c.Text, true
	}
	text := strings.TrimSpace(c.Text)
	if c.Local != nil && kind != Bool {
		text = c.Local.Plain
	}
	switch kind {
	case Decimal, Integer:
		if number.MatchString(text) {
			if d, err := decimal.NewFromString(text); err == nil {
				return d.String(), true
			}
		}
	case Date:
		if midnight.MatchString(text) {
			return text[:len("2006-01-02")], true
		}
	case Bool:
		switch strings.ToLower(text) {
		case "true", "t", "yes", "1":
			return "true", true
		case "false", "f", "no", "0":
			return "false", true
		}
	}
	return "", false
}
