package main

import (
	"crypto/ed25519"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
)

func (a *app) keygenCommand() *cobra.Command {
	var forEncryption bool
	command := &cobra.Command{
		Use:   "keygen PATH",
		Short: "Make a signing key, as PATH.key and PATH.pub",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			made := struct {
				Format  int    `json:"format"`
				Private string `json:"private"`
				Public  string `json:"public"`
				ID      string `json:"id"`
			}{Format: 1, Private: args[0] + ".key", Public: args[0] + ".pub"}
			if forEncryption {
				made.Private, made.Public = args[0]+".age", args[0]+".age.pub"
				made.ID, err = agefile.GenerateIdentity(made.Private, made.Public)
			} else if key, failure := gate.GenerateKey(args[0]); failure == nil {
				made.ID = gate.KeyID(key.Public().(ed25519.PublicKey))
			} else {
				err = failure
			}
			if err != nil {
				return err
			}
			return a.answer(made, func() { a.printf("Wrote %s (keep it private) and %s. Key %s\n", made.Private, made.Public, made.ID) })
		},
	}
	command.Flags().BoolVar(&forEncryption, "age", false, "make an age identity for encryption instead, as PATH.age and PATH.age.pub")
	return command
}
