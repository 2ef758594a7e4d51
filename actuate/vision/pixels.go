package vision

import (
	"context"

	"github.com/countersign/countersign/actuate/screen"
)

// Pixels narrows a screen to what a person at a remote desktop has: screenshots
// in, and coordinates and keys out.
func Pixels(s screen.Screen) screen.Screen { return pixels{s} }

type pixels struct{ screen.Screen }

func (pixels) Snapshot(context.Context) (*screen.Snapshot, error) {
	return nil, screen.Errorf(screen.Unsupported, "a vision-only screen has no accessibility tree")
}

func (p pixels) CapturePNG(ctx context.Context) ([]byte, error) {
	return screen.CapturePNG(ctx, p.Screen)
}

func (p pixels) Act(ctx context.Context, in screen.Input) (screen.Revision, error) {
	if in.At.Ref != "" || in.To.Ref != "" {
		return 0, screen.Errorf(screen.Unsupported, "a vision-only screen takes points, not refs")
	}
	if in.Verb == screen.Select {
		// Open the list and type the option's name. Tab accepts it; Enter could
		// submit the form. The read-back tells whether it was the right one.
		if _, err := p.Screen.Act(ctx, screen.Input{Verb: screen.Click, At: in.At}); err != nil {
			return 0, err
		}
		in = screen.Input{Verb: screen.Keys, Text: in.Text, Chords: []string{"Tab"}, Commit: in.Commit}
	}
	return p.Screen.Act(ctx, in)
}
