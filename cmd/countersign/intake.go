package main

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/durable"
	"github.com/countersign/countersign/runner/intake"
)

func (a *app) intakeCommand() *cobra.Command {
	var templatePaths []string
	var out string
	var failOnReject bool
	command := &cobra.Command{
		Use:   "intake PATH…",
		Short: "Turn mail and invoices into a worklist",
		Long: "Intake reads mail folders, .eml files, Factur-X and ZUGFeRD PDFs, CII and UBL, and text PDFs\n" +
			"that have a template. Every document becomes an item, or a reject with its reason.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := checkWorklistName(out); err != nil {
				return err
			}
			templates, err := intake.LoadTemplates(templatePaths...)
			if err != nil {
				return err
			}
			result, err := intake.Read(command.Context(), paths, templates)
			if err != nil {
				return err
			}
			document := struct {
				Format int `json:"format"`
				intake.Result
			}{1, result}
			if out != "" {
				data, err := json.MarshalIndent(document, "", "  ")
				if err == nil {
					err = durable.WriteFile(out, append(data, '\n'), 0o644)
				}
				if err != nil {
					return err
				}
			}
			err = a.answer(document, func() { a.showIntake(result, out) })
			if err == nil && failOnReject && len(result.Rejects) > 0 {
				return exit(exitError)
			}
			return err
		},
	}
	command.Flags().StringArrayVar(&templatePaths, "templates", nil, "a vendor's template, or a folder of them, at `PATH`; repeat for more")
	command.Flags().StringVar(&out, "out", "", "write the worklist and the rejects to the JSON `FILE`")
	command.Flags().BoolVar(&failOnReject, "fail-on-reject", false, "exit 1 if any document is rejected")
	return command
}

func checkWorklistName(out string) error {
	if out != "" && !strings.EqualFold(filepath.Ext(out), ".json") {
		return usagef("--out writes JSON, which a run takes as its worklist; give it a name that ends in .json")
	}
	return nil
}

func (a *app) showIntake(result intake.Result, out string) {
	if len(result.Items) > 0 {
		rows := [][]string{{"INVOICE", "KIND", "DATE", "VENDOR", "TOTAL", "AMOUNT DUE", "SOURCE"}}
		for _, i := range result.Items {
			rows = append(rows, []string{i.InvoiceID, i.Kind, i.IssueDate, i.Vendor, i.Total + " " + i.Currency, i.AmountDue, i.Source})
		}
		a.table(rows)
	}
	for _, reject := range result.Rejects {
		a.printf("Rejected %s: %s\n", reject.Source, reject.Reason)
	}
	a.printf("%s: %s, %s.\n", count(len(result.Items)+len(result.Rejects), "document"), count(len(result.Items), "item"), count(len(result.Rejects), "reject"))
	if out != "" {
		a.printf("Wrote the worklist %s\n", out)
	}
}
