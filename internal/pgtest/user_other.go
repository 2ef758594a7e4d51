//go:build !linux

package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

// Outside Linux the server runs as whoever runs the test.
type account struct{}

func handOver(...string) (account, error) { return account{}, nil }

func (account) adopt(*exec.Cmd, syscall.Signal) {}

func quit(p *os.Process) {
	if p.Signal(syscall.SIGQUIT) != nil {
		_ = p.Kill()
	}
}
