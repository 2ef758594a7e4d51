// Command countersign-gtk is the native application that countersign's benchmark
// and conformance cases drive. It is a program of its own because it loads GTK 3.
package main

import (
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "countersign-gtk:", err)
		os.Exit(1)
	}
}
