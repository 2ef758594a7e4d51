package main

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/benchmark"
)

func (a *app) adjudicateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "adjudicate DIR",
		Short: "Judge a kept benchmark run again, from its files alone",
		Long:  "DIR is one of the folders that bench keeps under runs/. Exits 1 if the run is UNJUDGEABLE.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			verdict := adjudicate.Folder(args[0], benchmark.Models())
			err := a.answer(struct {
				Format int `json:"format"`
				adjudicate.Verdict
			}{1, verdict}, func() { a.showVerdict(verdict) })
			if err == nil && verdict.Label == adjudicate.Unjudgeable {
				return exit(exitError)
			}
			return err
		},
	}
}

func (a *app) showVerdict(v adjudicate.Verdict) {
	if v.Label == adjudicate.Unjudgeable {
		a.printf("%s: %s\n", v.Label, v.Findings[0])
		return
	}
	a.printf("%s: the truth is %s, with %d of %d writes in place.\n", v.Label, v.Truth, v.Done, v.Due)
	var rows [][]string
	for _, part := range []struct {
		name  string
		lines []string
	}{{"wrong", v.Findings}, {"unfinished", v.Unfinished}, {"misstated", v.Misstated}} {
		for _, line := range part.lines {
			rows = append(rows, []string{part.name, line})
		}
	}
	a.table(rows)
}
