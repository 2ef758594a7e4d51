package ocr

import (
	"fmt"
	"image"
	"math"

	"golang.org/x/image/draw"

	"github.com/countersign/countersign/actuate/vision/internal/pixel"
)

// ink returns a line as black on white, whatever its colours were, without the
// caret and the underline that would be read as letters. It returns nil for a
// line with nothing on it.
func ink(line *image.Gray) *image.Gray {
	if line.Rect.Empty() {
		return nil
	}
	out := image.NewGray(image.Rectangle{Max: line.Rect.Size()})
	draw.Draw(out, out.Rect, line, line.Rect.Min, draw.Src)
	paper, contrast := int(pixel.Commonest(out)), 0
	for _, p := range out.Pix {
		contrast = max(contrast, int(p)-paper, paper-int(p))
	}
	if contrast < 24 {
		return nil
	}
	for i, p := range out.Pix {
		out.Pix[i] = uint8(255 - max(int(p)-paper, paper-int(p))*255/contrast)
	}
	eraseCaret(out)
	eraseUnderline(out)
	bounds := inked(out, out.Rect)
	if bounds.Empty() {
		return nil
	}
	return out.SubImage(bounds).(*image.Gray)
}

// inked returns the bounds of the ink inside r.
func inked(g *image.Gray, r image.Rectangle) image.Rectangle {
	var bounds image.Rectangle
	for y := r.Min.Y; y < r.Max.Y; y++ {
		for x := r.Min.X; x < r.Max.X; x++ {
			if g.GrayAt(x, y).Y < 224 {
				bounds = bounds.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return bounds
}

func erase(g *image.Gray, r image.Rectangle) {
	draw.Draw(g, r, image.White, image.Point{}, draw.Src)
}

// eraseCaret removes a solid bar at the end of the line that reaches both above
// the text and down to its lowest point, as no letter does.
func eraseCaret(g *image.Gray) {
	all := inked(g, g.Rect)
	solid := func(x int) bool {
		for y := all.Min.Y; y < all.Max.Y; y++ {
			if g.GrayAt(x, y).Y > 128 {
				return false
			}
		}
		return true
	}
	// The last letter may overhang the caret by a pixel.
	for right := all.Max.X; right > max(all.Min.X, all.Max.X-2); right-- {
		left := right
		for left > max(all.Min.X, right-2) && solid(left-1) {
			left--
		}
		rest := inked(g, image.Rect(all.Min.X, all.Min.Y, left, all.Max.Y))
		if left < right && all.Dy() >= 12 && (rest.Empty() || rest.Min.Y > all.Min.Y && rest.Dy() <= all.Dy()-2) {
			erase(g, image.Rect(left, all.Min.Y, right, all.Max.Y))
			return
		}
	}
}

func eraseUnderline(g *image.Gray) {
	all := inked(g, g.Rect)
	if all.Dx() < 2*all.Dy() || all.Dy() < 8 {
		return
	}
	for y := all.Max.Y - all.Dy()/3; y < all.Max.Y; y++ {
		dark, longest, run := 0, 0, 0
		for x := all.Min.X; x < all.Max.X; x++ {
			if run++; g.GrayAt(x, y).Y < 160 {
				dark, longest = dark+1, max(longest, run)
			} else {
				run = 0
			}
		}
		if dark*10 >= all.Dx()*7 && longest >= all.Dy()*3/2 {
			erase(g, image.Rect(all.Min.X, y, all.Max.X, y+1))
		}
	}
}

// page enlarges a line to a height and gives it margins, as a PGM file.
func page(line *image.Gray, height int) []byte {
	const margin = 12
	scale := min(4, max(1, float64(height)/float64(line.Rect.Dy())))
	size := image.Pt(int(math.Round(float64(line.Rect.Dx())*scale)), int(math.Round(float64(line.Rect.Dy())*scale)))
	// The scaler has a fast path only to RGBA.
	large := image.NewRGBA(image.Rect(0, 0, size.X+2*margin, size.Y+2*margin))
	draw.Draw(large, large.Rect, image.White, image.Point{}, draw.Src)
	draw.CatmullRom.Scale(large, large.Rect.Inset(margin), line, line.Rect, draw.Src, nil)
	file := fmt.Appendf(nil, "P5 %d %d 255\n", large.Rect.Dx(), large.Rect.Dy())
	for i := 0; i < len(large.Pix); i += 4 {
		file = append(file, large.Pix[i])
	}
	return file
}
