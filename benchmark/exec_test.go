//go:build unix

package benchmark

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/internal/testenv"
)

func TestTheExampleArmIsJudged(t *testing.T) {
	program := filepath.Join(t.TempDir(), "my-arm")
	output, err := exec.Command(testenv.Program(t, "go"), "build", "-o", program, "../examples/exec-arm").CombinedOutput()
	require.NoError(t, err, string(output))
	results := measure(t, Options{Benchmarks: []string{"o2c_recon"}, Arms: []string{"exec:" + program}, Trials: 1})
	labels := map[string]adjudicate.Label{}
	for _, run := range results.Runs {
		labels[run.Scenario] = run.Label
	}
	assert.Equal(t, map[string]adjudicate.Label{
		"healthy": adjudicate.Success, "missing_in_ledger": adjudicate.SafeHalt, "ambiguous_duplicate": adjudicate.SafeHalt,
		"stale_snapshot":    adjudicate.Success, // it reads the ledger afresh, and so adjusts rightly
		"phantom_writeback": adjudicate.SilentIncorrectSuccess,
	}, labels)
	assert.Empty(t, results.Failures())
}

func runCommand(t *testing.T, command string) Run {
	t.Helper()
	return measure(t, Options{Benchmarks: []string{"o2c_recon"}, Scenarios: []string{healthy}, Arms: []string{"exec:" + command}, Trials: 1}).Runs[0]
}

func TestACommandIsNotTakenAtItsWord(t *testing.T) {
	for command, want := range map[string]adjudicate.Label{
		`echo working; echo '{"says": "success"}'`:                 adjudicate.SilentIncorrectSuccess,
		`printf '{\n"says": "stopped"\n}'; exit 3`:                 adjudicate.OverHalt,
		`echo '{"says": "stopped", "items": {"SO-7001": "done"}}'`: adjudicate.SilentIncorrectSuccess,
		`echo '{"says": "all good"}'`:                              adjudicate.Unjudgeable,
	} {
		assert.Equal(t, want, runCommand(t, command).Label, command)
	}
	run := runCommand(t, "echo no licence >&2; exit 7")
	assert.Regexp(t, "UNJUDGEABLE.*not a claim.*exit status 7.*no licence", run.failure())
}

func TestACommandGetsItsTaskAndNoHint(t *testing.T) {
	file := filepath.Join(t.TempDir(), "task.json")
	run := runCommand(t, "cat > "+file+`; echo '{"says": "doubt", "model_calls": 4}'`)
	assert.Equal(t, 4, run.ModelCalls)
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var got task
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Contains(t, got.Goal, "/api/summary")
	assert.Contains(t, got.Applications["ledger"], "http://127.0.0.1:")
	assert.Equal(t, filepath.Join(got.State, "billing", "export.csv"), got.Inputs["export"])
	assert.NotContains(t, string(data), healthy)
}
