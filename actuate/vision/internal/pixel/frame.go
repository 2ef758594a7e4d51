// Package pixel finds things in a screenshot without reading it: copies of a
// template, boxes, and the places where text stands.
package pixel

import (
	"bytes"
	"image"
	"image/draw"
)

// A Frame is one screenshot in grey. It is not safe for concurrent use.
type Frame struct {
	*image.Gray
	layout *Layout
}

// NewFrame converts a screenshot. The frame keeps the screenshot's coordinates.
func NewFrame(img image.Image) *Frame {
	gray := image.NewGray(img.Bounds())
	switch src := img.(type) {
	case *image.RGBA:
		luma(gray, src.Pix, src.Stride)
	case *image.NRGBA:
		luma(gray, src.Pix, src.Stride)
	default:
		draw.Draw(gray, gray.Rect, img, gray.Rect.Min, draw.Src)
	}
	return &Frame{Gray: gray}
}

func luma(dst *image.Gray, pix []byte, stride int) {
	width := dst.Rect.Dx()
	for y := range dst.Rect.Dy() {
		src, row := pix[y*stride:], dst.Pix[y*dst.Stride:][:width]
		for x := range row {
			p := src[4*x : 4*x+3]
			row[x] = uint8((77*uint32(p[0]) + 150*uint32(p[1]) + 29*uint32(p[2])) >> 8)
		}
	}
}

// Crop returns the part of the frame inside r, sharing its pixels.
func (f *Frame) Crop(r image.Rectangle) *image.Gray {
	return f.SubImage(r).(*image.Gray)
}

// Same reports whether both frames show the same thing inside r, apart from a
// blinking caret.
func (f *Frame) Same(other *Frame, r image.Rectangle) bool {
	return f.Rect == other.Rect && alike(f.Crop(r), other.Crop(r))
}

// row returns the y-th row of g, counted from its top.
func row(g *image.Gray, y int) []uint8 {
	return g.Pix[y*g.Stride:][:g.Rect.Dx()]
}

// alike reports whether two images of one size differ nowhere by as much as a
// stroke of text would. A score over the whole image cannot tell that: on a wide
// button, "Pay 100" and "Pay 700" correlate at 0.99.
func alike(a, b *image.Gray) bool {
	const stroke = 56
	var changed image.Rectangle
	count := 0
	for y := range a.Rect.Dy() {
		ra, rb := row(a, y), row(b, y)
		if bytes.Equal(ra, rb) {
			continue
		}
		for x := range ra {
			if distance(ra[x], rb[x]) > stroke {
				changed = changed.Union(image.Rect(x, y, x+1, y+1))
				count++
			}
		}
	}
	caret := changed.Dx() <= 2 && changed.Dy() >= 12 && count >= changed.Dy()*3/4
	return count == 0 || caret
}

func distance(a, b uint8) int {
	return max(int(a)-int(b), int(b)-int(a))
}

// Centre returns the middle of r.
func Centre(r image.Rectangle) image.Point {
	return r.Min.Add(r.Max).Div(2)
}

// Overlap returns the share of the union's area that both rectangles cover.
func Overlap(a, b image.Rectangle) float64 {
	both := area(a.Intersect(b))
	if both == 0 {
		return 0
	}
	return float64(both) / float64(area(a)+area(b)-both)
}

func area(r image.Rectangle) int { return r.Dx() * r.Dy() }

// Contrast returns the distance between the darkest and the lightest pixel.
func Contrast(g *image.Gray) int {
	darkest, lightest := 255, 0
	for y := range g.Rect.Dy() {
		for _, p := range row(g, y) {
			darkest, lightest = min(darkest, int(p)), max(lightest, int(p))
		}
	}
	return max(0, lightest-darkest)
}

// Grow returns r with a margin of x at its sides and y at its ends.
func Grow(r image.Rectangle, x, y int) image.Rectangle {
	return image.Rectangle{Min: r.Min.Sub(image.Pt(x, y)), Max: r.Max.Add(image.Pt(x, y))}
}

// Gap returns how far apart two rectangles are, across plus down.
func Gap(a, b image.Rectangle) int {
	return max(0, a.Min.X-b.Max.X, b.Min.X-a.Max.X) + max(0, a.Min.Y-b.Max.Y, b.Min.Y-a.Max.Y)
}
