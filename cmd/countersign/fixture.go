package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/fixtures/pages"
)

type fixtureFlags struct {
	dir, listen string
	faults      []string
	lag         time.Duration
	pages       bool
	options     fixtures.Options
}

func (a *app) fixtureCommand() *cobra.Command {
	var f fixtureFlags
	serve := &cobra.Command{
		Use:   "serve NAME",
		Short: "Serve erp, mail, billing, ledger or shop until Ctrl-C",
		Long: "Serves one of the small applications, and the one that shares its benchmark.\n" +
			"The shop wants the value of SHOP_TOKEN in each request's Authorization header.",
		Example: "  countersign fixture serve shop --dir . --fault phantom@refund:A-2\n  countersign fixture serve erp --pages",
		Args:    cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return a.serveFixture(c.Context(), fixtures.App(args[0]), f)
		},
	}
	flags := serve.Flags()
	flags.StringVar(&f.dir, "dir", "", "the folder for the applications' files, which are created unless they are there (default: a temporary one)")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "the address to serve at; port 0 picks a free one")
	flags.StringArrayVar(&f.faults, "fault", nil, "misbehave once, as `CLASS[.TABLE[.COLUMN]]@WRITE`; repeatable")
	flags.DurationVar(&f.lag, "lag", 0, "how long a lagging fault takes to land (default 200ms), or a hang lasts")
	flags.DurationVar(&f.options.Latency, "latency", 0, "delay each write by this much")
	flags.BoolVar(&f.pages, "pages", false, "give the erp and the ledger their login, list and form pages")
	command := &cobra.Command{Use: "fixture", Short: "Serve one of the small applications, to try things on"}
	command.AddCommand(serve)
	return command
}

const fixturePassword = "countersign"

func (f *fixtureFlags) parse(name fixtures.App) error {
	if !slices.Contains([]fixtures.App{fixtures.ERP, fixtures.Mail, fixtures.Billing, fixtures.Ledger, fixtures.Shop}, name) {
		return usagef("there is no fixture %q; choose from erp, mail, billing, ledger and shop", name)
	}
	f.options.Addresses = map[fixtures.App]string{name: f.listen}
	for _, text := range f.faults {
		fault, err := fixtures.ParseFault(text)
		if err != nil {
			return usageError{err}
		}
		if fault.Lag = f.lag; f.lag == 0 && fault.Class != fixtures.CommitThenHang {
			fault.Lag = 200 * time.Millisecond
		}
		f.options.Faults = append(f.options.Faults, fault)
	}
	switch token := os.Getenv("SHOP_TOKEN"); {
	case name == fixtures.Shop && f.pages:
		return usagef("the shop has no pages; leave out --pages")
	case name == fixtures.Shop && token == "":
		return errors.New("the shop needs a token to expect; export SHOP_TOKEN with any value, here and where you run")
	case name == fixtures.Shop:
		f.options.Wrap = fixtures.ShopLock(token)
	case f.pages:
		pages.New(fixturePassword).Install(&f.options)
	}
	return nil
}

func (a *app) serveFixture(ctx context.Context, name fixtures.App, f fixtureFlags) (err error) {
	if err := f.parse(name); err != nil {
		return err
	}
	if f.dir == "" {
		if f.dir, err = os.MkdirTemp("", "countersign-fixture-"); err != nil {
			return err
		}
		defer os.RemoveAll(f.dir)
	}
	served, err := fixtures.Serve(f.dir, name, f.options)
	if err != nil {
		return err
	}
	urls := served.URLs()
	err = a.answer(struct {
		Format       int                     `json:"format"`
		Dir          string                  `json:"dir"`
		Applications map[fixtures.App]string `json:"applications"`
	}{1, f.dir, urls}, func() {
		for _, app := range slices.Sorted(maps.Keys(urls)) {
			a.printf("Serving %s at %s, from %s\n", app, urls[app], filepath.Join(f.dir, string(app)))
		}
		if f.pages {
			a.printf("Sign in as %s, with the password %s.\n", pages.User, fixturePassword)
		}
	})
	if err == nil {
		<-ctx.Done()
	}
	fired := served.Log().Fired
	for _, fault := range f.options.Faults {
		if !slices.ContainsFunc(fired, func(firing fixtures.Firing) bool { return firing.Fault == fault }) {
			a.logf("The fault %s never fired: no such write came, or the class does not apply to it.\n", fault)
		}
	}
	return errors.Join(err, served.Close())
}
