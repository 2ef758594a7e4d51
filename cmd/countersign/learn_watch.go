package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/runtype"
)

func (a *app) learnWaivers(ctx context.Context, r *runner.Runner, args []string, watch time.Duration) (err error) {
	var w *gate.Workflow
	if len(args) > 0 {
		if w, err = gate.LoadWorkflow(args[0]); err != nil {
			return err
		}
	}
	learned, err := r.LearnWaivers(ctx, w, watch, func() { fmt.Fprintf(a.stderr, "Watching for %s. Nothing is sent.\n", watch) })
	if err != nil {
		return err
	}
	return a.answer(learned, func() { a.showWaivers(learned) })
}

func (a *app) showWaivers(l *runtype.LearnedWaivers) {
	a.printf("Saw %s in %g s.\n", count(l.Changes, "change"), l.Seconds)
	if l.Changes == 0 {
		a.printf("No waiver is needed for a time like this one. Watch again when people and scheduled jobs are at work.\n")
	}
	for _, p := range l.Proposals {
		a.printf("\n%s, %s: %s\n", p.Oracle, p.Kind, strings.Join(strings.Fields(p.What), " "))
		if p.Changes > 0 {
			a.printf("  Covers:  %s\n", count(p.Changes, "change"))
		}
		a.printf("  Because: %s.\n", p.Evidence)
		a.printf("  Blinds:  %s.\n", p.Blinds)
	}
	if len(l.Uncovered) > 0 {
		a.printf("\nThese would still stop a run:\n")
	}
	for _, u := range l.Uncovered {
		where := u.Surface
		if len(u.Columns) > 0 {
			where += " (" + strings.Join(u.Columns, ", ") + ")"
		}
		a.printf("  %s in %s: %s.\n", count(u.Changes, u.Kind), where, u.Why)
	}
	for _, note := range l.Notes {
		a.printf("\nNote: %s.\n", note)
	}
	if l.Deployment != "" {
		a.printf("\nMerge what you accept into the deployment. A proposed foreign rule takes the place of the present one.\n\n")
	}
	for line := range strings.Lines(l.Deployment) {
		a.printf("  %s\n", strings.TrimSuffix(line, "\n"))
	}
}
