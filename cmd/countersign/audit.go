package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
)

func (a *app) auditCommand() *cobra.Command {
	var s site
	command := &cobra.Command{
		Use:   "audit RUN --deployment D",
		Short: "Check that a finished run's effects still hold, once each",
		Long: "Audit reads every record that the run wrote. It exits 5 if one has lost its values, gone or been duplicated,\n" +
			"unless the journal of another run in the store accounts for that.",
		Args: cobra.ExactArgs(1),
		RunE: s.with(a, func(ctx context.Context, args []string) error {
			audit, err := s.runner.Audit(ctx, args[0])
			if err != nil {
				return err
			}
			err = a.answer(audit, func() {
				for _, f := range audit.Findings {
					a.printf("%s, %s: in %s, %s\n", f.Item, f.Step, f.Surface, f.Problem)
				}
				a.printf("Run %s wrote %s; %d still as it left them.\n", audit.Run, count(audit.Records, "record"),
					audit.Records-len(audit.Findings)-len(audit.Explained))
				byRun := map[string]int{}
				for _, f := range audit.Explained {
					byRun[f.Run]++
				}
				for _, run := range slices.Sorted(maps.Keys(byRun)) {
					a.printf("Run %s has since changed %d of them, as its journal shows.\n", run, byRun[run])
				}
			})
			if err == nil && len(audit.Findings) > 0 {
				return exit(exitInDoubt)
			}
			return err
		}),
	}
	s.addFlag(command)
	return command
}
