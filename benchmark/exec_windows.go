package benchmark

import (
	"context"
	"os/exec"
	"syscall"
)

// shell hands a command line to cmd.exe as it is, since that has its own rules for quotes.
func shell(ctx context.Context, command string) *exec.Cmd {
	process := exec.CommandContext(ctx, "cmd.exe")
	process.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /S /C "` + command + `"`}
	return process
}

// endGroup does nothing here: a command must end its own children.
func endGroup(*exec.Cmd) {}
