package vision

import (
	"context"
	"image"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision/internal/pixel"
)

const arrowWidth = 17

// readBack checks that a control found on an earlier sight now shows want.
func (s *sight) readBack(ctx context.Context, f found, want string) error {
	// In a row the evidence takes in the field itself, which is meant to change.
	before := image.Rectangle{Min: f.evidence.Min, Max: image.Pt(f.bounds.Min.X-focusRing, f.evidence.Max.Y)}
	if !f.evidence.Overlaps(f.bounds) {
		before = f.evidence
	}
	vanished := kindOf(f.role) == field && !outline(f.sight.frame, f.bounds).Empty() && outline(s.frame, f.bounds).Empty()
	if vanished || !s.frame.Same(f.sight.frame, before) {
		return screen.Errorf(screen.StaleRef, "the field is no longer where it was")
	}
	if kindOf(f.role) == toggle {
		return s.readToggle(f, want)
	}
	inside := &sight{frame: s.frame.Interior(f.bounds), reader: s.reader}
	phrases := slices.DeleteFunc(inside.frame.Layout().PhrasesIn(f.bounds), func(p image.Rectangle) bool { return furniture(f, p) })
	// An arrow may stand close enough to the longest option to join it.
	if n := len(phrases); n > 0 && f.role == "combobox" {
		phrases[n-1].Max.X = min(phrases[n-1].Max.X, f.bounds.Max.X-arrowWidth)
	}
	var got string
	for _, doubt := range []bool{false, true} {
		texts, err := inside.read(ctx, phrases, func(string) bool { return doubt })
		if got = strings.Join(texts, " "); err != nil || fold(got) == fold(want) {
			return err
		}
	}
	return screen.Errorf(screen.Mismatch, "the field reads %q by OCR, not %q", got, want)
}

// furniture reports whether a phrase is a field's arrow, spinner or resize grip.
func furniture(f found, p image.Rectangle) bool {
	const largest = 20
	if speck := p.Dx() <= 5 && p.Dy() <= 5; speck { // what is left of a round corner
		return true
	}
	if p.Dx() > largest || f.bounds.Max.X-p.Min.X > 2*largest {
		return false
	}
	grip := f.bounds.Max.X-p.Max.X <= 5 && f.bounds.Max.Y-p.Max.Y <= 5 && f.bounds.Dy() > 3*p.Dy()
	return grip || f.role == "combobox"
}

// readToggle takes any mark across the middle of a check box or radio button as a tick.
func (s *sight) readToggle(f found, want string) error {
	if f.role == "switch" {
		return screen.Errorf(screen.Unsupported, "pixels do not say which side of a switch is on; click it and check a text instead")
	}
	inner, middle := f.bounds.Inset(max(3, f.bounds.Dy()/5)), pixel.Centre(f.bounds)
	across := s.frame.Crop(image.Rect(inner.Min.X, middle.Y, inner.Max.X, middle.Y+1))
	// A radio button's dot can fill the whole middle; it then differs from the page around.
	around := s.frame.GrayAt(f.bounds.Min.X-focusRing, middle.Y).Y
	dot := int(s.frame.GrayAt(middle.X, middle.Y).Y) - int(around)
	if got := strconv.FormatBool(pixel.Contrast(across) > 64 || max(dot, -dot) > 96); got != want {
		return screen.Errorf(screen.Mismatch, "the %s reads %s, not %s", f.role, got, want)
	}
	return nil
}
