// Package xconn opens X11 connections that are safe to use several at a time.
package xconn

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

// AuthName is the X authorization protocol of a cookie.
const AuthName = "MIT-MAGIC-COOKIE-1"

// Dial connects to a display such as ":1" and enables the named extensions.
// With a nil cookie the process's own authority file is used.
func Dial(display string, cookie []byte, extensions ...string) (*xgb.Conn, error) {
	xgb.Logger.SetOutput(io.Discard) // it would log routine matters to standard error
	conn, err := dial(display, cookie)
	if err != nil {
		return nil, fmt.Errorf("connect to X display %s: %w", display, err)
	}
	// The extensions' own Init functions write to global maps that every other
	// connection is reading. Only their events need that, and none is used.
	for _, name := range extensions {
		reply, err := xproto.QueryExtension(conn, uint16(len(name)), name).Reply()
		if err != nil || !reply.Present {
			conn.Close()
			return nil, fmt.Errorf("the X display %s lacks the %s extension", display, name)
		}
		conn.Extensions[name] = reply.MajorOpcode
	}
	return conn, nil
}

func dial(display string, cookie []byte) (*xgb.Conn, error) {
	if cookie == nil {
		return xgb.NewConnDisplay(display)
	}
	socket, err := net.Dial("unix", "/tmp/.X11-unix/X"+strings.TrimPrefix(display, ":"))
	if err != nil {
		return nil, err
	}
	conn, err := xgb.NewConnNet(&withCookie{Conn: socket, cookie: cookie})
	if err != nil {
		socket.Close()
	}
	return conn, err
}

// withCookie replaces xgb's greeting, which can take its cookie only from the
// file that the process's environment names.
type withCookie struct {
	net.Conn
	cookie  []byte
	greeted bool
}

func (c *withCookie) Write(p []byte) (int, error) {
	if c.greeted {
		return c.Conn.Write(p)
	}
	c.greeted = true
	greeting := make([]byte, 12+xgb.Pad(len(AuthName))+xgb.Pad(len(c.cookie)))
	copy(greeting, p[:6]) // byte order and protocol version
	binary.LittleEndian.PutUint16(greeting[6:], uint16(len(AuthName)))
	binary.LittleEndian.PutUint16(greeting[8:], uint16(len(c.cookie)))
	copy(greeting[12:], AuthName)
	copy(greeting[12+xgb.Pad(len(AuthName)):], c.cookie)
	_, err := c.Conn.Write(greeting)
	return len(p), err
}

// Authority returns the content of an authority file that offers cookie to any display.
func Authority(cookie []byte) []byte {
	file := []byte{0xff, 0xff} // any address family
	for _, field := range [][]byte{nil, nil, []byte(AuthName), cookie} {
		file = append(binary.BigEndian.AppendUint16(file, uint16(len(field))), field...)
	}
	return file
}

// Cookie returns the cookie in a file that [Authority] made.
func Cookie(authority []byte) []byte {
	return authority[min(len(authority), len(Authority(nil))):]
}
