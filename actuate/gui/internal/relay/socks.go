package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"
	"time"
)

// The parts of RFC 1928 that Chromium uses: no authentication, and CONNECT to
// a host that is always given by name.
const (
	version     = 5
	connect     = 1
	byName      = 3
	succeeded   = 0
	unreachable = 4
)

// connect reads a client's request and dials the server that it names.
func (r *Relay) connect(ctx context.Context, client net.Conn) (net.Conn, string, error) {
	host, port, err := readRequest(client)
	if err != nil {
		return nil, "", err
	}
	reply := []byte{version, unreachable, 0, 1, 0, 0, 0, 0, 0, 0}
	if r.loopbackOnly && !IsLoopback(host) {
		_, _ = client.Write(reply)
		return nil, "", errors.New("not a loopback host")
	}
	address := net.JoinHostPort(host, port)
	server, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, "tcp", address)
	if err == nil {
		reply[1] = succeeded
	}
	_, _ = client.Write(reply) // a client that has gone is noticed by the first read
	return server, address, err
}

func readRequest(client net.Conn) (host, port string, err error) {
	read := func(n int) []byte {
		data := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(client, data)
		}
		return data
	}
	greeting := read(2)
	read(int(greeting[1]))
	if err == nil {
		_, err = client.Write([]byte{version, 0})
	}
	head := read(5)
	if err == nil && (head[0] != version || head[1] != connect || head[3] != byName) {
		err = errors.New("not a SOCKS5 request to connect by name")
	}
	host = string(read(int(head[4])))
	port = strconv.Itoa(int(binary.BigEndian.Uint16(read(2))))
	return host, port, err
}

// IsLoopback reports whether host names this machine, without asking a resolver.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
