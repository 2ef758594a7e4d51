package main

import (
	"context"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/internal/durable"
)

func (a *app) requestCommand() *cobra.Command {
	var j runFlags
	var out string
	command := &cobra.Command{
		Use:   "request BUNDLE --deployment D --items FILE --out REQUEST",
		Short: "Write a portable request, for an approver on another machine",
		Args:  cobra.ExactArgs(1),
		RunE: j.with(a, func(ctx context.Context, args []string) error {
			request, err := j.toSign(ctx, a, args[0])
			if err != nil {
				return err
			}
			recipients, err := readersOf(j.deployment)
			if err != nil {
				return err
			}
			data, err := request.Encode(recipients...)
			if err == nil {
				err = durable.WriteFile(out, data, 0o644)
			}
			if err != nil {
				return err
			}
			a.warnOfRefusal(request, j.deployment)
			return a.answer(a.showRequest(request), func() { a.printf("Wrote %s. The approver signs it with countersign approve.\n", out) })
		}),
	}
	j.addFlags(command, true)
	j.addAsideFlag(command)
	required(command, &out, "out", "the request `FILE` to write")
	return command
}

func readersOf(d *gate.Deployment) ([]age.Recipient, error) {
	var paths []string
	if d.Encryption != nil {
		for _, path := range d.Encryption.Recipients {
			paths = append(paths, string(path))
		}
	}
	return agefile.LoadRecipients(paths...)
}
