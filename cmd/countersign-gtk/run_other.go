//go:build !linux

package main

import "errors"

func run([]string) error {
	return errors.New("this program, like the desktop tier that drives it, works only on Linux with X11")
}
