package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strings"

	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner/internal/journal"
)

func thisProcess(purpose journal.Purpose) *journal.Process {
	p := &journal.Process{Purpose: purpose, PID: os.Getpid(), Space: pidSpace(), Rules: journal.Rules}
	p.Host, _ = os.Hostname() // these two are only for a reader
	if u, err := user.Current(); err == nil {
		p.User = u.Username
	}
	return p
}

// pidSpace names this boot, process namespace and user. It is empty except on
// Linux. The user matters because /proc may hide other users' processes.
func pidSpace() string {
	boot, err1 := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err2 := os.Readlink("/proc/self/ns/pid")
	if err1 != nil || err2 != nil {
		return ""
	}
	return attest.Sum(fmt.Append(boot, namespace, os.Getuid()))[:16]
}

// provablyGone reports whether this process can see that another has ended. A
// stopped process has not, and a reused pid errs toward life.
func provablyGone(p *journal.Process) bool {
	if p == nil || p.Space == "" || p.Space != pidSpace() {
		return false
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	zombie := strings.Contains(string(status), "State:\tZ") && strings.Contains(string(status), "Threads:\t1\n")
	return errors.Is(err, fs.ErrNotExist) || zombie
}
