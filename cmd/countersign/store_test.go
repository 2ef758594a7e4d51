//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/internal/testenv"
)

// A run is killed once it has sent a write, and that write's intent is taken from the store.
func TestStoreDamagedAfterAKill(t *testing.T) {
	program := filepath.Join(t.TempDir(), "countersign")
	output, err := exec.Command(testenv.Program(t, "go"), "build", "-tags", "crashpoints", "-o", program, ".").CombinedOutput()
	require.NoError(t, err, string(output))
	kinds, _ := healthy(t, program, "o2c_recon")
	for name, damage := range map[string]func(store string) error{
		"log lost":     func(store string) error { return os.Remove(store + "-wal") },
		"file emptied": func(store string) error { return os.Truncate(store, 0) },
		"bit flipped": func(store string) error {
			log, err := os.ReadFile(store + "-wal")
			if err != nil {
				return err
			}
			log[bytes.Index(log, []byte(`"kind":"intent"`))] ^= 1
			return os.WriteFile(store+"-wal", log, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, program, benchmark.StageOptions{Benchmark: "o2c_recon"})
			require.Equal(t, -1, r.startRun(fmt.Sprint("COUNTERSIGN_CRASH_AFTER=", slices.Index(kinds, "delivered")+1), "out").wait())
			store := filepath.Join(filepath.Dir(r.Deployment), "countersign.db")
			log, err := os.ReadFile(store + "-wal") // any command would move the log into the store
			require.NoError(t, err)
			run := string(regexp.MustCompile(`"run":"([^"]+)"`).FindSubmatch(log)[1])
			require.NoError(t, damage(store))

			refused := func(p *process) {
				assert.Equal(t, exitError, p.wait())
				assert.Contains(t, p.stderr.String(), "countersign store --new-identity")
			}
			refused(r.start("", "resume", run, "--deployment", r.Deployment, "--out", "out"))
			refused(r.startRun("", "out"))
			assert.Zero(t, r.do(new(any), "store", "--new-identity"))
			assert.Equal(t, exitRejected, r.startRun("", "out").wait(), "the authorization is void")
			assert.Len(t, r.Site.Log().Writes, 1)
		})
	}
}
