package vision

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"maps"
	"math"
	"slices"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision/internal/pixel"
)

const (
	focusRing = 4 // how far a field's decoration reaches beyond it
	// wordGap is the blank kept beside recorded text, so that Open does not
	// match the start of Open all.
	wordGap = 8
)

// A memory is what is known of a target's appearance.
type memory struct {
	target    screen.Target
	kind      kind
	text      string // its caption, label or title
	crop      *pixel.Frame
	box       image.Rectangle // the control, in the crop's coordinates
	landmarks []screen.Landmark
}

func recall(t screen.Target) (memory, error) {
	m := memory{target: t, kind: kindOf(t.Role), text: t.Name}
	if t.Look == nil {
		return m, nil
	}
	m.box, m.landmarks = t.Look.Box, t.Look.Landmarks
	if t.Look.Text != "" {
		m.text = t.Look.Text
	}
	if len(t.Look.PNG) == 0 {
		return m, nil
	}
	const largest = 4096
	size, err := png.DecodeConfig(bytes.NewReader(t.Look.PNG))
	if err == nil && max(size.Width, size.Height) > largest {
		return m, screen.Errorf(screen.BadInput, "the image %s is larger than a screen; crop it to the control", t.Look.Asset)
	}
	img, err := png.Decode(bytes.NewReader(t.Look.PNG))
	if err != nil {
		return m, screen.Errorf(screen.BadInput, "the image %s is not a PNG file (%v); record the target again", t.Look.Asset, err)
	}
	if m.crop = pixel.NewFrame(img); m.box.Empty() {
		m.box = m.crop.Rect
	}
	return m, nil
}

// outlined reports whether the control was drawn as a box.
func (m memory) outlined() bool {
	return m.crop != nil && !outline(m.crop, m.box).Empty()
}

// outline returns the box that is drawn where bounds are, if any.
func outline(frame *pixel.Frame, bounds image.Rectangle) image.Rectangle {
	boxes := frame.Layout().Boxes
	if i := slices.IndexFunc(boxes, func(b image.Rectangle) bool { return pixel.Overlap(b, bounds) > 0.6 }); i >= 0 {
		return boxes[i]
	}
	return image.Rectangle{}
}

// pattern returns the part of the crop to search for. For a field that is its
// label alone: all empty fields look alike, and no filled one looks as it did.
func (m memory) pattern() image.Rectangle {
	all := m.crop.Rect
	if m.kind == captioned {
		return all
	}
	out := m.box.Inset(-focusRing)
	var best image.Rectangle
	for _, side := range []image.Rectangle{
		{Min: all.Min, Max: image.Pt(all.Max.X, out.Min.Y)},
		{Min: all.Min, Max: image.Pt(out.Min.X, all.Max.Y)},
		{Min: image.Pt(out.Max.X, all.Min.Y), Max: all.Max},
	} {
		var label image.Rectangle
		for _, p := range m.crop.Layout().PhrasesIn(side) {
			label = label.Union(pixel.Grow(p, wordGap, 1).Intersect(side))
		}
		if label.Dx() > best.Dx() {
			best = label
		}
	}
	if best.Empty() {
		return all
	}
	return best
}

func (s *sight) byTemplate(_ context.Context, m memory, area image.Rectangle) ([]found, error) {
	if m.crop == nil {
		return nil, nil
	}
	pattern := m.pattern()
	var all []found
	for _, place := range s.frame.Match(m.crop.Crop(pattern), pixel.Grow(area, m.crop.Rect.Dx(), m.crop.Rect.Dy())) {
		f := found{bounds: m.box.Add(place.Min.Sub(pattern.Min))}
		if pattern != m.crop.Rect {
			if f.evidence = place; m.kind == field && m.outlined() && outline(s.frame, f.bounds).Empty() {
				continue // the same word, but not as this field's label
			}
		}
		if pixel.Centre(f.bounds).In(area) {
			all = append(all, f)
		}
	}
	return all, nil
}

