package x11

import (
	"context"
	"errors"
	"fmt"
	"image"
	"time"

	"github.com/jezek/xgb/composite"
	"github.com/jezek/xgb/damage"
	"github.com/jezek/xgb/xfixes"
	"github.com/jezek/xgb/xproto"
)

const freshFrameWait = 500 * time.Millisecond

// Capture returns a window's own pixels, even if it is covered. The image's
// bounds are the window's on the display.
func (c *Conn) Capture(ctx context.Context, w Window) (*image.RGBA, error) {
	return bounded(ctx, func() (*image.RGBA, error) {
		if err := c.keepOffScreen(ctx, w); err != nil {
			return nil, err
		}
		pixmap, err := xproto.NewPixmapId(c.x)
		if err != nil {
			return nil, err
		}
		composite.NameWindowPixmap(c.x, w.ID, pixmap)
		defer xproto.FreePixmap(c.x, pixmap)
		size := w.Bounds.Size()
		reply, err := xproto.GetImage(c.x, xproto.ImageFormatZPixmap, xproto.Drawable(pixmap), 0, 0, uint16(size.X), uint16(size.Y), ^uint32(0)).Reply()
		if err != nil {
			return nil, errors.New("the window was hidden or resized during the capture")
		}
		pix := reply.Data
		if len(pix) != 4*size.X*size.Y || reply.Depth != 24 && reply.Depth != 32 {
			return nil, fmt.Errorf("a window of depth %d cannot be read", reply.Depth)
		}
		for i := 0; i < len(pix); i += 4 {
			pix[i], pix[i+2], pix[i+3] = pix[i+2], pix[i], 0xff
		}
		return &image.RGBA{Pix: pix, Stride: 4 * size.X, Rect: w.Bounds}, nil
	})
}

// forget notes that a window was hidden or destroyed, which discards its copy.
func (c *Conn) forget(id xproto.Window) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.painted, id)
}

// keepOffScreen has the server keep a copy of the window. A new copy starts as
// whatever was on the display there, perhaps another window, so it is not used
// until the application has painted all of it.
func (c *Conn) keepOffScreen(ctx context.Context, w Window) error {
	c.mu.Lock()
	before, redirected := c.painted[w.ID]
	c.mu.Unlock()
	if redirected && before.Bounds.Size() == w.Bounds.Size() {
		// Painting lags behind the accessibility tree, so ask for a fresh frame.
		// If the application is hung, its last one is the truth.
		brief, cancel := context.WithTimeout(ctx, freshFrameWait)
		defer cancel()
		if err := c.repaint(brief, w); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		return nil
	}
	if !redirected {
		xproto.ChangeWindowAttributes(c.x, w.ID, xproto.CwEventMask, []uint32{xproto.EventMaskStructureNotify})
		composite.RedirectWindow(c.x, w.ID, composite.RedirectAutomatic)
	}
	if err := c.repaint(ctx, w); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.painted[w.ID] = w
	return nil
}

func (c *Conn) repaint(ctx context.Context, w Window) error {
	watch, err := damage.NewDamageId(c.x)
	if err != nil {
		return err
	}
	if err := damage.CreateChecked(c.x, watch, xproto.Drawable(w.ID), damage.ReportLevelNonEmpty).Check(); err != nil {
		return errors.New("the window has closed")
	}
	defer damage.Destroy(c.x, watch)
	fresh, errFresh := xfixes.NewRegionId(c.x)
	stale, errStale := xfixes.NewRegionId(c.x)
	if err := errors.Join(errFresh, errStale); err != nil {
		return err
	}
	size := w.Bounds.Size()
	xfixes.CreateRegion(c.x, fresh, nil)
	defer xfixes.DestroyRegion(c.x, fresh)
	xfixes.CreateRegion(c.x, stale, []xproto.Rectangle{{Width: uint16(size.X), Height: uint16(size.Y)}})
	defer xfixes.DestroyRegion(c.x, stale)

	// Errors of these extensions cannot be decoded (see xconn), so only calls
	// that cannot fail are waited for.
	damage.Subtract(c.x, watch, 0, 0)
	c.expose(w.ID)
	for {
		damage.Subtract(c.x, watch, 0, fresh)
		xfixes.SubtractRegion(c.x, stale, fresh, stale)
		left, err := xfixes.FetchRegion(c.x, stale).Reply()
		if err != nil || len(left.Rectangles) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(3 * time.Millisecond):
		}
	}
}

// expose asks for a window and its subwindows, such as a GL view, to be painted.
func (c *Conn) expose(id xproto.Window) {
	size, errSize := xproto.GetGeometry(c.x, xproto.Drawable(id)).Reply()
	tree, errTree := xproto.QueryTree(c.x, id).Reply()
	if errSize != nil || errTree != nil {
		return
	}
	xproto.SendEvent(c.x, false, id, xproto.EventMaskExposure, string(xproto.ExposeEvent{Window: id, Width: size.Width, Height: size.Height}.Bytes()))
	for _, child := range tree.Children {
		c.expose(child)
	}
}
