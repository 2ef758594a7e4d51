package main

import "github.com/countersign/countersign/gate"

// showAside lists what does not run, up to most of it.
func (a *app) showAside(aside []gate.Aside, most int) {
	if len(aside) == 0 {
		return
	}
	a.printf("Set aside, and not run: %s\n", count(len(aside), "item"))
	var rows [][]string
	for _, item := range aside[:min(most, len(aside))] {
		rows = append(rows, []string{item.Name(), item.Reason})
	}
	if a.table(rows); len(aside) > most {
		a.printf("  and %d more, which --json lists\n", len(aside)-most)
	}
}