func (s *sight) byText(ctx context.Context, m memory, area image.Rectangle) ([]found, error) {
	if fold(m.text) == "" {
		return nil, nil
	}
	places, err := s.labels(ctx, m.kind, m.text, area)
	if err != nil {
		return nil, err
	}
	layout := s.frame.Layout()
	var all, bare []found
	for _, p := range places {
		box, boxed := layout.BoxAround(p)
		inBar := boxed && box.Dy() <= 4*p.Dy()
		// A caption may share its box with an icon, but not with another caption.
		snug := inBar && !slices.ContainsFunc(layout.PhrasesIn(box), func(other image.Rectangle) bool { return other != p && other.Dx() > 2*p.Dy() })
		switch {
		case m.kind == region && boxed:
			all = append(all, found{bounds: box, evidence: p})
		case m.kind == toggle:
			all = append(all, s.togglesOf(p)...)
		case m.kind == field && snug: // a placeholder
			all = append(all, found{bounds: box})
		case m.kind == field:
			all = append(all, s.fieldsOf(p)...)
		case m.kind == captioned && snug:
			all = append(all, found{bounds: box, caption: p})
		case m.kind == captioned && inBar && m.target.Role == "button" && (m.crop == nil || m.outlined()):
			all = append(all, found{bounds: p}) // one of several buttons that touch
		case m.kind == captioned:
			bare = append(bare, found{bounds: p})
		}
	}
	// A heading often repeats the words of the button under it.
	switch {
	case m.crop != nil && m.kind == captioned && !m.outlined():
		// It had no box of its own, so any around it now is a bar or a banner.
		for _, f := range all {
			bare = append(bare, found{bounds: f.caption})
		}
		all = bare
	case m.crop == nil && (m.target.Role != "button" || len(all) == 0):
		all = append(all, bare...)
	}
	if len(all) == 1 && m.crop != nil && m.kind == captioned &&
		pixel.Contrast(s.frame.Crop(all[0].bounds))*5 < pixel.Contrast(m.crop.Crop(m.box))*3 {
		return nil, screen.Errorf(screen.Covered, "%s is greyed out or behind an overlay", m.target)
	}
	return all, nil
}

// labels returns the places that say text. A radio button stands so close to
// its label that the two are one phrase.
func (s *sight) labels(ctx context.Context, k kind, text string, area image.Rectangle) ([]image.Rectangle, error) {
	places, err := s.places(ctx, text, area)
	if err != nil || k != toggle {
		return places, err
	}
	rests := slices.DeleteFunc(slices.Collect(maps.Keys(s.frame.Layout().Marks)), func(r image.Rectangle) bool { return !r.In(area) })
	marked, err := s.saying(ctx, text, rests)
	return append(slices.DeleteFunc(places, func(p image.Rectangle) bool { return slices.ContainsFunc(marked, p.Overlaps) }), marked...), err
}

// togglesOf returns the check box or radio button just before a label.
func (s *sight) togglesOf(label image.Rectangle) []found {
	layout := s.frame.Layout()
	if mark, ok := layout.Marks[label]; ok {
		return []found{{bounds: mark, evidence: label}}
	}
	return beside(label, slices.Concat(layout.Boxes, layout.Phrases), func(r image.Rectangle) bool {
		return pixel.SameLine(r, label) && r.Dy() >= 12 && r.Dy() <= 2*label.Dy() && max(r.Dx()-r.Dy(), r.Dy()-r.Dx()) <= 1 &&
			r.Max.X <= label.Min.X && label.Min.X-r.Max.X <= 2*label.Dy()
	})
}

