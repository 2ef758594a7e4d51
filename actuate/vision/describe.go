package vision

import (
	"bytes"
	"context"
	"image"
	"image/draw"
	"image/png"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision/internal/ocr"
	"github.com/countersign/countersign/actuate/vision/internal/pixel"
)

// A Still is one screenshot, to be asked about at leisure.
type Still struct{ sight *sight }

// Still wraps a screenshot.
func (l *Ladder) Still(shot image.Image) Still { return Still{newSight(shot, l.reader)} }

// Find returns the one control that t describes, by pixels alone.
func (s Still) Find(ctx context.Context, t screen.Target) (screen.Match, error) {
	f, err := s.sight.find(ctx, t)
	if err != nil {
		return screen.Match{}, err
	}
	return f.match(), nil
}

// Check returns nil if the pixels satisfy c. It disregards c.Gone.
func (s Still) Check(ctx context.Context, c screen.Condition) error {
	_, err := s.sight.check(ctx, c)
	return err
}

// A Control is what [Still.Describe] is told of a control.
type Control struct {
	Role, Name string
	// Caption is the text drawn on it, if it is not a field.
	Caption string
	Bounds  image.Rectangle
	// Steady reports whether a text is the same for every item, and so can
	// serve as a landmark.
	Steady func(text string) bool
}

// Describe returns how a control looks, for finding it again.
func (s Still) Describe(ctx context.Context, c Control) (*screen.Look, error) {
	var label image.Rectangle
	if kindOf(c.Role) != captioned && c.Name != "" {
		places, err := s.sight.labels(ctx, kindOf(c.Role), c.Name, s.sight.frame.Rect)
		if err != nil {
			return nil, err
		}
		if len(places) > 0 {
			label = slices.MinFunc(places, nearer(c.Bounds))
		}
	}
	marks, err := s.sight.landmarks(ctx, c)
	if err != nil {
		return nil, err
	}
	return s.sight.look(found{role: c.Role, bounds: c.Bounds, evidence: label}, c.Caption, marks)
}

// ControlAt returns the bounds and the caption of what is drawn at a point, for
// a screen whose tree has no control there.
func (s Still) ControlAt(ctx context.Context, p image.Point) (bounds image.Rectangle, caption string, err error) {
	const tallestButton, reach = 80, 20
	layout, dot := s.sight.frame.Layout(), image.Rectangle{Min: p, Max: p.Add(image.Pt(1, 1))}
	bounds = dot.Inset(-reach)
	if box, ok := layout.BoxAround(dot); ok && box.Dy() <= tallestButton {
		bounds = box
	} else if i := slices.IndexFunc(layout.Phrases, func(r image.Rectangle) bool { return pixel.Gap(r, dot) <= 4 }); i >= 0 {
		bounds = layout.Phrases[i]
	}
	texts, err := s.sight.readAt(ctx, layout.PhrasesIn(bounds), ocr.Usual)
	// OCR makes a letter or two of an icon.
	if len(texts) == 1 && len(texts[0]) > 2 {
		caption = texts[0]
	}
	return bounds, caption, err
}

func nearer(to image.Rectangle) func(a, b image.Rectangle) int {
	return func(a, b image.Rectangle) int { return pixel.Gap(a, to) - pixel.Gap(b, to) }
}

// landmarks returns the nearest words that stand only once on the screen.
func (s *sight) landmarks(ctx context.Context, c Control) ([]screen.Landmark, error) {
	const wanted, reach = 3, 400
	phrases := slices.Clone(s.frame.Layout().Phrases)
	slices.SortStableFunc(phrases, nearer(c.Bounds))
	texts, err := s.readAt(ctx, phrases, ocr.Usual)
	var marks []screen.Landmark
	for i, text := range texts {
		wordy := len(text) >= 4 && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !strings.ContainsRune(" :", r) })
		unique := slices.Index(texts, text) == i && !slices.Contains(texts[i+1:], text)
		if len(marks) < wanted && wordy && unique && !phrases[i].Overlaps(c.Bounds) &&
			pixel.Gap(phrases[i], c.Bounds) <= reach && (c.Steady == nil || c.Steady(text)) {
			marks = append(marks, screen.Landmark{Text: text, Box: phrases[i]})
		}
	}
	return marks, err
}

// look crops a control with its label, and moves everything into the crop's coordinates.
func (s *sight) look(f found, text string, marks []screen.Landmark) (*screen.Look, error) {
	area := f.bounds.Inset(-2)
	switch {
	case kindOf(f.role) == captioned && outline(s.frame, f.bounds).Empty():
		area = pixel.Grow(f.bounds, wordGap, 1)
	case kindOf(f.role) != captioned && !f.evidence.Empty() && !f.evidence.Overlaps(f.bounds):
		area = area.Union(pixel.Grow(f.evidence, wordGap, 2))
	}
	if area = area.Intersect(s.frame.Rect); area.Empty() {
		return nil, screen.Errorf(screen.NoImage, "the control lies outside the screenshot")
	}
	crop := image.NewRGBA(image.Rectangle{Max: area.Size()})
	draw.Draw(crop, crop.Rect, s.shot, area.Min, draw.Src)
	if kindOf(f.role) == field && area != f.bounds.Inset(-2) {
		// What the field holds is nobody's business, and no part of the search.
		inside := f.bounds.Inset(3).Sub(area.Min)
		draw.Draw(crop, inside, image.NewUniform(crop.At(inside.Max.X-1, inside.Min.Y)), image.Point{}, draw.Src)
	}
	var file bytes.Buffer
	if err := png.Encode(&file, crop); err != nil {
		return nil, err
	}
	look := &screen.Look{PNG: file.Bytes(), Box: f.bounds.Sub(area.Min), Text: text}
	for _, mark := range marks {
		look.Landmarks = append(look.Landmarks, screen.Landmark{Text: mark.Text, Box: mark.Box.Sub(area.Min)})
	}
	return look, nil
}
