//go:build !linux

package procgroup

import (
	"errors"
	"os/exec"
)

// A Group is a set of processes that end together. Only Linux has one.
type Group struct{}

// New always fails on this system.
func New(string) (*Group, error) { return nil, errors.ErrUnsupported }

// Start always fails on this system.
func (*Group) Start(*exec.Cmd) (<-chan struct{}, error) { return nil, errors.ErrUnsupported }

// Close has nothing to end.
func (*Group) Close() {}
