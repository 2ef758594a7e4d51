package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/runner/report"
)

func (a *app) reportCommand() *cobra.Command {
	var formatName, identityFile, item, out string
	command := &cobra.Command{
		Use:   "report DIR [--format html|csv|junit|md] [--item KEY] [--identity FILE] [--out FILE]",
		Short: "Write a run's report as HTML, CSV, JUnit or Markdown",
		Long:  "Report needs only the run's folder, and exits 0 whatever the run's outcome.\nIt checks the journal's chain but no signature; verify does that.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir := args[0]
			format, err := reportFormat(formatName, out)
			if err != nil {
				return err
			}
			identities, err := agefile.LoadIdentities(identityFile)
			if err != nil {
				return err
			}
			folder, ofItem := os.DirFS(dir), command.Flags().Changed("item")
			write := func(w io.Writer) error {
				if ofItem {
					return inFolder(dir, report.WriteItem(w, format, folder, item, identities...))
				}
				return inFolder(dir, report.Write(w, format, folder, identities...))
			}
			answer := struct {
				Format int      `json:"format"`
				File   string   `json:"file,omitempty"`
				Pages  []string `json:"pages,omitempty"`
				Report string   `json:"report,omitempty"`
			}{Format: 1, File: out}
			var text strings.Builder
			switch {
			case out != "" && format == report.HTML && !ofItem:
				answer.Pages, err = savePages(dir, out, identities)
			case out != "":
				err = saveReportOf(dir, out, len(identities) > 0, write)
			case a.json:
				err = write(&text)
				answer.Report = text.String()
			default:
				return write(a.stdout)
			}
			if err != nil {
				return err
			}
			return a.answer(answer, func() { a.printf("Wrote %s.\n", strings.Join(append([]string{out}, answer.Pages...), ", ")) })
		},
	}
	command.Flags().StringVar(&formatName, "format", "", "the `FORMAT`: html, csv, junit or md (default: by the ending of --out, or else html)")
	command.Flags().StringVar(&item, "item", "", "report on the one item with this `KEY`")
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

// savePages writes the HTML report to out, and returns the further pages that it wrote beside it.
func savePages(dir, out string, identities []age.Identity) (further []string, err error) {
	var saveErr error
	err = report.WritePages(os.DirFS(dir), filepath.Base(out), func(name string, fill func(io.Writer) error) error {
		path := out
		if name != filepath.Base(out) {
			path = filepath.Join(filepath.Dir(out), name)
			further = slices.Insert(further, 0, path)
		}
		saveErr = saveReportOf(dir, path, len(identities) > 0, fill)
		return saveErr
	}, identities...)
	return further, cmp.Or(saveErr, inFolder(dir, err))
}

func inFolder(dir string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return nil
}
