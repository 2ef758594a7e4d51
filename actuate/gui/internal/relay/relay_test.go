package relay_test

import (
	"io"
	"net"
	"strings"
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

func TestAClosedConnectionFencesOnlyWhatMayBeUnanswered(t *testing.T) {
	for name, c := range map[string]struct {
		request, farewell string
		fenced            bool
	}{
		"silence":               {"P", "", true},
		"an answer":             {"P", "HTTP/1.0 200", false},
		"anything, if over TLS": {"\x16", "close_notify", true},
	} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer listener.Close()
			heard := make(chan struct{}, 3)
			go func() {
				for {
					conn, err := listener.Accept()
					if err != nil {
						return
					}
					if n, _ := conn.Read(make([]byte, 1)); n == 1 {
						heard <- struct{}{}
						_, _ = io.WriteString(conn, c.farewell)
					}
					conn.Close()
				}
			}()
			r, err := relay.Start(true)
			require.NoError(t, err)
			defer r.Close()
			dialer, err := proxy.SOCKS5("tcp", strings.TrimPrefix(r.URL(), "socks5://"), nil, nil)
			require.NoError(t, err)
			server := strings.Replace(listener.Addr().String(), "127.0.0.1", "localhost", 1)
			reaches := func() bool {
				conn, err := dialer.Dial("tcp", server)
				require.NoError(t, err)
				defer conn.Close()
				before := len(heard)
				_, _ = io.WriteString(conn, c.request)
				_, _ = io.ReadAll(conn)
				return len(heard) > before
			}

			r.Begin("commit", server)
			assert.True(t, reaches())
			assert.Equal(t, !c.fenced, reaches())
			r.End("commit")
			assert.True(t, reaches())
		})
	}
}
