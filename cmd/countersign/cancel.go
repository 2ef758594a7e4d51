package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) cancelCommand() *cobra.Command {
	var s site
	command := &cobra.Command{
		Use:   "cancel RUN --deployment D",
		Short: "Stop a run cleanly, wherever it is running",
		Long: "Once cancel returns, no further write is begun. Writes in flight are settled, and the closing audit\n" +
			"follows. countersign resume can still finish the run.",
		Args: cobra.ExactArgs(1),
		RunE: s.with(a, func(ctx context.Context, args []string) error {
			if err := s.runner.Cancel(ctx, args[0]); err != nil {
				return err
			}
			return a.showStatus(ctx, &s, args[0])
		}),
	}
	s.addFlag(command)
	return command
}
