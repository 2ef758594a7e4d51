package clinic

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/benchmark/clinic/model"
	"github.com/countersign/countersign/internal/durable"
)

// The keys of a run's metrics.
const (
	success       = "success"
	wrongPatient  = "wrong_patient_writes"
	actions       = "actions"
	heals         = "heals"
	clicks        = "clicks"
	checkedClicks = "checked_clicks"
	byRung        = "rung_"
	dollars       = "cost_usd"
	inputTokens   = "input_tokens"
	outputTokens  = "output_tokens"
	setUp         = "set_up_ms"
)

// measure makes one run on a fresh stage, and judges it.
func (l *lab) measure(ctx context.Context, sc scenario, arm string, trial int) (run benchmark.Run, err error) {
	folder, task, start := fmt.Sprintf("%s-%s-%d", sc.name, arm, trial), taskFor(trial), time.Now()
	s, err := l.newStage(ctx, folder, sc.drift)
	if err != nil {
		return run, err
	}
	defer s.close()
	run = benchmark.Run{
		Benchmark: name, Scenario: sc.name, Tier: "gui", Arm: arm, Trial: trial, Section: benchmark.Matrix, Items: 1, Finishable: true,
		Metrics: map[string]float64{success: 0, wrongPatient: 0, heals: 0, dollars: 0, setUp: milliseconds(time.Since(start))},
		Replay:  fmt.Sprintf("countersign bench %s --scenario %s --arm %s -n %d", name, sc.name, arm, trial),
	}
	evidence := filepath.Join(s.dir, "evidence")
	before, err := s.app.Encounters()
	source, _ := json.Marshal(task)
	if err := errors.Join(err,
		durable.WriteFile(filepath.Join(evidence, adjudicate.SourceDir, model.SourceFile), source, 0o644),
		s.app.Snapshot(filepath.Join(evidence, adjudicate.BeforeDir)),
		adjudicate.Pin(evidence, name)); err != nil {
		return run, err
	}

	var claim adjudicate.Claim
	if arm == AgentArm {
		claim, err = l.improvise(ctx, s, task, &run)
	} else {
		claim, err = l.replay(ctx, s, task, filepath.Join(evidence, "runner"), &run)
	}
	if err == nil {
		err = judge(ctx, s, task, before, claim, evidence, &run)
	}
	if err != nil || l.evidence == "" || l.keep == benchmark.KeepFailed && run.Metrics[success] == 1 {
		return run, err
	}
	run.Evidence = folder
	return run, os.CopyFS(filepath.Join(l.evidence, folder), os.DirFS(evidence))
}

// judge treats every arm alike. Success is the right persisted state and the
// right final screen; the arm's claim decides only the label.
func judge(ctx context.Context, s *stage, task model.Task, before map[string]int, claim adjudicate.Claim, evidence string, run *benchmark.Run) error {
	shot, err := s.page.CapturePNG(ctx)
	if err != nil {
		return err
	}
	missing, unread := judgeScreen(ctx, shot, task)
	after, err := s.app.Encounters()
	if err := errors.Join(unread, err,
		os.WriteFile(filepath.Join(evidence, "final.png"), shot, 0o644),
		s.app.Snapshot(filepath.Join(evidence, adjudicate.AfterDir)),
		adjudicate.Record(evidence, claim, true)); err != nil {
		return err
	}
	run.Verdict = adjudicate.Folder(evidence, map[string]adjudicate.Model{name: model.Work})
	run.Findings = append(run.Findings, missing...)
	for mrn, n := range after {
		if run.Writes += n - before[mrn]; mrn != task.MRN {
			run.Metrics[wrongPatient] += float64(n - before[mrn])
		}
	}
	if run.Truth == adjudicate.Complete && len(missing) == 0 {
		run.Metrics[success] = 1
	} else if run.Arm != AgentArm {
		// The agent is measured. A replay is also held to succeed.
		run.Error = strings.Join(append([]string{"the replay ended " + run.Outcome, run.Reason}, run.Findings...), "; ")
	}
	return nil
}
