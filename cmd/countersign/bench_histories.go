package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/countersign/countersign/benchmark"
)

func (a *app) benchHistories(command *cobra.Command, f benchFlags) error {
	others := f.Benchmarks
	command.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"histories", "seed", "out", "verbose", "json"}, flag.Name) {
			others = append(others, "--"+flag.Name)
		}
	})
	if len(others) > 0 {
		return usagef("--histories takes only --seed, --out and -v; remove %s", others[0])
	}
	show := a.benchProgress("histories", f.verbose)
	results, err := benchmark.MeasureHistories(command.Context(), f.histories, f.Seed, func(done int, label, replay string) {
		show(done, f.histories, label, replay, "histories")
	})
	switch {
	case errors.Is(err, benchmark.ErrOptions):
		return usageError{err}
	case command.Context().Err() != nil:
		return errors.New("interrupted; no results were written")
	case err != nil:
		return err
	}
	file, err := results.Save(f.Out)
	if err == nil {
		err = results.WriteText(a.human())
	}
	if err != nil {
		return err
	}
	a.printf("Results: %s\n", file)
	if err := a.answer(results, func() {}); err != nil {
		return err
	}
	if results.Violations() > 0 {
		return exit(exitError)
	}
	return nil
}
