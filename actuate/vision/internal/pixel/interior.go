package pixel

import (
	"image"
	"image/color"
	"image/draw"
)

// Interior returns what is inside a field, alone on its own background. Text
// that touches the field's border would otherwise be taken for part of it.
func (f *Frame) Interior(field image.Rectangle) *Frame {
	const thickestBorder, corner, margin = 6, 2, 3
	r := field.Intersect(f.Rect)
	paper := Commonest(f.Crop(r))
	isBorder := func(strip image.Rectangle) bool {
		g, off := f.Crop(strip), 0
		for y := range g.Rect.Dy() {
			for _, p := range row(g, y) {
				if distance(p, paper) >= edgeContrast {
					off++
				}
			}
		}
		return off*5 > area(strip)*4
	}
	in := r
	for i := range min(thickestBorder, r.Dx()/3, r.Dy()/3) {
		if isBorder(image.Rect(r.Min.X, r.Min.Y+i, r.Max.X, r.Min.Y+i+1)) {
			in.Min.Y = r.Min.Y + i + 1
		}
		if isBorder(image.Rect(r.Min.X, r.Max.Y-i-1, r.Max.X, r.Max.Y-i)) {
			in.Max.Y = r.Max.Y - i - 1
		}
		if isBorder(image.Rect(r.Min.X+i, r.Min.Y, r.Min.X+i+1, r.Max.Y)) && i < margin {
			in.Min.X = r.Min.X + i + 1
		}
		if isBorder(image.Rect(r.Max.X-i-1, r.Min.Y, r.Max.X-i, r.Max.Y)) {
			in.Max.X = r.Max.X - i - 1
		}
	}
	out, blank := image.NewGray(r.Inset(-margin)), image.NewUniform(color.Gray{Y: paper})
	draw.Draw(out, out.Rect, blank, image.Point{}, draw.Src)
	draw.Draw(out, in, f.Gray, in.Min, draw.Src)
	for _, p := range []image.Point{in.Min, in.Max, {in.Min.X, in.Max.Y}, {in.Max.X, in.Min.Y}} {
		draw.Draw(out, Grow(image.Rectangle{Min: p, Max: p}, corner, corner), blank, image.Point{}, draw.Src)
	}
	return &Frame{Gray: out}
}

// Commonest returns the grey that covers most of an image: its background.
func Commonest(g *image.Gray) uint8 {
	var counts [256]int
	var commonest uint8
	for y := range g.Rect.Dy() {
		for _, p := range row(g, y) {
			if counts[p]++; counts[p] > counts[commonest] {
				commonest = p
			}
		}
	}
	return commonest
}
