// Package flow writes values in YAML's one-line style, for generated files that
// people then edit. An encoder cannot mix that style with comments and blocks.
package flow

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var plain = regexp.MustCompile(`^[A-Za-z_/]([A-Za-z0-9_./ -]*[A-Za-z0-9_./])?$`)

// Text returns s as a scalar that reads back as that text.
func Text(s string) string {
	keyword := slices.Contains([]string{"true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf"}, strings.ToLower(s))
	if plain.MatchString(s) && !keyword && !strings.Contains(s, " -") {
		return s
	}
	// YAML's escapes include Go's.
	return strconv.Quote(strings.ToValidUTF8(s, "\uFFFD"))
}

// List returns texts as a sequence.
func List(texts []string) string {
	scalars := make([]string, len(texts))
	for i, s := range texts {
		scalars[i] = Text(s)
	}
	return "[" + strings.Join(scalars, ", ") + "]"
}

// Comment returns s on one line, so that none of it escapes a comment.
func Comment(s string) string { return strings.Join(strings.Fields(s), " ") }

// A Map is a mapping's entries, each as "key: value".
type Map []string

// With adds an entry whose value is YAML already.
func (m Map) With(key, value string) Map { return append(m, Text(key)+": "+value) }

func (m Map) String() string { return "{" + strings.Join(m, ", ") + "}" }
