package pixel

import (
	"image"
	"math"
	"slices"

	"golang.org/x/image/draw"
)

// tolerance is the squared difference that a match may have, as a share of the
// template's own variance. It equals a correlation of 0.95 at the same
// brightness and contrast. Unlike a correlation, it does not match a control
// that is greyed out or dimmed behind an overlay.
const tolerance = 0.1

// Match returns every place inside within that shows the template.
//
// The search is exhaustive, because a copy that it missed would turn an
// ambiguous target into a guess. It is fast because the mean and the deviation
// of a window, which take constant time, bound its difference from below.
func (f *Frame) Match(template *image.Gray, within image.Rectangle) []image.Rectangle {
	size, searched := template.Rect.Size(), f.Crop(within)
	if template.Rect.Empty() || searched.Rect.Dx() < size.X || searched.Rect.Dy() < size.Y {
		return nil
	}
	mean, deviation := moments(template)
	if deviation < 2 {
		return nil // a blank template would match every blank
	}
	n, limit := float64(size.X*size.Y), tolerance*deviation*deviation
	lowest, highest := int64(n*(mean-math.Sqrt(limit))), int64(n*(mean+math.Sqrt(limit)))+1

	var found []image.Rectangle
	width := searched.Rect.Dx()
	columns := band{make([]int64, width), make([]int64, width)}
	for y := range searched.Rect.Dy() {
		columns.add(row(searched, y), 1)
		if y >= size.Y {
			columns.add(row(searched, y-size.Y), -1)
		} else if y < size.Y-1 {
			continue
		}
		var plain, squared int64
		for x := range width {
			plain, squared = plain+columns.plain[x], squared+columns.squared[x]
			if x >= size.X {
				plain, squared = plain-columns.plain[x-size.X], squared-columns.squared[x-size.X]
			}
			if x < size.X-1 || plain < lowest || plain > highest {
				continue
			}
			m := float64(plain) / n
			s := math.Sqrt(max(0, float64(squared)/n-m*m))
			if (m-mean)*(m-mean)+(s-deviation)*(s-deviation) > limit {
				continue
			}
			end := searched.Rect.Min.Add(image.Pt(x+1, y+1))
			place := image.Rectangle{Min: end.Sub(size), Max: end}
			if f.near(template, place.Min, int(limit*n)) && alike(template, f.Crop(place)) &&
				!slices.ContainsFunc(found, func(r image.Rectangle) bool { return Overlap(r, place) > 0.5 }) {
				found = append(found, place)
			}
		}
	}
	return found
}

// near reports whether the squared difference at a place stays within budget.
// It starts from the middle row, where a control's text is.
func (f *Frame) near(template *image.Gray, at image.Point, budget int) bool {
	height := template.Rect.Dy()
	for i := range height {
		y := (i + height/2) % height
		want := row(template, y)
		got := f.Pix[f.PixOffset(at.X, at.Y+y):][:len(want)]
		for x, w := range want {
			d := int(w) - int(got[x])
			budget -= d * d
		}
		if budget < 0 {
			return false
		}
	}
	return true
}

// Resemblance scores from 0 to 1 how alike two shapes are, whatever their sizes
// and whichever of them is light on dark.
func Resemblance(a, b *image.Gray) float64 {
	shrink := func(g *image.Gray) *image.Gray {
		small := image.NewGray(image.Rect(0, 0, 12, 12))
		draw.BiLinear.Scale(small, small.Rect, g, g.Rect, draw.Src, nil)
		return small
	}
	a, b = shrink(a), shrink(b)
	meanA, deviationA := moments(a)
	meanB, deviationB := moments(b)
	if deviationA == 0 || deviationB == 0 {
		return 0
	}
	var covariance float64
	for i := range a.Pix {
		covariance += (float64(a.Pix[i]) - meanA) * (float64(b.Pix[i]) - meanB)
	}
	return math.Abs(covariance) / float64(len(a.Pix)) / deviationA / deviationB
}

func moments(g *image.Gray) (mean, deviation float64) {
	var plain, squared float64
	for y := range g.Rect.Dy() {
		for _, p := range row(g, y) {
			plain += float64(p)
			squared += float64(p) * float64(p)
		}
	}
	n := float64(area(g.Rect))
	mean = plain / n
	return mean, math.Sqrt(max(0, squared/n-mean*mean))
}

// A band holds, for each column, the sums over the rows that a window spans.
type band struct{ plain, squared []int64 }

// add takes a row into the band, or out of it when sign is -1.
func (b band) add(pixels []uint8, sign int64) {
	plain, squared := b.plain[:len(pixels)], b.squared[:len(pixels)]
	for x, p := range pixels {
		v := sign * int64(p)
		plain[x] += v
		squared[x] += v * int64(p)
	}
}
