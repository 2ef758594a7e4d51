package pixel

import "image"

// A shape is one connected stretch of edges.
type shape struct {
	image.Rectangle
	// top and bottom are the longest horizontal runs near its two ends.
	top, bottom int
	// left and right count the rows in which it touches its two sides.
	left, right int
}

// box tells an outline from a glyph. Letters such as E and D also have a flat
// top and bottom, but none is wider than it is tall, or square to the corner.
func (s shape) box() bool {
	w, h := s.Dx(), s.Dy()
	if h < 12 || w < 12 {
		return false
	}
	flat := min(s.top, s.bottom)
	if square := max(w-h, h-w) <= 1; square {
		straight := min(flat, s.left, s.right)
		return straight >= w-4 || h >= 24 && straight >= w/2
	}
	// Buttons that touch are one shape, whose edge is notched where they meet.
	if w > 2*h && h >= 26 && flat >= h*5/4 && min(s.left, s.right) >= h/2 {
		return true
	}
	return (w > h && h >= 18 && w >= 24 || h > tallestGlyph) && flat >= max(w/2, w-h-4)
}

// A run is a row's stretch of edge pixels, and a node of a union-find forest.
type run struct{ y, from, to, parent int }

// shapes labels the connected edges of g.
func shapes(g *image.Gray) []shape {
	var runs []run
	root := func(i int) int {
		for runs[i].parent != i {
			runs[i].parent = runs[runs[i].parent].parent
			i = runs[i].parent
		}
		return i
	}
	above := 0
	for y := range g.Rect.Dy() - 1 {
		first := len(runs)
		runs = appendRuns(runs, y, row(g, y), row(g, y+1))
		for i := first; i < len(runs); i++ {
			for above < first && runs[above].to < runs[i].from {
				above++
			}
			for j := above; j < first && runs[j].from <= runs[i].to; j++ {
				a, b := root(i), root(j)
				runs[max(a, b)].parent = min(a, b)
			}
		}
		above = first
	}

	var found []shape
	index := make([]int, len(runs))
	for i, r := range runs {
		if index[i] = index[root(i)]; root(i) == i {
			index[i] = len(found)
			found = append(found, shape{})
		}
		s := &found[index[i]]
		s.Rectangle = s.Union(image.Rect(r.from, r.y, r.to, r.y+1))
	}
	for i, r := range runs {
		s := &found[index[i]]
		if r.y < s.Min.Y+2 {
			s.top = max(s.top, r.to-r.from)
		}
		if r.y >= s.Max.Y-2 {
			s.bottom = max(s.bottom, r.to-r.from)
		}
		if r.from == s.Min.X {
			s.left++
		}
		if r.to == s.Max.X {
			s.right++
		}
	}
	for i := range found {
		found[i].Rectangle = found[i].Add(g.Rect.Min)
	}
	return found
}

// appendRuns marks each pixel that differs from the next one across or down.
func appendRuns(runs []run, y int, here, below []uint8) []run {
	from := -1
	for x := range len(here) {
		edge := x+1 < len(here) &&
			(distance(here[x], here[x+1]) >= edgeContrast || distance(here[x], below[x]) >= edgeContrast)
		if edge && from < 0 {
			from = x
		} else if !edge && from >= 0 {
			runs = append(runs, run{y: y, from: from, to: x, parent: len(runs)})
			from = -1
		}
	}
	return runs
}
