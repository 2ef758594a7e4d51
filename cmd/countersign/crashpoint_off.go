//go:build !crashpoints

package main

import "github.com/countersign/countersign/runner"

func crashPoint(runner.Event) {}
