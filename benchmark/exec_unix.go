//go:build unix

package benchmark

import (
	"context"
	"os/exec"
	"syscall"
)

// shell runs a command line in a process group of its own.
func shell(ctx context.Context, command string) *exec.Cmd {
	process := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return process
}

func endGroup(process *exec.Cmd) {
	if process.Process != nil {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // the group is usually gone
	}
}
