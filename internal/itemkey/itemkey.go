// Package itemkey says when two item keys may name the same item.
//
// Stores index their claims by [Appearance] and [Bucket], so a change to either
// needs a migration that computes them again.
package itemkey

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/countersign/countersign/internal/table"
)

// Appearance is the same for keys that no person could tell apart: those that
// differ in invisible characters, kinds of space or how accents are stored.
func Appearance(key string) string {
	// Composing comes last: an invisible character may part a letter from its accent.
	return table.Compose(strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r <= unicode.MaxASCII:
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return -1
		}
		return r
	}, key)))
}

// Alike reports whether two keys differ in nothing but case, punctuation,
// spacing or zero padding. It is not transitive: 111 is like both 1/11 and
// 11/1, which are not like each other.
func Alike(a, b string) bool {
	return slices.EqualFunc(split(a), split(b), func(x, y part) bool {
		return x.letters == y.letters && sameNumbers(x.numbers, y.numbers)
	})
}

// Bucket is the same for any two keys that are [Alike] or have one
// [Appearance], and for few others.
func Bucket(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '0' || isSeparator(r) {
			return -1
		}
		return r
	}, fold(key))
}

// fold removes differences of appearance, case and width.
func fold(key string) string {
	if !strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(key)
	}
	return norm.NFKC.String(cases.Fold().String(norm.NFKC.String(Appearance(key))))
}

// isSeparator counts mathematical signs, such as + and the minus sign, as punctuation.
func isSeparator(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.In(r, unicode.P, unicode.Sm) || r == '`' || r == '^'
}

// A part of a key is some letters, and the numbers that follow them.
type part struct {
	letters string
	numbers []string
}

var piece = regexp.MustCompile(`[0-9]+|[^0-9]+`)

func split(key string) []part {
	parts := []part{{}}
	for _, text := range piece.FindAllString(fold(key), -1) {
		last := &parts[len(parts)-1]
		letters := strings.Join(strings.FieldsFunc(text, isSeparator), "")
		switch {
		case text[0] >= '0' && text[0] <= '9':
			last.numbers = append(last.numbers, text)
		case letters != "":
			parts = append(parts, part{letters: letters})
		}
	}
	return parts
}

// sameNumbers reports whether each number on one side is, apart from leading
// zeros, one number of the other side or several of them run together.
func sameNumbers(a, b []string) bool {
	if len(a) == 0 || len(b) == 0 {
		return len(a) == len(b)
	}
	for len(a) > 0 && len(b) > 0 {
		if len(unpadded(a[0])) < len(unpadded(b[0])) {
			a, b = b, a
		}
		whole, joined := unpadded(a[0]), unpadded(b[0])
		a, b = a[1:], b[1:]
		// A last number has to match all that is left, zeros included.
		for len(b) > 0 && (len(joined) < len(whole) || len(a) == 0) {
			joined, b = unpadded(joined+b[0]), b[1:]
		}
		if joined != whole {
			return false
		}
		if whole == "" && len(b) == 0 {
			return unpadded(strings.Join(a, "")) == ""
		}
	}
	return len(a) == len(b)
}

func unpadded(number string) string { return strings.TrimLeft(number, "0") }
