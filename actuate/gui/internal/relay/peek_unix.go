//go:build unix

package relay

import (
	"errors"
	"net"
	"syscall"
)

// peek asks the kernel about conn. The goroutine that reads conn may not have
// run since the browser closed it, while the one that reads the resend has.
func peek(conn net.Conn) state {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return closed
	}
	result := closed // which stands if Control fails, as it does once conn is closed
	_ = raw.Control(func(fd uintptr) {
		n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			result = open
		case n > 0 || errors.Is(err, syscall.EINTR):
			result = unread
		}
	})
	return result
}
