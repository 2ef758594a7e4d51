// Package detail fits what a server said into a report.
package detail

import (
	"strings"
	"unicode"
)

const longest = 300

// Line returns text as one short line with no control characters. Redact first:
// a secret that has been cut in two is no longer recognised.
func Line(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsGraphic(r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > longest {
		return string(line[:longest]) + "…"
	}
	return string(line)
}
