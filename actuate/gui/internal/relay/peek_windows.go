package relay

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// peek asks the kernel about conn. The goroutine that reads conn may not have
// run since the browser closed it, while the one that reads the resend has.
func peek(conn net.Conn) state {
	const pollErr, pollHup, pollReadNormal = 0x1, 0x2, 0x100
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return closed
	}
	result := closed // which stands if Control fails, as it does once conn is closed
	_ = raw.Control(func(fd uintptr) {
		poll := struct {
			fd              uintptr
			events, revents int16
		}{fd: fd, events: pollReadNormal}
		ready, _, _ := wsaPoll.Call(uintptr(unsafe.Pointer(&poll)), 1, 0)
		switch {
		case int32(ready) == 0:
			result = open
		case int32(ready) > 0 && poll.revents&(pollErr|pollHup) == 0:
			result = unread
		}
	})
	return result
}
