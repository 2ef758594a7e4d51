// Package atspi is a client for the Linux accessibility protocol, AT-SPI over D-Bus.
package atspi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	prefix   = "org.a11y.atspi."
	registry = prefix + "Registry"
	// PathPrefix starts the path of an accessible object in most toolkits.
	PathPrefix = "/org/a11y/atspi/accessible/"
	// Root is the object that stands for a whole application.
	Root Path = PathPrefix + "root"
	null Path = "/org/a11y/atspi/null"
)

// A Path names an object within one application.
type Path = dbus.ObjectPath

type reference struct {
	Bus  string
	Path Path
}

// A Bus is a session's accessibility bus.
type Bus struct{ session, a11y *dbus.Conn }

// Connect finds the accessibility bus through the session bus at address.
func Connect(ctx context.Context, address string) (*Bus, error) {
	session, err := dialBus(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("connect to the session bus: %w", err)
	}
	b := &Bus{session: session}
	err = session.Object("org.a11y.Bus", "/org/a11y/bus").CallWithContext(ctx, "org.a11y.Bus.GetAddress", 0).Store(&address)
	if err == nil {
		b.a11y, err = dialBus(ctx, address)
	}
	if err == nil {
		// Applications keep the cache that makes snapshots fast only while someone listens.
		err = b.a11y.Object(registry, "/org/a11y/atspi/registry").
			CallWithContext(ctx, registry+".RegisterEvent", 0, "window:create", []string{}, "").Err
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("connect to the accessibility bus (is at-spi2-core installed?): %w", err)
	}
	return b, nil
}

// Close disconnects.
func (b *Bus) Close() {
	b.session.Close()
	if b.a11y != nil {
		b.a11y.Close()
	}
}

// A Peer is an application on the bus.
type Peer struct {
	Address string
	PID     int
}

// Peers lists the applications without calling any, so a hung one cannot hold it up.
func (b *Bus) Peers(ctx context.Context) ([]Peer, error) {
	var roots []reference
	if err := b.a11y.Object(registry, Root).CallWithContext(ctx, prefix+"Accessible.GetChildren", 0).Store(&roots); err != nil {
		return nil, fmt.Errorf("list applications: %w", err)
	}
	var peers []Peer
	for _, root := range roots {
		var pid uint32
		err := b.a11y.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetConnectionUnixProcessID", 0, root.Bus).Store(&pid)
		if err == nil { // otherwise it has just left
			peers = append(peers, Peer{Address: root.Bus, PID: int(pid)})
		}
	}
	return peers, ctx.Err()
}

// Name asks an application what it is called.
func (b *Bus) Name(ctx context.Context, p Peer) (name string, err error) {
	batch := (&App{conn: b.a11y, address: p.Address}).Batch(ctx)
	batch.Name(Root, &name)
	err = batch.Wait()
	return name, err
}

// Locked reports whether the session's screen saver says that it is active.
func (b *Bus) Locked(ctx context.Context) (bool, error) {
	var names []string
	if err := b.session.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.ListNames", 0).Store(&names); err != nil {
		return false, err
	}
	for _, name := range names {
		if !strings.HasSuffix(name, ".ScreenSaver") { // org.freedesktop, org.gnome, org.xfce and others
			continue
		}
		var active bool
		path := Path("/" + strings.ReplaceAll(name, ".", "/"))
		err := b.session.Object(name, path).CallWithContext(ctx, name+".GetActive", dbus.FlagNoAutoStart).Store(&active)
		if err == nil && active {
			return true, nil
		}
	}
	return false, ctx.Err()
}

func dialBus(ctx context.Context, address string) (*dbus.Conn, error) {
	return dial(ctx, address, (*dbus.Conn).Hello)
}

// dial connects and authenticates, and gives up when ctx ends.
func dial(ctx context.Context, address string, greet func(*dbus.Conn) error) (*dbus.Conn, error) {
	path, err := socketPath(address)
	if err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	conn, err := dbus.NewConn(&stream{Conn: socket, in: bufio.NewReaderSize(socket, 64<<10)})
	if err == nil {
		err = conn.Auth(nil)
	}
	if err == nil && greet != nil {
		err = greet(conn)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

func socketPath(address string) (string, error) {
	for alternative := range strings.SplitSeq(address, ";") {
		for pair := range strings.SplitSeq(strings.TrimPrefix(alternative, "unix:"), ",") {
			switch key, value, _ := strings.Cut(pair, "="); key {
			case "path":
				return dbus.UnescapeBusAddressValue(value)
			case "abstract":
				return dbus.UnescapeBusAddressValue("%40" + value)
			}
		}
	}
	return "", errors.New("no Unix socket in the bus address " + address)
}

// A stream buffers reads, and bounds writes: a stopped application stops
// reading, and a write ignores its call's context.
type stream struct {
	net.Conn
	in *bufio.Reader
}

func (s *stream) Read(p []byte) (int, error) { return s.in.Read(p) }

func (s *stream) Write(p []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(5 * time.Second)) // Write reports a closed socket
	n, err := s.Conn.Write(p)
	if err != nil {
		s.Close() // half a message may have gone
	}
	return n, err
}
