package main

import (
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/cmd/countersign-gtk/internal/client"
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
	root.PersistentFlags().String("log", "", "append events to this `file` instead of standard output")
	root.AddCommand(clientCommand(), targetCommand())
	root.SetArgs(args)
	return root.Execute()
}

// show runs the window that open makes, until it closes.
func show(cmd *cobra.Command, open func(toolkit *gtk.Toolkit, log io.Writer) error) (err error) {
	log := os.Stdout
	if path := cmd.Flag("log").Value.String(); path != "" {
		if log, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
			return err
		}
		defer log.Close()
	}
	toolkit, err := gtk.Open(gtkapp.Name)
	if err != nil {
		return err
	}
	if err := open(toolkit, log); err != nil {
		return err
	}
	toolkit.Run()
	return nil
}

func clientCommand() *cobra.Command {
	var options client.Options
	cmd := &cobra.Command{
		Use: "client erp|ledger URL", Short: "Open a front end for the benchmark's ERP or ledger", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, func(toolkit *gtk.Toolkit, log io.Writer) error {
				options.App, options.URL, options.Log = args[0], strings.TrimRight(args[1], "/"), log
				return client.Show(toolkit, options)
			})
		},
	}
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 30*time.Second, "how long to wait for the server")
	cmd.Flags().Var(&options.Mishap, "mishap", "hang, close or modal at one write, as in hang@approve:NW-1041")
	cmd.Flags().DurationVar(&options.Mishap.Lasts, "hang", 5*time.Second, "how long a hang lasts")
	return cmd
}

func targetCommand() *cobra.Command {
	var options target.Options
	cmd := &cobra.Command{
		Use: "target KIND", Short: "Open a window that logs the input it gets", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, func(toolkit *gtk.Toolkit, log io.Writer) error {
				options.Kind, options.Log = args[0], log
				return target.Show(toolkit, options)
			})
		},
	}
	cmd.Flags().StringVar(&options.Title, "title", "Target", "the window's title")
	cmd.Flags().StringVar(&options.Colour, "colour", "#f6f5f4", "the window's background")
	cmd.Flags().IntVar(&options.X, "x", 40, "the window's distance from the left of the display")
	cmd.Flags().IntVar(&options.Y, "y", 40, "the window's distance from the top of the display")
	return cmd
}
