// Package relay is a SOCKS5 proxy on loopback that stops a browser from sending
// a request again after its connection drops.
//
// Chromium resends any request, a POST included, when a connection that it has
// used before closes without an answer. That happens below anything that the
// DevTools protocol can see. The relay sees the drop before the browser does,
// and from then until the request has failed it lets no more bytes through to
// that server. It decrypts nothing, so TLS stays end to end.
package relay

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

// hold is how long bytes wait for a fence to lift. A server that answered and
// then closed, as it may, raises a fence that falls as the answer is reported.
const hold = 300 * time.Millisecond

// A Relay carries one page's connections.
type Relay struct {
	listener     net.Listener
	loopbackOnly bool
	stop         context.CancelFunc
	tunnels      sync.WaitGroup

	mu      sync.Mutex
	flights map[string]*flight
}

// A flight is a request that must not be sent twice.
type flight struct {
	server  string
	began   time.Time
	dropped bool
	landed  chan struct{}
}

// Start listens on a free loopback port. With loopbackOnly it connects to no other host.
func Start(loopbackOnly bool) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Relay{listener: listener, loopbackOnly: loopbackOnly, stop: stop, flights: map[string]*flight{}}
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

// Begin protects a request to server, a host and port, that is about to be sent.
func (r *Relay) Begin(id, server string) {
	r.End(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flights[id] = &flight{server: server, began: time.Now(), landed: make(chan struct{})}
}

// End says that a request was answered or has failed.
func (r *Relay) End(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f, ok := r.flights[id]; ok {
		close(f.landed)
		delete(r.flights, id)
	}
}

// EndAll ends every request, as leaving a page does.
func (r *Relay) EndAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flights {
		close(f.landed)
	}
	clear(r.flights)
}

// A tunnel is one connection. Its fields are guarded by the relay's mutex.
type tunnel struct {
	server string
	// asked is when the browser last wrote, and answered whether the server has since.
	asked    time.Time
	answered bool
	// encrypted traffic hides whether bytes are an answer or a farewell.
	encrypted bool
}

func (r *Relay) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	server, address, err := r.connect(ctx, client)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	t := &tunnel{server: address}
	var asking sync.WaitGroup
	asking.Go(func() {
		if refused := pump(server, client, func(data []byte) bool { return r.admit(t, data) }); refused {
			// Closing here ends the other direction too; a failed write is left
			// to it, since an answer may be waiting there. Under TLS the browser may
			// be closing at the server's word, so the tunnel still counts as dropped.
			r.mu.Lock()
			if !t.encrypted {
				t.asked = time.Time{}
			}
			r.mu.Unlock()
			server.Close()
		}
	})
	pump(client, server, func(data []byte) bool {
		if endsInAlert(data) {
			r.fence(t) // before the browser can hear of it, and resend
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		t.answered = true
		return true
	})
	r.fence(t)
	client.Close()
	server.Close()
	asking.Wait()
}

// endsInAlert reports whether data ends in a TLS record of the size of an alert,
// as a server's farewell does. TLS 1.3 disguises it as application data.
func endsInAlert(data []byte) bool {
	const header, alert, applicationData = 5, 0x15, 0x17
	for _, record := range [][2]byte{{applicationData, 19}, {alert, 26}, {alert, 18}} {
		start := len(data) - header - int(record[1])
		if start >= 0 && bytes.HasPrefix(data[start:], []byte{record[0], 3, 3, 0, record[1]}) {
			return true
		}
	}
	return false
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

// admit reports whether the browser's bytes may go to the server.
func (r *Relay) admit(t *tunnel, data []byte) bool {
	const tlsHandshake = 0x16
	for {
		r.mu.Lock()
		var fenced *flight
		for _, f := range r.flights {
			if f.dropped && f.server == t.server {
				fenced = f
			}
		}
		if fenced == nil {
			t.encrypted = t.encrypted || t.asked.IsZero() && data[0] == tlsHandshake
			t.asked, t.answered = time.Now(), false
			r.mu.Unlock()
			return true
		}
		r.mu.Unlock()
		select {
		case <-fenced.landed:
		case <-time.After(hold):
			return false
		}
	}
}

// fence marks each request that a closed tunnel may have carried unanswered.
func (r *Relay) fence(t *tunnel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flights {
		if f.server == t.server && !t.asked.Before(f.began) && (t.encrypted || !t.answered) {
			f.dropped = true
		}
	}
}
