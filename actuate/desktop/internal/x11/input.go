package x11

import (
	"context"
	"image"
	"os"
	"slices"
	"time"

	"github.com/jezek/xgb/xproto"
)

// A Button is a pointer button.
type Button = xproto.Button

// The pointer's buttons.
const (
	Left Button = iota + 1
	Middle
	Right
)

func (c *Conn) send(w Window, event []byte) {
	xproto.SendEvent(c.x, false, w.ID, xproto.EventMaskNoEvent, string(event))
}

// pointerEvent has the layout that button and motion events share.
func (c *Conn) pointerEvent(w Window, kind byte, at image.Point, button Button, state uint16) {
	in := at.Sub(w.Bounds.Min)
	event := xproto.ButtonPressEvent{Detail: button, Time: c.now(), Root: c.screen.Root, Event: w.ID, State: state, SameScreen: true,
		RootX: int16(at.X), RootY: int16(at.Y), EventX: int16(in.X), EventY: int16(in.Y)}.Bytes()
	event[0] = kind
	c.send(w, event)
}

// cross tells a window that the pointer came or went. GTK ignores clicks from a
// pointer that it has not seen arrive.
func (c *Conn) cross(w Window, kind byte, at image.Point) {
	const sameScreen = 2
	in := at.Sub(w.Bounds.Min)
	event := xproto.EnterNotifyEvent{Detail: xproto.NotifyDetailAncestor, Time: c.now(), Root: c.screen.Root, Event: w.ID,
		SameScreenFocus: sameScreen, RootX: int16(at.X), RootY: int16(at.Y), EventX: int16(in.X), EventY: int16(in.Y)}.Bytes()
	event[0] = kind
	c.send(w, event)
}

func held(b Button) uint16 { return xproto.ButtonMask1 << (b - 1) }

// Click clicks count times at a point of the display, and waits until the window has taken it.
func (c *Conn) Click(ctx context.Context, w Window, at image.Point, button Button, count int) error {
	return boundedErr(ctx, func() error {
		c.cross(w, xproto.EnterNotify, at)
		c.pointerEvent(w, xproto.MotionNotify, at, 0, 0)
		for range count {
			c.pointerEvent(w, xproto.ButtonPress, at, button, 0)
			c.pointerEvent(w, xproto.ButtonRelease, at, button, held(button))
		}
		c.cross(w, xproto.LeaveNotify, at)
		return c.ping(ctx, w)
	})
}

// Drag moves from one point to another with the left button down.
func (c *Conn) Drag(ctx context.Context, w Window, from, to image.Point) error {
	return boundedErr(ctx, func() error {
		c.cross(w, xproto.EnterNotify, from)
		c.pointerEvent(w, xproto.MotionNotify, from, 0, 0)
		c.pointerEvent(w, xproto.ButtonPress, from, Left, 0)
		const steps = 8
		for i := 1; i <= steps; i++ {
			c.pointerEvent(w, xproto.MotionNotify, from.Add(to.Sub(from).Mul(i).Div(steps)), 0, held(Left))
		}
		c.pointerEvent(w, xproto.ButtonRelease, to, Left, held(Left))
		c.cross(w, xproto.LeaveNotify, to)
		return c.ping(ctx, w)
	})
}

// Press presses and releases each key in turn, and waits until the window has taken them.
func (c *Conn) Press(ctx context.Context, w Window, keys []Key) error {
	return boundedErr(ctx, func() error {
		for _, key := range keys {
			for _, kind := range []byte{xproto.KeyPress, xproto.KeyRelease} {
				event := xproto.KeyPressEvent{Detail: key.Code, State: key.Modifiers, Time: c.now(),
					Root: c.screen.Root, Event: w.ID, SameScreen: true}.Bytes()
				event[0] = kind
				c.send(w, event)
			}
		}
		return c.ping(ctx, w)
	})
}

// ping returns when the window's owner has read everything sent to it so far, or
// the window has gone. That keeps X input in order with accessibility calls.
func (c *Conn) ping(ctx context.Context, w Window) error {
	protocols, err := words(c.property(w.ID, c.atoms.protocols))
	if err != nil || !slices.Contains(protocols, uint32(c.atoms.ping)) {
		return nil // closed by the input, or it has no way to answer
	}
	// Every client sees every answer, so the id must differ between processes and connections.
	id := uint32(os.Getpid())<<20 ^ uint32(c.serverTime)<<8 + c.pingID.Add(1)
	pong := make(chan struct{})
	c.pongs.Store(id, pong)
	defer c.pongs.Delete(id)
	c.send(w, xproto.ClientMessageEvent{Format: 32, Window: w.ID, Type: c.atoms.protocols,
		Data: xproto.ClientMessageDataUnionData32New([]uint32{uint32(c.atoms.ping), id, uint32(w.ID), 0, 0})}.Bytes())
	for {
		select {
		case <-pong:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
			if _, err := xproto.GetWindowAttributes(c.x, w.ID).Reply(); err != nil {
				return nil
			}
		}
	}
}
