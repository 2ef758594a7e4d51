//go:build !linux

package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

// Outside Linux the server runs as whoever runs the test.
type serverUser struct{}

func handOver(...string) (serverUser, error) { return serverUser{}, nil }

func (serverUser) adopt(*exec.Cmd, syscall.Signal) {}

func quit(p *os.Process) {
	if p.Signal(syscall.SIGQUIT) != nil {
		_ = p.Kill()
	}
}
