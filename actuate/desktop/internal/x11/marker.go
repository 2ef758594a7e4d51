package x11

import (
	"context"
	"image"
	"time"

	"github.com/jezek/xgb/shape"
	"github.com/jezek/xgb/xproto"
)

// MarkerName is the marker's window name.
const MarkerName = "countersign-marker"

const (
	markerColour = 0xff6a00
	markerWidth  = 3
	markerLinger = 3 * time.Second
)

// Mark draws a frame around r for a moment. The window manager never sees it, it
// takes no input, and the server removes it when this connection ends.
func (c *Conn) Mark(ctx context.Context, r image.Rectangle) error {
	return boundedErr(ctx, func() error {
		marker, err := c.markerWindow()
		if err != nil {
			return err
		}
		r = r.Inset(-markerWidth)
		w, h := uint16(r.Dx()), uint16(r.Dy())
		xproto.ConfigureWindow(c.x, marker,
			xproto.ConfigWindowX|xproto.ConfigWindowY|xproto.ConfigWindowWidth|xproto.ConfigWindowHeight|xproto.ConfigWindowStackMode,
			[]uint32{uint32(r.Min.X), uint32(r.Min.Y), uint32(w), uint32(h), xproto.StackModeAbove})
		shape.Rectangles(c.x, shape.SoSet, shape.SkBounding, 0, marker, 0, 0, []xproto.Rectangle{
			{Width: w, Height: markerWidth}, {Y: int16(h - markerWidth), Width: w, Height: markerWidth},
			{Width: markerWidth, Height: h}, {X: int16(w - markerWidth), Width: markerWidth, Height: h},
		})
		return xproto.MapWindowChecked(c.x, marker).Check()
	})
}

// markerWindow creates the marker on first use, and puts off its fading.
func (c *Conn) markerWindow() (xproto.Window, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.marker != 0 {
		c.fade.Reset(markerLinger)
		return c.marker, nil
	}
	marker, err := xproto.NewWindowId(c.x)
	if err != nil {
		return 0, err
	}
	xproto.CreateWindow(c.x, 0, marker, c.screen.Root, 0, 0, 1, 1, 0, xproto.WindowClassInputOutput, 0,
		xproto.CwBackPixel|xproto.CwOverrideRedirect, []uint32{markerColour, 1})
	xproto.ChangeProperty(c.x, xproto.PropModeReplace, marker, c.atoms.name, xproto.AtomString, 8, uint32(len(MarkerName)), []byte(MarkerName))
	shape.Rectangles(c.x, shape.SoSet, shape.SkInput, 0, marker, 0, 0, nil)
	c.marker, c.fade = marker, time.AfterFunc(markerLinger, func() { xproto.UnmapWindow(c.x, marker) })
	return marker, nil
}

// Unmark removes the marker now.
func (c *Conn) Unmark() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.marker != 0 {
		c.fade.Stop()
		xproto.DestroyWindow(c.x, c.marker)
		c.marker = 0
	}
}
