// Django runs the example of its README: it starts a private PostgreSQL and a Django
// application on loopback, and has Countersign enter 200 bills while colleagues work there.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/countersign/countersign/runner"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := demonstrate(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "django:", err)
		os.Exit(1)
	}
}

func demonstrate(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "countersign-django-")
	if err != nil {
		return err
	}
	fmt.Println("Starting PostgreSQL and Django.")
	app, err := startApplication(ctx, filepath.Join(dir, "application"))
	if err != nil {
		return err
	}
	defer app.stop()
	p, err := newProject(app, dir)
	if err != nil {
		return err
	}
	if err := p.writeItems(1, 200); err != nil {
		return err
	}
	var result *runner.Result
	rate, failure := app.amongColleagues(func() {
		result, err = p.run(ctx, func(event runner.Event) {
			if event.Kind == "finished" && event.Number%20 == 0 {
				fmt.Printf("[%d/%d] %s done\n", event.Number, event.Items, event.Item)
			}
		})
	})
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	if result.Outcome != runner.Verified {
		return fmt.Errorf("%s: %s; see %s", result.Outcome, result.Reason, p.path("run/report.html"))
	}
	fmt.Printf("%s: %d bills, while colleagues committed %.0f times a second. %d changes were excused.\nReport: %s\n",
		result.Outcome, len(result.Items), rate, result.Foreign, p.path("run/report.html"))
	return nil
}
