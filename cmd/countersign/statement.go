package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/durable"
	"github.com/countersign/countersign/internal/statement"
)

func (a *app) statementCommand() *cobra.Command {
	var options statement.Options
	var out string
	var failOnReject bool
	command := &cobra.Command{
		Use:   "statement FILE…",
		Short: "Turn bank statements into a worklist",
		Long: "Statement reads camt.052, camt.053, camt.054 and MT940. Every booked transaction becomes an item,\n" +
			"whose amount is negative for a debit. A statement that cannot be trusted is a reject with its reason.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := checkWorklistName(out); err != nil {
				return err
			}
			result, err := statement.Read(command.Context(), paths, options)
			if err == nil && out != "" {
				err = durable.Write(out, 0o644, func(w io.Writer) error { return writeTransactions(w, result) })
			}
			if err != nil {
				return err
			}
			if a.json {
				a.emitted = true
				err = writeTransactions(a.stdout, result)
			} else {
				a.showTransactions(result, out)
			}
			if err == nil && failOnReject && len(result.Rejects) > 0 {
				return exit(exitError)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.AllowUnbalanced, "allow-unbalanced", false, "read a statement whose balances do not add up, with a warning")
	flags.StringVar(&options.Encoding, "encoding", "", "the `NAME` of the MT940 files' encoding, such as windows-1250")
	flags.StringVar(&out, "out", "", "write the worklist and the rejects to the JSON `FILE`")
	flags.BoolVar(&failOnReject, "fail-on-reject", false, "exit 1 if any statement is rejected")
	return command
}

// writeTransactions writes the JSON document an item at a time. Encoding it whole would treble the memory needed.
func writeTransactions(to io.Writer, result statement.Result) error {
	w := bufio.NewWriterSize(to, 64<<10)
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	var err error
	write := func(before string, value any, indent string) {
		buffer.Reset()
		buffer.WriteString(before)
		encoder.SetIndent(indent, "  ")
		err = errors.Join(err, encoder.Encode(value))
		_, _ = w.Write(bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))) // Flush reports the error
	}
	_, _ = w.WriteString("{\n  \"format\": 1,\n  \"items\": [")
	separator, end := "\n    ", "]"
	for _, item := range result.Items {
		write(separator, item, "    ")
		separator, end = ",\n    ", "\n  ]"
	}
	write(end+",\n  \"rejects\": ", result.Rejects, "  ")
	write(",\n  \"warnings\": ", result.Warnings, "  ")
	_, _ = w.WriteString("\n}\n")
	return errors.Join(err, w.Flush())
}

func (a *app) showTransactions(result statement.Result, out string) {
	const most = 1000
	if len(result.Items) > 0 {
		rows := [][]string{{"ID", "BOOKED", "AMOUNT", "COUNTERPARTY", "END-TO-END ID", "REMITTANCE"}}
		for _, i := range result.Items[:min(len(result.Items), most)] {
			rows = append(rows, []string{i.ID, i.BookingDate, i.Amount + " " + i.Currency, i.Counterparty, i.EndToEndID, i.Remittance})
		}
		a.table(rows)
	}
	if len(result.Items) > most {
		a.printf("  and %d more, which --out and --json give\n", len(result.Items)-most)
	}
	for _, warning := range result.Warnings {
		a.logf("Warning: %s\n", warning)
	}
	for _, reject := range result.Rejects {
		a.printf("Rejected %s: %s\n", reject.Source, reject.Reason)
	}
	a.printf("%s, %s.\n", count(len(result.Items), "item"), count(len(result.Rejects), "reject"))
	if out != "" {
		a.printf("Wrote the worklist %s\n", out)
	}
}
