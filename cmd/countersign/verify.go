package main

import (
	"cmp"
	"crypto/ed25519"
	"errors"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/runner"
)

func (a *app) verifyCommand() *cobra.Command {
	var runnerFile, identityFile string
	var sealerFiles, approverFiles []string
	command := &cobra.Command{
		Use:   "verify DIR --key RUNNER.pub",
		Short: "Check a run's folder offline: signatures, chain and outcome",
		Long:  "Verify exits 0 if the evidence is whole and true to its journal, whatever the run's outcome, and 1 if not.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var keys runner.Keys
			var problems [4]error
			keys.Runner, problems[0] = gate.LoadPublicKey(runnerFile)
			keys.Sealers, problems[1] = loadPublicKeys(sealerFiles)
			keys.Approvers, problems[2] = loadPublicKeys(approverFiles)
			keys.Identities, problems[3] = agefile.LoadIdentities(identityFile)
			if err := errors.Join(problems[:]...); err != nil {
				return err
			}
			v, err := runner.Verify(args[0], keys)
			if err != nil {
				return err
			}
			return a.answer(v, func() {
				a.printf("The evidence is intact: %s and %s. Run %s is %s", count(v.Files, "file"), count(v.Records, "journal record"), v.Run, v.Outcome)
				if v.Decisions > 0 {
					a.printf(", resting on %s", count(v.Decisions, "signed decision"))
				}
				if v.Amendments > 0 {
					a.printf(", with %s", count(v.Amendments, "signed amendment"))
				}
				a.printf(".\n")
				for _, s := range v.Signatures {
					a.printf("  %s by %s (key %s)\n", s.Act, cmp.Or(s.Name, "someone untrusted"), s.Key)
				}
				for _, unchecked := range v.Unchecked {
					a.printf("Not checked: %s\n", unchecked)
				}
			})
		},
	}
	required(command, &runnerFile, "key", "the runner's public key `FILE`")
	command.Flags().StringArrayVar(&sealerFiles, "sealer", nil, "your own copy of the sealer's public key `FILE`")
	command.Flags().StringArrayVar(&approverFiles, "approver", nil, "your own copy of an approver's public key `FILE`; repeat for more")
	command.Flags().StringVar(&identityFile, "identity", "", "an age identity `FILE`, to look inside an encrypted bundle and values")
	return command
}

func loadPublicKeys(files []string) ([]ed25519.PublicKey, error) {
	keys := make([]ed25519.PublicKey, len(files))
	for i, file := range files {
		var err error
		if keys[i], err = gate.LoadPublicKey(file); err != nil {
			return nil, err
		}
	}
	return keys, nil
}
