package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const results = `
	type Result struct { Outcome Outcome; Skipped []Done }
	type Done struct { Key string }
	type Outcome string
	const Verified Outcome = "VERIFIED"
	func (Result) Clean() bool { return true }`

// module writes a module whose public types are aliases of those in the package home,
// after replacing one text by another in every file.
func module(t *testing.T, home, from, to string) string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":           "module m\ngo 1.26",
		home + "/types.go": "package home" + results + "\nfunc Unused() {}",
		"runner/runner.go": `package runner; import "m/` + home + `"
			type Result = home.Result
			const Verified = home.Verified
			var Last *Result
			func Run(items int) *Result { return nil }`,
		"report/report.go": `package report; import "m/runner"
			type Writer interface { Write(*runner.Result) }`,
	} {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(strings.ReplaceAll(text, from, to)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestChangesAreJudgedAlikeWhereverTheTypesLive(t *testing.T) {
	released := module(t, "internal/journal", "", "")
	for _, c := range []struct{ name, from, to, want string }{
		{"nothing", "", "", ""},
		{"a field added", "Key string", "Key string; Run string", ""},
		{"a type renamed that nobody could name", "Done", "Skip", ""},
		{"a function removed that nobody could call", "func Unused() {}", "", ""},
		{"a field removed", "Outcome Outcome;", "", "Result.Outcome: removed"},
		{"a field of a field changed", "Key string", "Key int", "Done.Key: changed"},
		{"no longer comparable", "Key string", "Key string; Runs []string", "old is comparable"},
		{"a method removed", "Clean()", "clean()", "Clean: removed"},
		{"a constant changed", `"VERIFIED"`, `"OK"`, "runner.Verified: value changed"},
		{"a variable removed", "var Last", "var last", "runner.Last: removed"},
		{"a parameter added", "items int", "items, more int", "runner.Run: changed"},
		{"an interface widened", "interface {", "interface { Close();", "Close: added"},
		{"a package no longer importable", "package report", "package main", "report.Writer: removed"},
		{"a copy in place of an alias", "type Result = home.Result", "type Result home.Result", "Clean: removed"},
	} {
		for _, home := range []string{"internal/journal", "runner/runtype"} {
			t.Run(c.name+" in "+home, func(t *testing.T) {
				t.Parallel()
				changes, err := incompatible(released, module(t, home, c.from, c.to))
				if err != nil {
					t.Fatal(err)
				}
				if got := strings.Join(changes, "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		}
	}
}
