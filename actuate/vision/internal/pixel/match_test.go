package pixel

import (
	"image"
	"image/color"
	"image/draw"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func paper(width, height int) *image.Gray {
	g := image.NewGray(image.Rect(0, 0, width, height))
	draw.Draw(g, g.Rect, image.White, image.Point{}, draw.Src)
	return g
}

func scribble(random *rand.Rand, width, height int) *image.Gray {
	g := paper(width, height)
	for range width * height / 4 {
		g.SetGray(random.IntN(width), random.IntN(height), color.Gray{Y: uint8(random.IntN(100))})
	}
	return g
}

func stamp(on, g *image.Gray, at image.Point) image.Rectangle {
	draw.Draw(on, g.Rect.Add(at), g, image.Point{}, draw.Src)
	return g.Rect.Add(at)
}

func TestMatchMissesNoCopy(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		screen, template := scribble(random, 120, 90), scribble(random, 8+random.IntN(30), 8+random.IntN(20))
		corner := screen.Rect.Max.Sub(template.Rect.Max)
		copies := []image.Rectangle{
			stamp(screen, template, image.Point{}),
			stamp(screen, template, image.Pt(random.IntN(corner.X), 30+random.IntN(4))),
			stamp(screen, template, corner),
		}
		frame := NewFrame(screen)
		assert.Equal(t, copies, frame.Match(template, screen.Rect))
		assert.Equal(t, copies[2:], frame.Match(template, copies[2]))
	}
}

func TestMatchAllowsACaretButNoOtherMark(t *testing.T) {
	template := scribble(rand.New(rand.NewPCG(3, 4)), 200, 40)
	marked := func(mark image.Rectangle) []image.Rectangle {
		screen := paper(300, 100)
		stamp(screen, template, image.Pt(10, 10))
		draw.Draw(screen, mark, image.Black, image.Point{}, draw.Src)
		return NewFrame(screen).Match(template, screen.Rect)
	}
	assert.Len(t, marked(image.Rect(50, 12, 51, 48)), 1)
	assert.Empty(t, marked(image.Rect(50, 20, 54, 24)))
	assert.Empty(t, NewFrame(paper(50, 50)).Match(paper(10, 10), image.Rect(0, 0, 50, 50)), "a blank is nowhere")
}
