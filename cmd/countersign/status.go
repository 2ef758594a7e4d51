package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/runner"
)

func (a *app) statusCommand() *cobra.Command {
	var s site
	var watch bool
	var out string
	command := &cobra.Command{
		Use:   "status RUN --deployment D [--watch [--out DIR]]",
		Short: "Show how far a run has come",
		Long:  "With --watch, status follows the run to its end, and then shows its result and exits as run does.",
		Args:  cobra.ExactArgs(1),
		RunE: s.with(a, func(ctx context.Context, args []string) error {
			switch {
			case watch:
				return a.watchRun(ctx, &s, args[0], out)
			case out != "":
				return usagef("--out needs --watch; countersign export writes the folder of a run that has ended or died")
			}
			return a.showStatus(ctx, &s, args[0])
		}),
	}
	s.addFlag(command)
	command.Flags().BoolVar(&watch, "watch", false, "show progress until the run is over")
	command.Flags().StringVar(&out, "out", "", "then write the result, journal, receipt and report to `DIR`")
	return command
}

func (a *app) showStatus(ctx context.Context, s *site, run string) error {
	var status runner.Status
	err := s.runner.Watch(ctx, run, func(now runner.Status) bool {
		status = now
		return false
	})
	if err != nil {
		return err
	}
	return a.answer(status, func() {
		a.printf("Run %s of %s (%s): %s.\n", status.Run, status.Workflow, status.State, progressOf(status))
		var rows [][]string
		for _, item := range status.Running {
			rows = append(rows, []string{item.Key, fmt.Sprintf("process %d on %s", item.PID, item.Host)})
		}
		a.table(rows)
		switch {
		case status.Reason != "":
			a.printf("%s: %s\n", status.Outcome, status.Reason)
		case status.Over():
			a.printf("%s\n", status.Outcome)
		case status.State == "submitted" && status.Workers == 0:
			a.printf("No worker has joined. One needs this very deployment and the run's tiers; its log says if it cannot start the run.\n")
		default:
			a.printf("Its last record is %s old.\n", ageOf(time.Since(status.Updated)))
		}
	})
}

func progressOf(s runner.Status) string {
	text := fmt.Sprintf("%d of %s finished, %d running, %d stopped; %s", s.Finished, count(s.Items, "item"), len(s.Running), s.Stopped, count(s.Writes, "write"))
	if s.Stopping != "" {
		text += "; stopping after a " + string(s.Stopping)
	}
	return text
}

func (a *app) watchRun(ctx context.Context, s *site, run, out string) error {
	if out != "" {
		if err := writable(out); err != nil {
			return err
		}
	}
	var shown time.Time
	err := s.runner.Watch(ctx, run, func(status runner.Status) bool {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			a.logf("%s  %s\n", shown.Format(time.TimeOnly), progressOf(status))
		}
		return true
	})
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("stopped watching; the run goes on, unless you stop it with countersign cancel %s", run)
	} else if err != nil {
		return err
	}
	result, err := s.runner.Result(ctx, run)
	if err != nil || out != "" {
		return a.conclude(ctx, s, out, result, err)
	}
	if err := a.answer(result, func() { a.showResult(result, s.file, "") }); err != nil {
		return err
	}
	return exitFor(result.Outcome)
}
