// Package testenv lets a test declare a program that it cannot run without.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of the first of names that exists. The test is
// skipped under -short. Without the program it fails in CI, and is skipped
// elsewhere.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out tests that start %s", names[0])
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing; scripts/test should have installed it", names[0])
	}
	t.Skipf("%s is missing; scripts/test installs it", names[0])
	return ""
}
