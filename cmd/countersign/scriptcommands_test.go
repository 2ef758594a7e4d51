package main

import (
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/examples/refunds"
	"github.com/countersign/countersign/fixtures"
)

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		// exits CODE PROGRAM ARG… runs a program and wants that very exit code.
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			code := 0
			if err := ts.Exec(args[1], args[2:]...); err != nil {
				failure, ok := errors.AsType[*exec.ExitError](err)
				if !ok {
					ts.Fatalf("%v", err)
				}
				code = failure.ExitCode()
			}
			if strconv.Itoa(code) != args[0] {
				ts.Fatalf("exit code %d, want %s", code, args[0])
			}
		},
		// capture NAME FILE REGEXP sets $NAME to the first group found in FILE, or stdout.
		"capture": func(ts *testscript.TestScript, _ bool, args []string) {
			match := regexp.MustCompile(args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
			if match == nil {
				ts.Fatalf("%s does not match %s", args[1], args[2])
			}
			ts.Setenv(args[0], match[1])
		},
		// shop FAULT… writes the starter project into a folder, goes there, and serves its shop.
		"shop": startShop,
		// sql FILE STATEMENT edits an SQLite file.
		"sql": runSQL,
		// resave FILE ENCODING saves a file again as Windows would.
		"resave": resave,
		// replace FILE OLD NEW edits the first OLD in a file. @NAME stands for a file's text.
		"replace": func(ts *testscript.TestScript, _ bool, args []string) { replaceIn(ts, args[0], args[1], args[2]) },
	}
}

func replaceIn(ts *testscript.TestScript, file, old, replacement string) {
	text := ts.ReadFile(file)
	if name, ok := strings.CutPrefix(replacement, "@"); ok {
		replacement = ts.ReadFile(name)
	}
	if !strings.Contains(text, old) {
		ts.Fatalf("%s does not hold %q", file, old)
	}
	ts.Check(os.WriteFile(ts.MkAbs(file), []byte(strings.Replace(text, old, replacement, 1)), 0o644))
}

func startShop(ts *testscript.TestScript, _ bool, faults []string) {
	options := fixtures.Options{Wrap: fixtures.ShopLock("shop-token")}
	for _, text := range faults {
		fault, err := fixtures.ParseFault(text)
		ts.Check(err)
		options.Faults = append(options.Faults, fault)
	}
	ts.Check(refunds.Create(ts.MkAbs("project")))
	ts.Check(ts.Chdir("project"))
	site, err := fixtures.Open(ts.MkAbs("."), options)
	ts.Check(err)
	ts.Defer(func() { _ = site.Close() })
	ts.Setenv("SHOP_TOKEN", "shop-token")
	ts.Setenv("SHOP", site.URLs()[fixtures.Shop])
	replaceIn(ts, "deployment.yaml", "http://127.0.0.1:8080", ts.Getenv("SHOP"))
	replaceIn(ts, "deployment.yaml", "timeout: 1s", "timeout: 1m")
	replaceIn(ts, "deployment.yaml", "deadline: 1s", "deadline: 50ms")
	replaceIn(ts, "deployment.yaml", "quiet: 300ms", "quiet: 1ms")
}

// runSQL edits an SQLite file, as a person would by hand.
func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", ts.MkAbs(args[0]))
	ts.Check(err)
	defer db.Close()
	_, err = db.Exec(args[1])
	ts.Check(err)
}
