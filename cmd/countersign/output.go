package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printf writes for a person: to standard output, or under --json to standard
// error. Text arguments cannot break a line or steer the terminal.
func (a *app) printf(format string, args ...any) { fprintf(a.human(), format, args...) }

// logf writes progress and warnings to standard error.
func (a *app) logf(format string, args ...any) { fprintf(a.stderr, format, args...) }

func (a *app) human() io.Writer {
	if a.json {
		return a.stderr
	}
	return a.stdout
}

func fprintf(w io.Writer, format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		if text, isText := arg.(string); isText {
			arg = plain(text)
		} else if text := fmt.Sprint(arg); text != plain(text) {
			arg = plain(text)
		}
		safe[i] = arg
	}
	fmt.Fprintf(w, format, safe...)
}

// plain spells out the characters that a terminal would act on.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// table prints rows in aligned columns.
func (a *app) table(rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(cell)
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a Builder takes every byte
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(a.human(), strings.TrimRight(line, " \n"))
	}
}

// emit prints the command's JSON document.
func (a *app) emit(document any) error {
	a.emitted = true
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// answer emits the document under --json, and otherwise calls show.
func (a *app) answer(document any, show func()) error {
	if a.json {
		return a.emit(document)
	}
	show()
	return nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
