package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/cmd/countersign/internal/mcpserver"
)

func (a *app) mcpCommand() *cobra.Command {
	options := mcpserver.Options{Command: func(ctx context.Context, args []string, stdout, stderr io.Writer) int {
		return (&app{stdin: strings.NewReader(""), stdout: stdout, stderr: stderr}).main(ctx, args)
	}}
	var preferences string
	command := &cobra.Command{
		Use:   "mcp [--deployment D] [--allow-raw-input]",
		Short: "Serve an agent over the Model Context Protocol, on standard input and output",
		Long: "The default tools look at desktop applications, and check, run and report on work that an approver\n" +
			"has authorized. It exits 0 when its input ends.",
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			if options.Preferences, err = mcpserver.LoadPreferences(preferences); err != nil {
				a.logf("countersign: warning: %v\n", err)
			}
			options.Version = c.Root().Version
			return mcpserver.Serve(c.Context(), a.stdin, a.stdout, options)
		},
	}
	command.Flags().StringVar(&options.Deployment, "deployment", "", "the only deployment that the tools may use")
	command.Flags().BoolVar(&options.AllowRawInput, "allow-raw-input", false, "add tools that click and type on your display, with no gate, journal or oracle")
	command.Flags().StringVar(&preferences, "preferences", "", "a preferences file to use in place of the user's")
	return command
}
