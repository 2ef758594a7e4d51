package vision

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"strings"
	"time"
	"unicode"

	"github.com/countersign/countersign/actuate/screen"
)

// shelfLife is how long a screenshot may stand in for the next one, provided
// that no input was sent and nothing was refused since. A capture is the
// slowest part of an action, and a read-back is followed at once by the next
// action's search.
const shelfLife = 250 * time.Millisecond

// A session is a screen and its finder in one, so that the finder knows when
// input was sent.
type session struct {
	screen.Screen
	ladder *Ladder

	latest *sight
	file   []byte // latest as a PNG, where the screen gave it as one
	taken  time.Time
	// fields remembers what was found by pixels, for reading back.
	fields map[image.Rectangle]found
}

func (s *session) Act(ctx context.Context, in screen.Input) (screen.Revision, error) {
	s.latest = nil
	revision, err := s.Screen.Act(ctx, in)
	// A tier that sets text only through its tree has refused, and touched nothing.
	// A line break is never typed in its stead, since it could submit a form.
	if screen.CodeOf(err) != screen.BadInput || in.Verb != screen.SetText || in.At.Point == nil || strings.ContainsFunc(in.Text, unicode.IsControl) {
		return revision, err
	}
	for _, byHand := range []screen.Input{
		{Verb: screen.Click, At: in.At},
		{Verb: screen.Keys, Chords: []string{"Control+a", "Delete"}},
		{Verb: screen.Keys, Text: in.Text, Commit: in.Commit},
	} {
		if byHand.Verb == screen.Keys && byHand.Text == "" && byHand.Chords == nil {
			break
		}
		if revision, err = s.Screen.Act(ctx, byHand); err != nil {
			break
		}
	}
	return revision, err
}

// CapturePNG serves the evidence. Under vision-only that is the very screenshot
// on which the commit is then decided.
func (s *session) CapturePNG(ctx context.Context) ([]byte, error) {
	if s.ladder.only {
		if _, err := s.look(ctx); err == nil && s.file != nil {
			return s.file, nil
		}
	}
	return screen.CapturePNG(ctx, s.Screen)
}

// Doubt implements [screen.Doubter].
func (s *session) Doubt() string {
	if doubter, ok := unwrap(s.Screen).(screen.Doubter); ok {
		return doubter.Doubt()
	}
	return ""
}

// look returns the screen's pixels as they are now, or were a moment ago.
func (s *session) look(ctx context.Context) (*sight, error) {
	if s.latest != nil && time.Since(s.taken) < shelfLife {
		return s.latest, nil
	}
	return s.capture(ctx)
}

func (s *session) capture(ctx context.Context) (_ *sight, err error) {
	s.latest, s.file = nil, nil
	var shot image.Image
	if _, direct := unwrap(s.Screen).(screen.PNGCapturer); !direct {
		shot, err = s.Capture(ctx)
	} else if s.file, err = screen.CapturePNG(ctx, s.Screen); err == nil {
		shot, err = png.Decode(bytes.NewReader(s.file))
	}
	if err != nil {
		return nil, err
	}
	s.latest, s.taken = newSight(shot, s.ladder.reader), time.Now()
	return s.latest, nil
}

func unwrap(s screen.Screen) screen.Screen {
	if p, ok := s.(pixels); ok {
		return p.Screen
	}
	return s
}

// Observe implements [screen.Finder]. The view takes its screenshot only when
// a question needs one.
func (s *session) Observe(ctx context.Context, _ screen.Screen) (screen.View, error) {
	tree, err := s.tree(ctx)
	if err != nil {
		return nil, err
	}
	return &view{session: s, tree: tree}, nil
}

// tree returns nil for a screen that has none.
func (s *session) tree(ctx context.Context) (*screen.Snapshot, error) {
	v, err := screen.Tree{}.Observe(ctx, s.Screen)
	if screen.CodeOf(err) == screen.Unsupported {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return v.(*screen.Snapshot), nil
}
