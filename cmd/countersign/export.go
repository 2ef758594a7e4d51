package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) exportCommand() *cobra.Command {
	var s site
	var out string
	command := &cobra.Command{
		Use:   "export RUN --deployment D --out DIR",
		Short: "Write any run's folder again from the store",
		Args:  cobra.ExactArgs(1),
		RunE: s.with(a, func(ctx context.Context, args []string) error {
			result, err := s.runner.Result(ctx, args[0])
			if err == nil {
				err = s.runner.Export(ctx, args[0], out)
			}
			if err != nil {
				return err
			}
			return a.answer(result, func() { a.showResult(result, s.file, out) })
		}),
	}
	s.addFlag(command)
	required(command, &out, "out", "the `DIR` for the result, journal, receipt and report")
	return command
}
