package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/runner"
)

func (a *app) runsCommand() *cobra.Command {
	var s site
	command := &cobra.Command{
		Use:   "runs --deployment D",
		Short: "List every run, dead ones included, newest first",
		Args:  cobra.NoArgs,
		RunE: s.with(a, func(ctx context.Context, _ []string) error {
			runs, err := s.runner.Runs(ctx)
			if err != nil {
				return err
			}
			return a.answer(struct {
				Format int              `json:"format"`
				Runs   []runner.Summary `json:"runs"`
			}{1, runs}, func() { a.showRuns(runs) })
		}),
	}
	s.addFlag(command)
	return command
}

func (a *app) showRuns(runs []runner.Summary) {
	if len(runs) == 0 {
		a.printf("The store has no runs.\n")
		return
	}
	rows := [][]string{{"RUN", "WORKFLOW", "AGE", "STATE", "ITEMS", "OUTCOME", "IN DOUBT"}}
	for _, r := range runs {
		outcome, doubt := string(r.Outcome), ""
		if r.Decisions > 0 {
			outcome += " (by decision)"
		}
		if r.Amendments > 0 {
			outcome += " (amended)"
		}
		if r.State == "live" || r.State == "submitted" {
			outcome = "-"
		} else if r.Outcome == runner.ReconciliationRequired {
			doubt = r.Reason
		}
		rows = append(rows, []string{r.Run, r.Workflow, ageOf(time.Since(r.Started)), r.State, fmt.Sprintf("%d/%d", r.Finished, r.Items), outcome, doubt})
	}
	a.table(rows)
}

func ageOf(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	}
	return fmt.Sprintf("%dd", int(d.Hours()/24))
}
