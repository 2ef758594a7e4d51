package main

import (
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/cmd/countersign-gtk/internal/gtk"
	"github.com/countersign/countersign/cmd/countersign-gtk/internal/target"
	"github.com/countersign/countersign/internal/gtkapp"
)

// GTK must stay on the thread that the process began with.
func init() { runtime.LockOSThread() }

func run(args []string) error {
	root := &cobra.Command{
		Use: gtkapp.Name, Short: "The native application that countersign bench and countersign conform drive",
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(targetCommand())
	root.SetArgs(args)
	return root.Execute()
}

func show(open func(*gtk.Toolkit) error) error {
	toolkit, err := gtk.Open(gtkapp.Name)
	if err != nil {
		return err
	}
	if err := open(toolkit); err != nil {
		return err
	}
	toolkit.Run()
	return nil
}

func targetCommand() *cobra.Command {
	options := target.Options{Log: os.Stdout}
	var logPath string
	cmd := &cobra.Command{
		Use: "target KIND", Short: "Open a window that logs the input it gets", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			options.Kind = args[0]
			if logPath != "" {
				file, err := os.Create(logPath)
				if err != nil {
					return err
				}
				defer file.Close()
				options.Log = file
			}
			return show(func(t *gtk.Toolkit) error { return target.Show(t, options) })
		},
	}
	cmd.Flags().StringVar(&logPath, "log", "", "write events to this `file` instead of standard output")
	cmd.Flags().StringVar(&options.Title, "title", "Target", "the window's title")
	cmd.Flags().StringVar(&options.Colour, "colour", "#f6f5f4", "the window's background")
	cmd.Flags().IntVar(&options.X, "x", 40, "the window's distance from the left of the display")
	cmd.Flags().IntVar(&options.Y, "y", 40, "the window's distance from the top of the display")
	return cmd
}
