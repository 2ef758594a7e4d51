package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/worklist"
)

func (a *app) itemsCommand() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use:   "items FILE --workflow DIR",
		Short: "Show a worklist as a run would read it",
		Long:  "Items reads a CSV, TSV, XLSX, JSON or JSON Lines file with the workflow's fields.\nThe same data gives the same items and digest in any of these forms.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			w, err := gate.LoadWorkflow(dir)
			if err != nil {
				return err
			}
			list, err := worklist.Load(args[0], w.Items)
			if err != nil {
				return err
			}
			rows := list.Items
			warnings := append(append([]string{}, list.Warnings...), w.Warnings(gate.Inputs{Items: rows})...)
			totals, digest := append([]gate.Total{}, w.Totals(rows)...), gate.Inputs{Items: rows}.Digest()
			return a.answer(struct {
				Format   int              `json:"format"`
				Items    []map[string]any `json:"items"`
				Totals   []gate.Total     `json:"totals"`
				Digest   string           `json:"digest"`
				Warnings []string         `json:"warnings"`
			}{1, rowsAsJSON(rows), totals, digest, warnings}, func() {
				a.showWorklist(w.Items.Fields, rows)
				a.printf("%s", count(len(rows), "item"))
				for _, total := range totals {
					a.printf("; %s totals %s", total.Field, total.Amount())
				}
				a.printf(". Digest %s\n", digest)
				for _, warning := range warnings {
					a.printf("Warning: %s\n", warning)
				}
			})
		},
	}
	required(command, &dir, "workflow", "the workflow's `DIR`")
	return command
}

// logWarnings shows what reading a worklist had to assume, before anything is sent.
func (a *app) logWarnings(warnings []string) {
	for _, warning := range warnings {
		a.logf("Warning: %s\n", warning)
	}
}

// rowsAsJSON gives each value as text, and a list as an array of such objects.
func rowsAsJSON(rows []gate.Row) []map[string]any {
	objects := make([]map[string]any, len(rows))
	for i, row := range rows {
		objects[i] = make(map[string]any, len(row))
		for name, value := range row {
			objects[i][name] = value.Text
			if value.Type == gate.List {
				objects[i][name] = rowsAsJSON(value.Rows)
			}
		}
	}
	return objects
}

func (a *app) showWorklist(fields gate.Fields, rows []gate.Row) {
	lines := make([][]string, len(rows)+1)
	for _, field := range fields {
		lines[0] = append(lines[0], strings.ToUpper(field.Name))
		for i, row := range rows {
			text := row[field.Name].Text
			if field.Type == gate.List {
				text = count(len(row[field.Name].Rows), "record")
			}
			lines[i+1] = append(lines[i+1], text)
		}
	}
	a.table(lines)
}
