// Package report turns a run's folder into a document for a reviewer, a
// spreadsheet or a CI server.
//
// A report derives from the folder alone, and the same folder always gives the
// same bytes. Writing one checks the journal's hash chain, but no signature.
package report

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"

	"filippo.io/age"
)

// A Format is a kind of report.
type Format string

// The formats.
const (
	HTML     Format = "html"  // one self-contained page, with the evidence
	CSV      Format = "csv"   // a row for each item
	JUnit    Format = "junit" // a test case for the run, and one for each item
	Markdown Format = "md"    // a summary for a ticket or a CI job
)

// Write writes the report of the run whose folder is given. Encrypted values
// are shown only if one of the identities opens them; identities that do not
// are an error. Nothing is written unless the whole journal can be read.
func Write(w io.Writer, format Format, folder fs.FS, identities ...age.Identity) error {
	write, known := map[Format]func(io.Writer, source) error{
		HTML: writeHTML, CSV: writeCSV, JUnit: writeJUnit, Markdown: writeMarkdown,
	}[format]
	if !known {
		return fmt.Errorf("%q is not a report format; choose html, csv, junit or md", format)
	}
	out := bufio.NewWriterSize(w, 32<<10)
	if err := write(out, source{folder, identities}); err != nil {
		return err
	}
	return out.Flush()
}
