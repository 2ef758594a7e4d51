package pixel

import (
	"cmp"
	"image"
	"slices"
)

// A Layout is what a frame shows, by shape alone. It rests on edges, so it is
// the same in a light theme and a dark one.
type Layout struct {
	// Boxes are the outlines of buttons, fields and panels, smallest first.
	Boxes []image.Rectangle
	// Phrases are runs of glyphs on one line, in reading order. An icon is one too.
	Phrases []image.Rectangle
	// Marks maps the rest of a phrase to its first glyph, where that could be a
	// radio button. It could as well be an M or an O, so the phrase stays whole.
	Marks map[image.Rectangle]image.Rectangle
}

const (
	edgeContrast = 12 // the faintest border that counts
	tallestGlyph = 64
)

// Layout segments the frame, once.
func (f *Frame) Layout() *Layout {
	if f.layout != nil {
		return f.layout
	}
	l := &Layout{Marks: map[image.Rectangle]image.Rectangle{}}
	var glyphs []image.Rectangle
	all := shapes(f.Gray)
	// A letter taken for a box would be missing from its word, and the word could pass for another.
	inWord := func(s shape) bool {
		return s.Dy() <= tallestGlyph && s.Dx() <= s.Dy()+1 && slices.ContainsFunc(all, func(other shape) bool {
			return !other.In(s.Rectangle) && other.Dy() <= s.Dy()*3/2 && Gap(s.Rectangle, other.Rectangle) <= s.Dy()/7 &&
				SameLine(s.Rectangle, other.Rectangle) && !other.box()
		})
	}
	for _, s := range all {
		switch w, h := s.Dx(), s.Dy(); {
		case s.box() && !inWord(s):
			l.Boxes = append(l.Boxes, s.Rectangle)
		case h > tallestGlyph, h <= 4 && w > 24, w <= 4 && h > 28: // a picture, a grid or a rule
		default:
			glyphs = append(glyphs, s.Rectangle)
		}
	}
	slices.SortFunc(l.Boxes, func(a, b image.Rectangle) int { return area(a) - area(b) })
	byBox := map[image.Rectangle][]image.Rectangle{}
	for _, g := range glyphs {
		box, _ := l.BoxAround(g)
		byBox[box] = append(byBox[box], g)
	}
	for _, group := range byBox {
		for _, phrase := range phrases(slices.Clone(group)) {
			if mark, label, ok := splitMark(phrase, group); ok {
				l.Marks[label] = mark
			}
			l.Phrases = append(l.Phrases, phrase)
		}
	}
	sortForReading(l.Phrases)
	f.layout = l
	return l
}

// splitMark parts a phrase from a first glyph that is as wide as it is tall, and set apart.
func splitMark(phrase image.Rectangle, glyphs []image.Rectangle) (mark, label image.Rectangle, ok bool) {
	for _, g := range glyphs {
		if g.In(phrase) && g.Min.X == phrase.Min.X && g.Dy() >= 14 && max(g.Dx()-g.Dy(), g.Dy()-g.Dx()) <= 1 {
			mark = g
		}
	}
	if mark.Empty() {
		return mark, label, false
	}
	for _, g := range glyphs {
		if g.In(phrase) && !g.In(mark) {
			label = label.Union(g)
		}
	}
	return mark, label, !label.Empty() && label.Min.X >= mark.Max.X+2
}

// Without returns the frame as if no text stood in some places.
func (f *Frame) Without(places []image.Rectangle) *Frame {
	l := *f.Layout()
	l.Phrases = slices.DeleteFunc(slices.Clone(l.Phrases), func(p image.Rectangle) bool { return slices.ContainsFunc(places, Centre(p).In) })
	return &Frame{Gray: f.Gray, layout: &l}
}

// BoxAround returns the smallest box that holds r.
func (l *Layout) BoxAround(r image.Rectangle) (image.Rectangle, bool) {
	for _, box := range l.Boxes {
		if box != r && r.In(box) {
			return box, true
		}
	}
	return image.Rectangle{}, false
}

// PhrasesIn returns the phrases whose middles lie in r.
func (l *Layout) PhrasesIn(r image.Rectangle) []image.Rectangle {
	var inside []image.Rectangle
	for _, p := range l.Phrases {
		if Centre(p).In(r) {
			inside = append(inside, p)
		}
	}
	return inside
}

// SameLine reports whether a and b share half the height of the shorter one.
func SameLine(a, b image.Rectangle) bool {
	return 2*(min(a.Max.Y, b.Max.Y)-max(a.Min.Y, b.Min.Y)) >= min(a.Dy(), b.Dy())
}

func sortForReading(rects []image.Rectangle) {
	slices.SortFunc(rects, func(a, b image.Rectangle) int {
		return cmp.Or(Centre(a).Y-Centre(b).Y, a.Min.X-b.Min.X)
	})
	for start := 0; start < len(rects); {
		end := start + 1
		for end < len(rects) && SameLine(rects[start], rects[end]) {
			end++
		}
		slices.SortFunc(rects[start:end], leftToRight)
		start = end
	}
}

func leftToRight(a, b image.Rectangle) int { return cmp.Or(a.Min.X-b.Min.X, a.Min.Y-b.Min.Y) }

// phrases joins glyphs until no two of the results belong together. A phrase
// grows taller as it takes in letters, and so reaches further the next time.
func phrases(parts []image.Rectangle) []image.Rectangle {
	for {
		slices.SortFunc(parts, leftToRight)
		var joined []image.Rectangle
		for _, part := range parts {
			if i := slices.IndexFunc(joined, func(p image.Rectangle) bool { return together(p, part) }); i >= 0 {
				joined[i] = joined[i].Union(part)
			} else {
				joined = append(joined, part)
			}
		}
		if len(joined) == len(parts) {
			return joined
		}
		parts = joined
	}
}

// together reports whether right, which starts no earlier, continues left.
func together(left, right image.Rectangle) bool {
	gap := right.Min.X - left.Max.X
	short, tall := min(left.Dy(), right.Dy()), max(left.Dy(), right.Dy())
	if gap > tall {
		return false
	}
	accent := short <= 5 && gap <= 1 && max(left.Min.Y, right.Min.Y)-min(left.Max.Y, right.Max.Y) <= 2
	return accent || SameLine(left, right)
}
