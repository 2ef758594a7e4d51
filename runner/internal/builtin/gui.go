package builtin

import (
	"context"
	"errors"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/driver"
)

func (s site) openBrowser(ctx context.Context, _ driver.Config) (driver.Actuator, error) {
	return openScripted(ctx, s, func(step *gate.Step) *gate.Script { return step.GUI }, browserOpener(s.target.Browser))
}

func browserOpener(settings gate.Browser) opener {
	return func(ctx context.Context) (screen.Screen, error) {
		browser, err := gui.Launch(ctx, gui.Options{
			Path: settings.Program, Attach: settings.Attach, Headed: settings.Headed, SystemProxy: settings.SystemProxy,
		})
		if err != nil {
			return nil, err
		}
		page, err := browser.NewPage(ctx, gui.PageOptions{Width: settings.Width, Height: settings.Height, Scale: settings.Zoom, Dark: settings.Dark})
		if err != nil {
			return nil, errors.Join(err, browser.Close())
		}
		return solePage{page, browser}, nil
	}
}

// A solePage takes its browser with it.
type solePage struct {
	*gui.Page
	browser *gui.Browser
}

func (p solePage) Close() error { return errors.Join(p.Page.Close(), p.browser.Close()) }
