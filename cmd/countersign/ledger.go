package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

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
			err := saveFile(out, false, func(w io.Writer) error {
				kept, err := os.Open(out)
				if errors.Is(err, fs.ErrNotExist) {
					ledger, err = s.runner.ExportLedger(ctx, w)
				} else if err == nil {
					defer kept.Close()
					ledger, err = s.runner.ExtendLedger(ctx, w, kept)
				}
				return err
			})
			if err != nil {
				return err
			}
			return a.answer(ledger, func() { a.printf("Wrote %s: a ledger of %s.\n", out, count(ledger.Runs, "run")) })
		}),
	}
	s.addFlag(command)
	required(command, &out, "out", "the ledger `FILE` to write; one that exists must be a ledger that the new one extends")
	return command
}
