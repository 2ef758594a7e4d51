package desktop

import (
	"context"
	"errors"
	"image"

	"github.com/countersign/countersign/actuate/screen"
)

// A Setup says how to get at one application.
type Setup struct {
	// UserDisplay chooses the user's own display instead of a private one.
	UserDisplay bool
	// Selector picks the application. If none matches, Command is started. With
	// no Selector, the application is the one that Command starts.
	Selector Selector
	Command  Command
	Options  Options
}

// Open returns an application's screen. Closing it ends whatever Open started,
// and nothing else.
func Open(ctx context.Context, s Setup) (screen.Screen, error) {
	start := func(ctx context.Context) (*Display, error) { return StartPrivate(ctx, image.Point{}) }
	if s.UserDisplay {
		start = Connect
	}
	display, err := start(ctx)
	if err != nil {
		return nil, err
	}
	attached, err := display.open(ctx, s)
	if err != nil {
		return nil, errors.Join(err, display.Close())
	}
	return soleScreen{attached}, nil
}

func (d *Display) open(ctx context.Context, s Setup) (*Screen, error) {
	if s.Selector == (Selector{}) {
		process, err := d.Launch(ctx, s.Command)
		if err != nil {
			return nil, err
		}
		return d.Attach(ctx, process.Selector(), s.Options)
	}
	attached, err := d.Attach(ctx, s.Selector, s.Options)
	if screen.CodeOf(err) != screen.NoMatch || len(s.Command.Args) == 0 {
		return attached, err
	}
	process, err := d.Start(s.Command)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// A launcher may hand over to another process and exit, so only its failure ends the wait.
	for {
		attached, err := d.Attach(ctx, s.Selector, s.Options)
		if screen.CodeOf(err) != screen.NoMatch {
			return attached, err
		}
		if process.ended() && !process.cmd.ProcessState.Success() {
			return nil, process.failure()
		}
		if pause(ctx, 5*pollInterval) != nil {
			return nil, err
		}
	}
}

// A soleScreen takes its display with it.
type soleScreen struct{ *Screen }

func (s soleScreen) Close() error { return errors.Join(s.Screen.Close(), s.display.Close()) }
