package intake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/runner/intake/internal/pdf"
)

// candidates returns every text on the pages that may be a field's value. A
// label that stands alone or before a colon is clear. One that more words follow
// may only start a longer label, as Tax starts Tax ID, so it is the last resort.
func (t *Template) candidates(f field, lines []pdf.Line) ([]string, error) {
	var sure, loose []string
	labelled := false
	for i, line := range lines {
		if f.Label == "" {
			sure = append(sure, f.extract(line.String())...)
			continue
		}
		for j, phrase := range line {
			rest, isClear, ok := afterLabel(phrase.Text, f.Label)
			if !ok || !isClear && (f.Below || t.startsOtherLabel(phrase.Text, f.Label)) {
				continue
			}
			following := line[j+1:]
			if f.Below {
				text, shared := t.under(phrase, line, lines[i+1:])
				if shared && f.pattern == nil && f.Type == gate.Text {
					return nil, fmt.Errorf("%s lies under two labels, so it may be two values; give the field a pattern", table.Quote(text))
				}
				rest, following = text, nil
			}
			found := f.extract(t.valueAfter(f, rest, following))
			if labelled = labelled || isClear; isClear {
				sure = append(sure, found...)
			} else if f.pattern != nil || !strings.Contains(rest, ":") {
				loose = append(loose, found...)
			}
		}
	}
	if labelled || len(sure) > 0 {
		return sure, nil
	}
	return loose, nil
}

func afterLabel(text, label string) (rest string, isClear, ok bool) {
	if len(text) < len(label) || !strings.EqualFold(text[:len(label)], label) {
		return "", false, false
	}
	rest = text[len(label):]
	trimmed := strings.TrimLeft(rest, " ")
	if value, colon := strings.CutPrefix(trimmed, ":"); colon || trimmed == "" {
		return strings.TrimLeft(value, " "), true, true
	}
	return trimmed, false, trimmed != rest || strings.HasSuffix(label, "#") || strings.HasSuffix(label, ".")
}

// startsOtherLabel reports whether text starts with a label of the template that is longer than this.
func (t *Template) startsOtherLabel(text, label string) bool {
	return slices.ContainsFunc(t.fields, func(other field) bool {
		_, _, ok := afterLabel(text, other.Label)
		return ok && len(other.Label) > len(label)
	})
}

// valueAfter returns the rest of the label's phrase, or else the next phrase. A
// pattern gets the whole rest of the line, and an amount keeps a sign set apart from it.
func (t *Template) valueAfter(f field, rest string, following pdf.Line) string {
	value := rest
	for _, phrase := range following {
		next := strings.TrimPrefix(strings.TrimPrefix(phrase.Text, ":"), " ")
		isSign := func(s string) bool {
			return table.IsCurrency(s) || slices.Contains([]string{"-", "−", "–", "(", ")", "CR"}, s)
		}
		switch {
		case f.pattern != nil:
		case f.Type == gate.Decimal && (isSign(next) || isSign(value)):
		case value != "", strings.HasSuffix(next, ":"), strings.Contains(next, ": "), t.isLabel(next):
			return value
		}
		value = strings.TrimSpace(value + " " + next)
	}
	return value
}

func (t *Template) isLabel(text string) bool {
	return slices.ContainsFunc(t.fields, func(f field) bool { return f.Label != "" && strings.EqualFold(text, f.Label) })
}

// under returns the phrase beneath one of a line's labels, and whether that
// phrase reaches under another label too. It looks two lines down, since another
// column's text may lie between, but never past a row of values.
func (t *Template) under(label pdf.Phrase, line pdf.Line, below []pdf.Line) (text string, shared bool) {
	const farthest = 5 // ems
	beneath := func(upper, lower pdf.Phrase) bool { return lower.Left < upper.Right && upper.Left < lower.Right }
	ofAnother := func(p pdf.Phrase) bool {
		return slices.ContainsFunc(line, func(other pdf.Phrase) bool { return other != label && beneath(other, p) })
	}
	isValue := func(p pdf.Phrase) bool {
		return slices.ContainsFunc(line, func(other pdf.Phrase) bool { return beneath(other, p) && t.headsValue(other.Text) })
	}
	for _, next := range below[:min(len(below), 2)] {
		for _, p := range next {
			if !beneath(label, p) {
				continue
			}
			if drop := label.Baseline - p.Baseline; drop < 0 || drop > farthest*max(label.Size, p.Size) || t.isLabel(strings.TrimSuffix(p.Text, ":")) {
				return "", false
			}
			return p.Text, ofAnother(p)
		}
		if slices.ContainsFunc(next, isValue) {
			break
		}
	}
	return "", false
}

func (t *Template) headsValue(text string) bool {
	return slices.ContainsFunc(t.fields, func(f field) bool { return f.Below && strings.EqualFold(strings.TrimSuffix(text, ":"), f.Label) })
}

// extract applies the field's pattern. It returns the whole text where part of
// it is unreadable, because that part might belong to the value.
func (f field) extract(text string) []string {
	switch {
	case text == "":
		return nil
	case f.pattern == nil, strings.ContainsRune(text, pdf.Unknown) && (f.Label != "" || f.pattern.MatchString(text)):
		return []string{text}
	}
	var found []string
	for _, m := range f.pattern.FindAllStringSubmatch(text, -1) {
		if value := strings.TrimSpace(m[1]); value != "" {
			found = append(found, value)
		}
	}
	return found
}
