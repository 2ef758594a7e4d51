package clinic

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision"
	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/benchmark/clinic/internal/agent"
	"github.com/countersign/countersign/benchmark/clinic/model"
	app "github.com/countersign/countersign/fixtures/clinic"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

// replay runs the compiled bundle through the public runner, and writes the
// runner's own evidence to out.
func (l *lab) replay(ctx context.Context, s *stage, t model.Task, out string, run *benchmark.Run) (claim adjudicate.Claim, err error) {
	d, err := s.deploy(run.Arm == benchmark.Governed)
	if err != nil {
		return claim, err
	}
	r, err := runner.Open(ctx, d, runner.Options{Getenv: func(name string) string { return map[string]string{passwordVariable: app.Password}[name] }})
	if err != nil {
		return claim, err
	}
	defer r.Close()
	request, err := l.request(ctx, r, d, s, t)
	if err != nil {
		return claim, err
	}
	start := time.Now()
	result, err := r.Run(screen.Lend(ctx, name, s.page), request)
	run.WallMS = milliseconds(time.Since(start))
	if err == nil {
		err = r.Export(ctx, result.Run, out)
	}
	if err != nil {
		return claim, err
	}
	run.Outcome, run.Reason = string(result.Outcome), result.Reason
	// The compiler chose the item's key, so the judge is told of the run as a whole.
	claim = benchmark.ClaimOf(result)
	claim.Items = nil
	return claim, countSteps(filepath.Join(out, "journal.jsonl"), run.Metrics)
}

func (l *lab) request(ctx context.Context, r *runner.Runner, d *gate.Deployment, s *stage, t model.Task) (request runner.Request, err error) {
	w, items := l.bundle.Workflow(), filepath.Join(s.dir, "items.json")
	list, _ := json.Marshal([]map[string]string{{"patient": t.Name, "record_number": t.MRN, "born": t.Born, "type": t.Kind, "note": t.Note}})
	if err := os.WriteFile(items, list, 0o644); err != nil {
		return request, err
	}
	request.Bundle = l.bundle
	if request.Inputs.Items, err = worklist.Read(items, w.Items); err != nil {
		return request, err
	}
	if request.Inputs.Params, err = w.ParseParams(map[string]string{"username": app.Username}); err != nil {
		return request, err
	}
	store, err := r.StoreID(ctx)
	if err != nil {
		return request, err
	}
	toSign := gate.Request{Bundle: l.bundle, Inputs: request.Inputs, Deployment: d.Digest(), Store: store}
	request.Authorization, err = gate.Authorize(toSign, l.approver, time.Now(), time.Hour)
	return request, err
}

// countSteps adds up what a journal says was done on the screen.
func countSteps(journal string, metrics map[string]float64) error {
	data, err := os.ReadFile(journal)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(data) {
		var entry struct {
			Values struct{ Steps []actuate.Step }
		}
		if err := json.Unmarshal(line, &entry); err != nil {
			return err
		}
		for _, step := range entry.Values.Steps {
			verb := screen.Verb(step.Action)
			input := verb != screen.Open && verb != screen.Wait && verb != screen.Check
			for metric, counts := range map[string]bool{
				actions: input, heals: step.Healed, clicks: verb == screen.Click, checkedClicks: verb == screen.Click && step.Checked,
				byRung + step.Rung: input && step.Rung != "",
			} {
				if counts {
					metrics[metric]++
				}
			}
		}
	}
	return nil
}

// improvise lets the agent do the task, through the interface that a vision-only replay has.
func (l *lab) improvise(ctx context.Context, s *stage, t model.Task, run *benchmark.Run) (adjudicate.Claim, error) {
	start := time.Now()
	if _, err := s.page.Act(ctx, screen.Input{Verb: screen.Open, Text: s.app.URL + "/"}); err != nil {
		return adjudicate.Claim{}, err
	}
	result, err := l.agent.Run(ctx, vision.Pixels(s.page), intent(t))
	run.WallMS, run.Outcome, run.ModelCalls = milliseconds(time.Since(start)), string(result.Stop), result.Calls
	run.Metrics[actions], run.Metrics[dollars] = float64(result.Actions), result.Cost.InexactFloat64()
	run.Metrics[inputTokens], run.Metrics[outputTokens] = float64(result.InputTokens), float64(result.OutputTokens)
	// Money has been spent, so a failed call ends the arm and keeps its results.
	if err != nil {
		run.Outcome, run.Error = "error", err.Error()
	}
	claim := adjudicate.Claim{Says: adjudicate.InDoubt, Outcome: run.Outcome}
	if result.Stop == agent.Done {
		claim.Says = adjudicate.Succeeded
	}
	return claim, ctx.Err()
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
