// Package relay is a SOCKS5 proxy on loopback that stops a browser from sending
// a request twice. It decrypts nothing, so TLS stays end to end.
//
// Chromium resends any request, a POST included, below anything that the
// DevTools protocol can see (net/http/http_network_transaction.cc). It does so
// after a drop or a 408 on a reused or idle connection, and after a 421 on any
// connection, so a fresh connection is no protection.
//
// Every resend goes through ResetConnectionAndRequestForResend, which over
// HTTP/1.1 first closes the connection. So once a connection that may have
// carried a request has closed, the relay lets through nothing that could be
// that request, until the browser reports how it ended.
//
// The browser must not use HTTP/2: there a resend can share the first connection.
package relay

import (
	"context"
	"net"
	"sync"
)

// A Relay carries one page's connections.
type Relay struct {
	listener     net.Listener
	loopbackOnly bool
	stop         context.CancelFunc
	done         <-chan struct{}
	tunnels      sync.WaitGroup

	mu      sync.Mutex
	flights map[string]*flight
	// opened counts the tunnels so far.
	opened int
}

// Start listens on a free loopback port. With loopbackOnly it connects to no other host.
func Start(loopbackOnly bool) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Relay{listener: listener, loopbackOnly: loopbackOnly, stop: stop, done: ctx.Done(), flights: map[string]*flight{}}
	r.tunnels.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.tunnels.Go(func() { r.serve(ctx, client) })
		}
	})
	return r, nil
}

// URL is the relay's address as a browser's proxy setting.
func (r *Relay) URL() string { return "socks5://" + r.listener.Addr().String() }

// Close ends every connection.
func (r *Relay) Close() {
	r.stop()
	r.listener.Close()
	r.tunnels.Wait()
}

func (r *Relay) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	// The tunnel has its number before the browser can use it.
	r.mu.Lock()
	r.opened++
	t := &tunnel{number: r.opened, browser: client}
	r.mu.Unlock()
	server, address, err := r.connect(ctx, client)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	t.server = address
	var asking sync.WaitGroup
	asking.Go(func() {
		// Closing here ends the other direction too. A failed write is left to that
		// direction, since an answer may be waiting there.
		if ended := pump(server, client, func(data []byte) bool { return r.admit(t, data) }); ended {
			server.Close()
		}
	})
	pump(client, server, func([]byte) bool {
		t.heard.Store(true)
		return true
	})
	client.Close()
	server.Close()
	asking.Wait()
}

// pump copies until either end fails. It reports whether the source ended it.
func pump(to, from net.Conn, allow func([]byte) bool) bool {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			if !allow(buffer[:n]) {
				return true
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return false
			}
		}
		if err != nil {
			return true
		}
	}
}
