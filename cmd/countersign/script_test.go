package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"countersign": main}) }

func TestScripts(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs some hundred commands")
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Cmds: scriptCommands(), Setup: func(env *testscript.Env) error {
		env.Setenv("GORACE", "atexit_sleep_ms=0") // by default each process idles a second before it exits
		return nil
	}})
}
