package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) rollbackCommand() *cobra.Command {
	var s site
	var out string
	command := &cobra.Command{
		Use:   "rollback RUN --deployment D --out DIR",
		Short: "Undo the confirmed writes of a run's unfinished items",
		Long:  "Rollback runs each write's compensate, latest first, and verifies it like any write.\nIt sends nothing unless every one of those writes has a compensate.",
		Args:  cobra.ExactArgs(1),
		RunE: s.with(a, func(ctx context.Context, args []string) error {
			if err := writable(out); err != nil {
				return err
			}
			result, err := s.runner.Rollback(ctx, args[0])
			return a.conclude(ctx, &s, out, result, err)
		}),
	}
	s.addFlag(command)
	required(command, &out, "out", "the `DIR` for the result, journal, receipt and report")
	return command
}
