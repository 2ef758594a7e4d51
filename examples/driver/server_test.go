package vouchers

import (
	"encoding/json"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/driver/actiontest"
)

const token = "the-shop's-token"

// A server is the voucher service, with faults on request.
type server struct {
	listener net.Listener

	mu       sync.Mutex
	vouchers []voucher
	received []string
	contacts int
	fault    actiontest.Fault
	// lose is a code that the service acknowledges and does not save.
	lose string
}

func startServer(t *testing.T) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	s := &server{listener: listener, vouchers: []voucher{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn, t.Context().Done())
		}
	}()
	return s
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) serve(conn net.Conn, over <-chan struct{}) {
	defer conn.Close()
	s.locked(func() { s.contacts++ })
	var r request
	if json.NewDecoder(conn).Decode(&r) != nil {
		return
	}
	switch a, fault := s.answer(r); fault {
	case actiontest.Hang:
		<-over
	case actiontest.LoseAnswer:
	default:
		_ = json.NewEncoder(conn).Encode(a) // the client may have gone
	}
}

func (s *server) answer(r request) (answer, actiontest.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Op == "issue" {
		s.received = append(s.received, r.Voucher.Code)
	}
	switch {
	case r.Token != token || s.fault == actiontest.Refuse:
		return answer{Status: "rejected", Reason: "not allowed with " + r.Token}, s.fault
	case r.Op == "list":
		return answer{Status: "ok", Vouchers: slices.Clone(s.vouchers)}, s.fault
	case r.Voucher.Code != s.lose:
		s.vouchers = append(s.vouchers, r.Voucher)
	}
	return answer{Status: "ok"}, s.fault
}

func (s *server) service() service { return service{Address: s.listener.Addr().String(), Token: token} }

func (s *server) setFault(fault actiontest.Fault) {
	if fault == actiontest.Down {
		s.listener.Close()
	}
	s.locked(func() { s.fault = fault })
}
