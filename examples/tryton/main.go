//go:build linux

// Tryton runs the example of docs/tryton.md: it starts a private PostgreSQL, Tryton
// and Postfix on loopback, and has Countersign enter, post and confirm 20 invoices.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/countersign/countersign/runner"
)

func main() {
	stay := flag.Bool("stay", false, "keep the servers running afterwards, until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := demonstrate(ctx, *stay)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "tryton:", err)
		os.Exit(1)
	}
}

// workFolder is one that Postfix's unprivileged user may pass through.
func workFolder() (string, error) {
	dir, err := os.MkdirTemp("", "countersign-tryton-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o711)
}

func demonstrate(ctx context.Context, stay bool) error {
	dir, err := workFolder()
	if err != nil {
		return err
	}
	fmt.Println("Starting PostgreSQL, Tryton and Postfix.")
	defer os.RemoveAll(filepath.Join(dir, "tryton"))
	e, err := startERP(ctx, filepath.Join(dir, "tryton"), os.Stdout)
	if err != nil {
		return err
	}
	defer e.stop()
	p, err := newProject(ctx, e, "erp", dir)
	if err != nil {
		return err
	}
	defer p.postfix.stop()
	result, err := p.run(ctx, func(event runner.Event) {
		if event.Kind == "finished" {
			fmt.Printf("[%d/%d] %s done\n", event.Number, event.Items, event.Item)
		}
	})
	if err != nil {
		return err
	}
	if result.Outcome != runner.Verified {
		return fmt.Errorf("%s: %s; see %s", result.Outcome, result.Reason, p.path("run/report.html"))
	}
	fmt.Printf("%s: %d items, %d writes confirmed.\nReport: %s\nMail:   %s\n", result.Outcome, len(result.Items), result.Confirmed, p.path("run/report.html"), p.path("mail/new"))
	if !stay {
		return nil
	}
	exports := ""
	for name, value := range p.secrets {
		exports += fmt.Sprintf("export %s='%s'\n", name, value)
	}
	if err := os.WriteFile(p.path("tryton/secrets"), []byte(exports), 0o600); err != nil {
		return err
	}
	fmt.Printf("\nThe servers run until Ctrl-C. To use countersign on them:\n  cd %s && . tryton/secrets\n", dir)
	<-ctx.Done()
	return nil
}
