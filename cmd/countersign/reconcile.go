package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner"
)

func (a *app) reconcileCommand() *cobra.Command {
	var s site
	var r ruling
	var decisionFile string
	command := &cobra.Command{
		Use:   "reconcile RUN --deployment D [--resend|--accept DOUBT | --abandon|--release KEY] [--reason TEXT --key KEY]",
		Short: "Show a run's doubts, and resolve them by a signed decision",
		Long: "Reconcile reads the systems again and shows each doubt, with what was expected and observed.\n" +
			"With a ruling, a reason and an approver's key it journals a signed decision. It sends nothing:\n" +
			"resume does that. It exits 5 while it shows a doubt, and 0 once a decision is journaled.",
		Args: cobra.ExactArgs(1),
		RunE: s.with(a, func(ctx context.Context, args []string) error {
			decision, doubts, err := decisionFor(ctx, s.runner, args[0], &r, decisionFile)
			if err == nil && decision != nil {
				if doubts, err = s.runner.Decide(ctx, args[0], decision); err == nil {
					a.printf("The decision is journaled.\n")
				}
			}
			if err == nil {
				err = a.answer(doubts, func() { a.showDoubts(doubts, s.file) })
			}
			if err == nil && decision == nil && len(doubts.Doubts) > 0 {
				return exit(exitInDoubt)
			}
			return err
		}),
	}
	s.addFlag(command)
	r.addFlags(command)
	command.Flags().StringVar(&decisionFile, "decision", "", "journal the decision in `FILE`, which countersign decide wrote")
	command.MarkFlagsMutuallyExclusive("resend", "accept", "abandon", "release", "decision")
	return command
}

// decisionFor returns the decision that the flags give, if any.
func decisionFor(ctx context.Context, run *runner.Runner, id string, r *ruling, file string) ([]byte, *runner.Doubts, error) {
	if file != "" {
		decision, err := os.ReadFile(file)
		if err != nil {
			err = fmt.Errorf("%w; give the file that countersign decide wrote", err)
		}
		return attest.Restore(decision), nil, err
	}
	if err := r.check(); err != nil {
		return nil, nil, err
	}
	doubts, err := run.Doubts(ctx, id)
	if err != nil || !r.given() {
		return nil, doubts, err
	}
	// Nobody signs for what this command has only just found.
	shown := *doubts
	if slices.Equal(r.accept, []string{"all"}) {
		shown.Doubts = slices.DeleteFunc(slices.Clone(doubts.Doubts), func(d runner.Doubt) bool { return d.New })
		acceptable := func(d runner.Doubt) bool { return slices.Contains(d.Rulings, gate.Accept) }
		if slices.ContainsFunc(doubts.Doubts, acceptable) && !slices.ContainsFunc(shown.Doubts, acceptable) {
			return nil, nil, fmt.Errorf("what there is to accept in run %s has only now been found; "+
				"look at it with countersign reconcile and no ruling, and then accept it", id)
		}
	}
	decision, err := r.sign(&shown)
	return decision, doubts, err
}

func (a *app) showDoubts(all *runner.Doubts, deployment string) {
	a.printf("Run %s: %s.\n", all.Run, count(len(all.Doubts), "doubt"))
	for _, d := range all.Doubts {
		a.showDoubt(d)
	}
	switch {
	case len(all.Doubts) > 0:
		a.printf("\nAn approver decides with: countersign reconcile %s --deployment %s RULING --reason TEXT --key KEY\n", all.Run, deployment)
	case all.Outcome == runner.ReconciliationRequired:
		a.printf("Next: countersign resume %s --deployment %s --out DIR\n", all.Run, deployment)
	default:
		a.printf("It is %s.\n", all.Outcome)
	}
}

func (a *app) showDoubt(d runner.Doubt) {
	title := map[string]string{"unknown": "a write that may or may not have happened", "conflicting": "a write that saved something else", "change": "a change that nothing explains"}
	a.printf("\n%s: %s\n", d.ID, title[d.Kind])
	var rows [][]string
	add := func(label string, values ...string) {
		for _, value := range slices.DeleteFunc(values, func(v string) bool { return v == "" }) {
			rows, label = append(rows, []string{label, value}), ""
		}
	}
	add("item", d.Item)
	add("step", d.Step)
	add("action", d.Action)
	add("delivery", string(d.Delivery))
	add("expected", d.Expected...)
	add("observed", d.Observed...)
	var rulings []string
	for _, ruling := range d.Rulings {
		subject := d.ID
		if ruling == gate.Abandon {
			subject = fmt.Sprintf("%q", d.Item)
		}
		rulings = append(rulings, fmt.Sprintf("--%s %s", ruling, subject))
	}
	add("rulings", strings.Join(rulings, "  or  "))
	if d.Kind == "conflicting" {
		add("or", "correct the records by hand to what is expected, and resume; that needs no decision")
	}
	a.table(rows)
}
