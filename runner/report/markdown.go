package report

import (
	_ "embed"
	"fmt"
	"io"
	"strings"
	"sync"
	"text/template"
	"unicode"
)

//go:embed summary.md.tmpl
var markdownSource string

var markdownTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("summary").Funcs(template.FuncMap{
		"md": markdownText, "code": markdownCode, "figure": figure, "plain": plainWords, "first": firstRows[string],
		"firstAsides": firstRows[aside], "firstSuspects": firstRows[suspectItem], "minus": func(a, b int) int { return a - b },
	}).Parse(markdownSource))
})

// maxMarkdownRows keeps each list short enough for a comment on a ticket.
const maxMarkdownRows = 100

func writeMarkdown(w io.Writer, s source) error {
	evidence := newBriefs()
	var each func(*run, int, record)
	if s.only != "" {
		each = func(r *run, item int, rec record) {
			if r.covers(r.state.Item(item).Key) {
				evidence.take(r, item, rec)
			}
		}
	}
	r, err := s.load(each)
	if err != nil {
		return err
	}
	items := neediestFirst(r.items())
	report := struct {
		summary
		Items   []item
		Omitted int
		// Evidence is the lines of the one item's.
		Evidence []string
	}{summary: r.summary(items), Items: firstRows(items), Omitted: len(items) - len(firstRows(items))}
	report.Doubts, report.Excused, report.Incidents = firstRows(report.Doubts), firstRows(report.Excused), firstRows(report.Incidents)
	if s.only != "" && len(items) > 0 {
		text := briefPairs(pairsOf(r.state.Opening.Fields, items[0].row)) + "\n" + evidence.of(items[0].Number)
		report.Evidence = strings.Split(legible(strings.TrimSpace(text)), "\n")
	}
	return markdownTemplate().Execute(w, report)
}

func firstRows[T any](rows []T) []T { return rows[:min(len(rows), maxMarkdownRows)] }

// markdownText writes a value as one line in which nothing is markup.
func markdownText(value any) string {
	text := []rune(strings.Join(strings.Fields(legible(clip(fmt.Sprint(value), maxValue))), " "))
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (unicode.IsLetter(text[i]) || unicode.IsDigit(text[i]))
	}
	var out strings.Builder
	for i, r := range text {
		escape := strings.ContainsRune("\\`*[]|~$#@", r)
		switch r {
		case '<', '>', '&':
			out.WriteString(template.HTMLEscapeString(string(r)))
			continue
		case '_':
			escape = !inWord(i-1) || !inWord(i+1)
		case ':': // a bare address, or an emoji's name
			escape = i+1 < len(text) && (text[i+1] == '/' || unicode.IsLetter(text[i+1]))
		case '-', '+':
			escape = i == 0 && !inWord(1)
		case '.', ')': // a numbered list, or a bare address
			escape = (!inWord(i+1) && i < 10 && isNumber(string(text[:i]))) || strings.EqualFold(string(text[max(i-3, 0):i]), "www")
		}
		if escape {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// markdownCode writes text as a code span that it cannot end.
func markdownCode(text string) string {
	return "`" + strings.Join(strings.Fields(strings.ReplaceAll(legible(text), "`", "'")), " ") + "`"
}
