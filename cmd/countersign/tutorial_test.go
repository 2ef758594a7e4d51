package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTutorialScriptHasTheTutorialsCommands(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	require.NoError(t, err)
	script, err := os.ReadFile("testdata/script/tutorial.txtar")
	require.NoError(t, err)
	commands := regexp.MustCompile(`(?m)^countersign [a-z].*\n`).FindAllString(strings.ReplaceAll(string(page), "\\\n    ", ""), -1)
	require.NotEmpty(t, commands)
	rest := string(script)
	for _, command := range commands {
		var found bool
		_, rest, found = strings.Cut(rest, command)
		require.True(t, found, "the script lacks, in this order: %s", command)
	}
}
