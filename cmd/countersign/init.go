package main

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/examples/refunds"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Write a working project: workflow, deployment, items, keys and a small shop",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := refunds.Create(args[0]); err != nil {
				return err
			}
			return a.answer(struct {
				Format int    `json:"format"`
				Dir    string `json:"dir"`
			}{1, args[0]}, func() {
				a.printf(`Wrote a project that refunds orders in a small shop. To run it, go to %s and:

  export SHOP_TOKEN=tutorial-token
  countersign fixture serve shop --dir . &
  countersign seal . --key keys/author.key --out refunds.bundle
  countersign authorize refunds.bundle --deployment deployment.yaml --items items.csv --key keys/controller.key --out first.auth
  countersign run refunds.bundle --deployment deployment.yaml --items items.csv --auth first.auth --out runs/first
`, args[0])
			})
		},
	}
}
