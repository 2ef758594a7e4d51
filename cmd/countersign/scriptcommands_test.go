package main

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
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
		// replace FILE OLD NEW edits the first OLD in a file.
		"replace": func(ts *testscript.TestScript, _ bool, args []string) {
			text := ts.ReadFile(args[0])
			if !strings.Contains(text, args[1]) {
				ts.Fatalf("%s does not hold %q", args[0], args[1])
			}
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, args[1], args[2], 1)), 0o644))
		},
	}
}