// fieldsOf returns the fields that a label may belong to: the one after it on
// its line and the one under it, where no other text comes between.
func (s *sight) fieldsOf(label image.Rectangle) []found {
	layout := s.frame.Layout()
	return beside(label, layout.Boxes, func(box image.Rectangle) bool {
		var between image.Rectangle
		switch line := label.Dy(); {
		case box.Dx() < 2*line || box.Dy() < line:
			return false
		case box.Min.X >= label.Max.X && label.Min.Y >= box.Min.Y-line/2 && label.Min.Y < box.Max.Y-line/2:
			between = image.Rect(label.Max.X, label.Min.Y, box.Min.X, label.Max.Y)
			if between.Dx() > 20*line {
				return false
			}
		case box.Min.Y >= label.Max.Y && box.Min.Y-label.Max.Y <= 2*line && max(box.Min.X-label.Min.X, label.Min.X-box.Min.X) <= line:
			between = image.Rect(label.Min.X, label.Max.Y, label.Max.X, box.Min.Y)
		default:
			return false
		}
		inWay := func(r image.Rectangle) bool { return r != box && r.Overlaps(between) && !label.In(r) }
		holds := func(r image.Rectangle) bool {
			return r != box && r.In(box) && r.Dx() > 2*r.Dy() && pixel.Overlap(r, box) < 0.6
		}
		return !slices.ContainsFunc(layout.Phrases, inWay) && !slices.ContainsFunc(layout.Boxes, inWay) &&
			!slices.ContainsFunc(layout.Boxes, holds)
	})
}

func beside(label image.Rectangle, shapes []image.Rectangle, belongs func(image.Rectangle) bool) []found {
	var all []found
	for _, box := range shapes {
		// A focus ring is a second outline of the same control.
		again := slices.ContainsFunc(all, func(f found) bool { return pixel.Overlap(f.bounds, box) > 0.6 })
		if !again && belongs(box) {
			all = append(all, found{bounds: box, evidence: label})
		}
	}
	return all
}

// byLandmarks finds a control that has no words of its own from the text
// around it. It needs two landmarks, and all that it sees must agree. A control
// with a caption is never found this way: what stands where Save stood may be Delete.
func (s *sight) byLandmarks(ctx context.Context, m memory, area image.Rectangle) ([]found, error) {
	if len(m.landmarks) < 2 || m.kind == toggle || m.kind == captioned && (m.crop == nil || m.target.Look.Text != "") {
		return nil, nil
	}
	var agreed found
	votes := 0
	for _, mark := range m.landmarks {
		places, err := s.places(ctx, mark.Text, s.frame.Rect)
		if err != nil {
			return nil, err
		}
		if len(places) != 1 || mark.Box.Empty() {
			continue
		}
		control := s.controlAt(m, project(m.box, mark.Box, places[0]))
		if control.Empty() || votes > 0 && control != agreed.bounds {
			return nil, nil
		}
		agreed = found{bounds: control, evidence: agreed.evidence.Union(places[0])}
		votes++
	}
	if votes < 2 || !pixel.Centre(agreed.bounds).In(area) {
		return nil, nil
	}
	return []found{agreed}, nil
}

// project returns where box is now, given that a landmark has gone from was to is.
func project(box, was, is image.Rectangle) image.Rectangle {
	// Zoom comes in steps of 5%, and the width of a word is good only to a pixel or two.
	scale := math.Round(20*float64(is.Dx())/float64(was.Dx())) / 20
	move := func(p image.Point) image.Point {
		d := p.Sub(was.Min)
		return is.Min.Add(image.Pt(int(scale*float64(d.X)), int(scale*float64(d.Y))))
	}
	return image.Rectangle{Min: move(box.Min), Max: move(box.Max)}
}

// controlAt returns the control at an expected place, if it has the right shape.
func (s *sight) controlAt(m memory, expected image.Rectangle) image.Rectangle {
	if m.kind != captioned {
		return outline(s.frame, expected)
	}
	// An icon must also still resemble itself, in whatever colours.
	was, is := m.crop.Layout().PhrasesIn(m.box), s.frame.Layout().PhrasesIn(expected)
	if len(was) != 1 || len(is) != 1 || pixel.Resemblance(m.crop.Crop(was[0]), s.frame.Crop(is[0])) < 0.8 {
		return image.Rectangle{}
	}
	return is[0]
}
