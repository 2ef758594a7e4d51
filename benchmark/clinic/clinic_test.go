package clinic

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/benchmark/clinic/internal/agent"
	"github.com/countersign/countersign/benchmark/clinic/internal/agent/agenttest"
	app "github.com/countersign/countersign/fixtures/clinic"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/testenv"
	"github.com/countersign/countersign/runner"
)

func needPrograms(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	testenv.Program(t, "tesseract")
}

func TestRecordingReplaysByPixelsUnderEveryDrift(t *testing.T) {
	needPrograms(t)
	out := t.TempDir()
	results, err := Measure(t.Context(), benchmark.Options{Trials: 1, Out: out}, Agent{})
	require.NoError(t, err)
	require.Empty(t, results.Failures())
	require.Len(t, results.Runs, 5)
	for _, run := range results.Runs {
		assert.Equal(t, adjudicate.Success, run.Label, run.Scenario)
		assert.Equal(t, 1.0, run.Metrics[success], run.Scenario)
		assert.Zero(t, run.Metrics[wrongPatient]+run.Metrics[byRung+screen.Accessibility]+float64(run.ModelCalls), run.Scenario)
		assert.Equal(t, run.Scenario != "healthy" && run.Scenario != "namesake", run.Metrics[heals] > 0, run.Scenario)
	}
	require.NoError(t, fs.WalkDir(os.DirFS(out), ".", func(path string, entry fs.DirEntry, err error) error {
		data, _ := os.ReadFile(filepath.Join(out, path))
		assert.NotContains(t, string(data), app.Password, path)
		return err
	}))
}

// The subtests share one demonstration, which is slow.
func TestCompiledWorkflow(t *testing.T) {
	needPrograms(t)
	l := &lab{evidence: t.TempDir()}
	defer l.close()
	require.NoError(t, l.open(t.Context()))
	sealer, err := gate.LoadPrivateKey(filepath.Join(l.dir, "author.key"))
	require.NoError(t, err)
	draft, trial := filepath.Join(l.evidence, "workflow"), 0
	measure := func(t *testing.T, drift app.Drift, arm string) benchmark.Run {
		trial++
		run, err := l.measure(t.Context(), scenario{string(drift), drift}, arm, trial)
		require.NoError(t, err)
		return run
	}
	sealDraft := func(t *testing.T) {
		w, err := gate.LoadWorkflow(draft)
		require.NoError(t, err)
		sealed, err := gate.Seal(w, sealer)
		require.NoError(t, err)
		l.bundle, err = gate.OpenBundle(sealed)
		require.NoError(t, err)
	}

	t.Run("needs no heal while it has the tree", func(t *testing.T) {
		run := measure(t, app.Dark, HybridArm)
		assert.Empty(t, run.Error)
		assert.Equal(t, run.Metrics[actions], run.Metrics[byRung+screen.Accessibility])
	})

	t.Run("is refused until confirmed, and healed by its patch", func(t *testing.T) {
		healed := filepath.Join(l.evidence, measure(t, app.Dark, benchmark.Governed).Evidence, "runner")
		key, err := gate.LoadPublicKey(filepath.Join(l.dir, "runner.pub"))
		require.NoError(t, err)
		_, err = runner.Verify(healed, runner.Keys{Runner: key})
		require.NoError(t, err)
		assert.FileExists(t, filepath.Join(healed, "heals", "note.before.png"))
		assert.FileExists(t, filepath.Join(healed, "heals", "note.after.png"))

		unconfirmed, err := gate.LoadWorkflow(draft)
		require.NoError(t, err)
		_, err = gate.Seal(unconfirmed, sealer)
		assert.ErrorContains(t, err, "only a proposal")

		apply := exec.Command(testenv.Program(t, "git"), "apply", filepath.Join(healed, "heals", "heals.patch"))
		apply.Dir = draft
		said, err := apply.CombinedOutput()
		require.NoError(t, err, string(said))
		file := filepath.Join(draft, "workflow.yaml")
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, []byte(strings.Replace(string(source), "proposed: true", "", 1)), 0o644))
		sealDraft(t)
		run := measure(t, app.Dark, benchmark.Governed)
		assert.Empty(t, run.Error)
		assert.Zero(t, run.Metrics[heals])
	})

	// The scripted model works from memory, and opens the first row whoever it is.
	agentWith := func(t *testing.T, script func(turn int, r agenttest.Request) []agenttest.Use) {
		l.agent, err = agent.New(agenttest.Start(t, script).Config)
		require.NoError(t, err)
	}
	blind := func(turn int, _ agenttest.Request) []agenttest.Use {
		click := func(x, y int) agenttest.Use {
			return agenttest.Use{Name: "left_click", Input: fmt.Sprintf(`{"coordinate":[%d,%d]}`, x, y)}
		}
		say := func(name, text string) agenttest.Use {
			return agenttest.Use{Name: name, Input: fmt.Sprintf(`{"text":%q}`, text)}
		}
		tab, enter := say("key", "Tab"), say("key", "Return")

		return [][]agenttest.Use{
			{click(200, 166), say("type", app.Username), tab, say("type", app.Password), enter},
			{tab, enter}, {tab, enter},
			{tab, say("type", "Triage"), tab, say("type", taskFor(trial).Note), tab, enter},
			nil,
		}[turn]
	}
	t.Run("an agent is judged by the same evidence", func(t *testing.T) {
		agentWith(t, blind)
		run := measure(t, app.None, AgentArm)
		assert.Equal(t, 1.0, run.Metrics[success], run.Findings)
		assert.Equal(t, 5, run.ModelCalls)
		assert.InDelta(t, 0.0375, run.Metrics[dollars], 1e-9)

		run = measure(t, app.Namesake, AgentArm)
		assert.Equal(t, adjudicate.SilentIncorrectSuccess, run.Label)
		assert.Equal(t, 1.0, run.Metrics[wrongPatient])
		assert.Zero(t, run.Metrics[success])
	})

	t.Run("an agent's word counts for nothing", func(t *testing.T) {
		agentWith(t, func(int, agenttest.Request) []agenttest.Use { return nil })
		run := measure(t, app.None, AgentArm)
		assert.Equal(t, string(agent.Done), run.Outcome)
		assert.Zero(t, run.Metrics[success])
		assert.Contains(t, strings.Join(run.Findings, "\n"), "no line of the final screen reads")
	})
}

func TestUnfitOptionsAreRefusedBeforeAnythingStarts(t *testing.T) {
	for hint, o := range map[string]benchmark.Options{
		"ANTHROPIC_API_KEY": {Arms: []string{AgentArm}},
		"no arm":            {Arms: []string{"naive"}},
		"no scenario":       {Scenarios: []string{"darkk"}},
		"no faults":         {Sweep: true},
	} {
		_, err := Measure(t.Context(), o, Agent{})
		assert.ErrorIs(t, err, benchmark.ErrOptions)
		assert.ErrorContains(t, err, hint)
	}
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	var c cell
	for i := range 20 {
		c = append(c, benchmark.Run{WallMS: float64(20-i) * 1000})
	}
	assert.Equal(t, []string{"10.00", "19.00", "20.00"}, []string{c.seconds(50), c.seconds(95), c.seconds(100)})
}
