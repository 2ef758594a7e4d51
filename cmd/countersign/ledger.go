package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/runner"
)

func (a *app) ledgerCommand() *cobra.Command {
	var s site
	var out string
	command := &cobra.Command{
		Use:   "ledger --deployment D --out FILE",
		Short: "Export the signed list of every admission, refusal, decision and end",
		Long:  "With this file, verify --ledger proves offline that a run is in the store's ledger, and that the ledger has only grown.",
		Args:  cobra.NoArgs,
		RunE: s.with(a, func(ctx context.Context, _ []string) error {
			var ledger *runner.Ledger
			err := saveReport(out, false, func(w io.Writer) (err error) {
				ledger, err = s.runner.ExportLedger(ctx, w)
				return err
			})
			if err != nil {
				return err
			}
			return a.answer(ledger, func() { a.printf("Wrote %s: a ledger of %s.\n", out, count(ledger.Runs, "run")) })
		}),
	}
	s.addFlag(command)
	required(command, &out, "out", "the ledger `FILE` to write")
	return command
}
