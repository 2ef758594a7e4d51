package main

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/internal/durable"
	"github.com/countersign/countersign/runner/report"
)

func (a *app) reportCommand() *cobra.Command {
	var formatName, identityFile, out string
	command := &cobra.Command{
		Use:   "report DIR [--format html|csv|junit|md] [--identity FILE] [--out FILE]",
		Short: "Write a run's report as HTML, CSV, JUnit or Markdown",
		Long:  "Report needs only the run's folder, and exits 0 whatever the run's outcome.\nIt checks the journal's chain but no signature; verify does that.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := args[0]
			format, err := reportFormat(formatName, out)
			if err != nil {
				return err
			}
			identities, err := agefile.LoadIdentities(identityFile)
			if err != nil {
				return err
			}
			write := func(w io.Writer) error {
				if err := report.Write(w, format, os.DirFS(dir), identities...); err != nil {
					return fmt.Errorf("%s: %w", dir, err)
				}
				return nil
			}
			answer := struct {
				Format int    `json:"format"`
				File   string `json:"file,omitempty"`
				Report string `json:"report,omitempty"`
			}{Format: 1, File: out}
			var text strings.Builder
			switch {
			case isEvidence(out, dir):
				return usagef("%s is part of the run's signed evidence; give --out another name", out)
			case out != "":
				err = saveReport(out, len(identities) > 0, write)
			case a.json:
				err = write(&text)
				answer.Report = text.String()
			default:
				return write(a.stdout)
			}
			if err != nil {
				return err
			}
			return a.answer(answer, func() { a.printf("Wrote %s.\n", out) })
		},
	}
	command.Flags().StringVar(&formatName, "format", "", "the `FORMAT`: html, csv, junit or md (default: by the ending of --out, or else html)")
	command.Flags().StringVar(&identityFile, "identity", "", "an age identity `FILE`, to show encrypted values")
	command.Flags().StringVar(&out, "out", "", "the `FILE` to write (default: standard output)")
	return command
}

func reportFormat(name, out string) (report.Format, error) {
	byEnding := map[string]report.Format{".csv": report.CSV, ".xml": report.JUnit, ".md": report.Markdown}
	format := cmp.Or(report.Format(name), byEnding[strings.ToLower(filepath.Ext(out))], report.HTML)
	if !slices.Contains([]report.Format{report.HTML, report.CSV, report.JUnit, report.Markdown}, format) {
		return "", usagef("--format cannot be %q; choose html, csv, junit or md", name)
	}
	return format, nil
}

// isEvidence reports whether writing to path would spoil the run's folder.
func isEvidence(path, dir string) bool {
	target, err := os.Stat(path)
	signed := []string{"report.html", "journal.jsonl", "result.json", "receipt.json", "bundle.json", "authorization.json"}
	return err == nil && slices.ContainsFunc(signed, func(name string) bool {
		file, err := os.Stat(filepath.Join(dir, name))
		return err == nil && os.SameFile(file, target)
	})
}

func saveReport(path string, decrypted bool, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or leave out --out to use standard output", path)
	}
	mode := fs.FileMode(0o644)
	if decrypted {
		mode = 0o600
	}
	return durable.Write(path, mode, write)
}
