//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// output runs a program to its end. Its error includes what the program said.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, out)
	}
	return string(out), nil
}

// A daemon is a server of our own on a loopback port.
type daemon struct {
	address string
	cmd     *exec.Cmd
	ended   chan struct{}
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// startDaemon starts cmd and waits until it listens on address.
func startDaemon(ctx context.Context, cmd *exec.Cmd, address, logFile string) (*daemon, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// In a session of its own, it outlives a Ctrl-C until the write in flight has settled.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &daemon{address: address, cmd: cmd, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its log says why
		close(d.ended)
	}()
	for {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return d, nil
		}
		select {
		case <-d.ended:
			said, _ := os.ReadFile(logFile)
			return nil, fmt.Errorf("%s ended with %s:\n%s", cmd, cmd.ProcessState, said)
		case <-ctx.Done():
			d.stop()
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (d *daemon) stop() {
	if d != nil {
		_ = d.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
		<-d.ended
	}
}

// cached returns the path of a file or folder in the user's cache, which create
// makes the first time. A half-made one never gets the name.
func cached(name string, create func(path string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "countersign", name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(filepath.Dir(path), "unfinished-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := create(filepath.Join(work, name)); err != nil {
		return "", err
	}
	if err := os.Rename(filepath.Join(work, name), path); err != nil && !os.IsExist(err) {
		return "", err
	}
	return path, nil
}
