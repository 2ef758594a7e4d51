package relay_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/proxy"

	"github.com/countersign/countersign/actuate/gui/internal/relay"
)

func TestIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{"127.0.0.1": true, "::1": true, "localhost": true, "": false, "0.0.0.0": false, "192.0.2.1": false, "127.0.0.1.example": false} {
		assert.Equal(t, want, relay.IsLoopback(host), host)
	}
}

// echo starts a relay and a server that repeats what it hears. It returns a way to open tunnels to that.
func echo(t *testing.T) (r *relay.Relay, server string, dial func() net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	r, err = relay.Start(true)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	dialer, err := proxy.SOCKS5("tcp", strings.TrimPrefix(r.URL(), "socks5://"), nil, nil)
	require.NoError(t, err)
	server = strings.Replace(listener.Addr().String(), "127.0.0.1", "localhost", 1)
	return r, server, func() net.Conn {
		conn, err := dialer.Dial("tcp", server)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
}

func reaches(conn net.Conn, text string) bool {
	_, _ = io.WriteString(conn, text)
	_, err := io.ReadFull(conn, make([]byte, len(text)))
	return err == nil
}

func TestAResendOnAnIdleConnectionIsStopped(t *testing.T) {
	var tries sync.WaitGroup
	for range 50 { // the resend races with the news of the close
		r, server, dial := echo(t)
		first, idle, later := dial(), dial(), dial()
		tries.Go(func() {
			r.Begin("commit", relay.Request{Server: server})
			assert.True(t, reaches(first, "commit"))
			first.Close()
			assert.False(t, reaches(idle, "commit"))
			r.End("commit", false)
			assert.True(t, reaches(later, "next"))
		})
	}
	tries.Wait()
}

func TestOnlyTheRequestItselfIsStoppedInPlainText(t *testing.T) {
	r, server, dial := echo(t)
	r.Begin("commit", relay.Request{Server: server, Start: "POST /save "})
	for _, line := range []string{"GET / ", "POST /save HTTP/1.1", "POST /saved "} {
		conn := dial()
		assert.True(t, reaches(conn, line), line)
		conn.Close()
	}
	assert.False(t, reaches(dial(), "POST /save HTTP/1.1"))
}

func TestAConnectionOpenedAfterTheRequestLeftMayClose(t *testing.T) {
	r, server, dial := echo(t)
	r.Begin("commit", relay.Request{Server: server})
	first := dial()
	r.Sent("commit")
	assert.True(t, reaches(first, "commit"))
	for range 2 {
		poll := dial()
		assert.True(t, reaches(poll, "poll"))
		poll.Close()
	}
	first.Close()
	assert.False(t, reaches(dial(), "commit"))
}
