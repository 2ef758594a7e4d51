// Package report turns a run's folder into a document for a reviewer, a
// spreadsheet or a CI server.
//
// A report derives from the folder alone, and the same folder always gives the
// same bytes. Writing one checks the journal's hash chain, but no signature.
package report

import (
	"bufio"
	"errors"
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
//
// HTML is one page however large the run is. [WritePages] divides it.
func Write(w io.Writer, format Format, folder fs.FS, identities ...age.Identity) error {
	return source{folder: folder, identities: identities}.write(w, format)
}

// WriteItem is like [Write] for the one item that has the key. Its Markdown includes the evidence.
func WriteItem(w io.Writer, format Format, folder fs.FS, key string, identities ...age.Identity) error {
	if key == "" {
		return errors.New("no item has an empty key; give the key as the run's report shows it")
	}
	return source{folder, identities, key}.write(w, format)
}

// WritePages writes the HTML report as files of 10,000 items each, which link to each
// other and so belong in one folder. If the first has the name report.html, the next is
// report-2.html. Create makes each file, and calls fill to write it.
func WritePages(folder fs.FS, name string, create func(name string, fill func(io.Writer) error) error, identities ...age.Identity) error {
	b, err := source{folder: folder, identities: identities}.bind(name, pageSize)
	if err != nil {
		return err
	}
	// The first page comes last, so that its links never lead nowhere.
	for number := b.pages(); number >= 1; number-- {
		fill := func(w io.Writer) error { return buffered(w, func(w io.Writer) error { return b.writePage(w, number) }) }
		if err := create(b.fileOf(number), fill); err != nil {
			return err
		}
	}
	return nil
}

func (s source) write(w io.Writer, format Format) error {
	write, known := map[Format]func(io.Writer, source) error{
		HTML: writeHTML, CSV: writeCSV, JUnit: writeJUnit, Markdown: writeMarkdown,
	}[format]
	if !known {
		return fmt.Errorf("%q is not a report format; choose html, csv, junit or md", format)
	}
	return buffered(w, func(w io.Writer) error { return write(w, s) })
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	out := bufio.NewWriterSize(w, 32<<10)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}
