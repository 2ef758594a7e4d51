package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// A Workbook is an open XLSX file. It is read here and not through excelize,
// whose streaming reader does not tell the number 1.234 from the text "1.234",
// nor a date from its serial number.
type Workbook struct {
	parts    map[string]*zip.File
	sheets   []sheetPart
	strings  []string
	styles   []style
	date1904 bool
	// uncalculated says that the program which wrote the file left its formulas to the next.
	uncalculated bool
	// What has been read so far, of all sheets.
	cells, area, rowCount, elements, textBytes int
}

type sheetPart struct {
	name, part string
	hidden     bool
}

// IsWorkbook reports whether data starts as a spreadsheet program's own file does.
func IsWorkbook(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte(compoundFile))
}

const compoundFile = "\xd0\xcf\x11\xe0"

// OpenWorkbook reads the parts that all sheets share.
func OpenWorkbook(data []byte) (*Workbook, error) {
	if bytes.HasPrefix(data, []byte(compoundFile)) {
		return nil, errors.New("the file is an old .xls workbook, or has a password; save it as .xlsx without one")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, damaged(err)
	}
	w := &Workbook{parts: map[string]*zip.File{}}
	// archive/zip fails a part that outgrows its stated size, so the sum is a true bound.
	var expanded uint64
	for _, part := range archive.File {
		if expanded += min(part.UncompressedSize64, maxExpandedBytes+1); expanded > maxExpandedBytes {
			return nil, fmt.Errorf("the workbook expands to more than the limit of %d MB; split it, or save it as CSV", maxExpandedBytes>>20)
		}
		w.parts[partName(part.Name)] = part
	}
	if err := w.readIndex(); err != nil {
		return nil, damaged(err)
	}
	return w, nil
}

func damaged(err error) error {
	if _, tooLarge := errors.AsType[LimitError](err); tooLarge {
		return err
	}
	return fmt.Errorf("the file is not a whole XLSX workbook (%w); save it again as .xlsx", err)
}

func partName(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// related returns a part's relationships, with whole names as targets and the
// last word of each type.
func (w *Workbook) related(part string) ([]relationship, error) {
	var list struct {
		All []relationship `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	if err := w.unmarshal(folder+"_rels/"+name+".rels", &list); err != nil {
		return nil, err
	}
	for i, r := range list.All {
		if !strings.HasPrefix(r.Target, "/") {
			r.Target = path.Join(folder, r.Target)
		}
		list.All[i] = relationship{r.ID, path.Base(r.Type), partName(r.Target)}
	}
	return list.All, nil
}

func (w *Workbook) readIndex() error {
	roots, err := w.related("")
	if err != nil {
		return err
	}
	main := "xl/workbook.xml"
	for _, r := range roots {
		if r.Type == "officeDocument" {
			main = r.Target
		}
	}
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.unmarshal(main, &book); err != nil {
		return err
	}
	w.date1904, w.uncalculated = book.Properties.Date1904, book.Calculation.OnLoad
	related, err := w.related(main)
	if err != nil {
		return err
	}
	byID, read := map[string]relationship{}, map[string]bool{}
	for _, r := range related {
		byID[r.ID] = r
		switch {
		case read[r.Type]:
		case r.Type == "sharedStrings":
			err = w.readStrings(r.Target)
		case r.Type == "styles":
			err = w.readStyles(r.Target)
		}
		if read[r.Type] = true; err != nil {
			return err
		}
	}
	for _, s := range book.Sheets {
		r, ok := byID[s.ID]
		if !ok || read[r.Target] {
			return fmt.Errorf("sheet %s has no content of its own", Quote(s.Name))
		}
		if read[r.Target] = true; r.Type == "worksheet" {
			w.sheets = append(w.sheets, sheetPart{s.Name, r.Target, s.State != "" && s.State != "visible"})
		}
	}
	if len(w.sheets) == 0 {
		return errors.New("it has no worksheet")
	}
	return nil
}

func (w *Workbook) open(name string) (io.ReadCloser, error) {
	part, ok := w.parts[name]
	if !ok {
		return nil, fmt.Errorf("%s is missing", Quote(name))
	}
	return part.Open()
}

func (w *Workbook) unmarshal(name string, into any) error {
	part, err := w.open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	const maxIndexBytes = 32 << 20
	return xml.NewDecoder(io.LimitReader(part, maxIndexBytes)).Decode(into)
}

// Sheets returns the names of the worksheets, hidden ones included.
func (w *Workbook) Sheets() []string {
	names := make([]string, len(w.sheets))
	for i, s := range w.sheets {
		names[i] = s.name
	}
	return names
}

// Named returns the index of the sheet that the format names.
func (w *Workbook) Named(f Format) (int, error) {
	for i, s := range w.sheets {
		if strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(f.Sheet)) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("there is no sheet %s; set %ssheet to one of %q", Quote(f.Sheet), f.Prefix, w.Sheets())
}

// Table reads one sheet. An empty sheet gives a table without a header.
func (w *Workbook) Table(sheet int, f Format, wanted []string) (*Table, error) {
	t := &Table{Sheet: w.sheets[sheet].name}
	rows, err := w.readSheet(w.sheets[sheet].part)
	if err != nil {
		return nil, fmt.Errorf("sheet %s: %w", Quote(t.Sheet), err)
	}
	header := findHeader(rows, wanted, f.HeaderRow)
	t.ByPosition = f.byPosition(header, wanted)
	switch at := header.row; {
	case t.ByPosition:
		t.Rows = slices.DeleteFunc(rows, func(row Row) bool { return row.Number <= f.HeaderRow })
	case at >= 0:
		t.Above, t.Header, t.Rows = rows[:at], rows[at], rows[at+1:]
	default:
		t.Above = rows
	}
	// A row that stops short is read as if it were as wide as the header.
	for _, row := range t.Rows {
		if w.area += max(len(t.Header.Cells), len(row.Cells)); w.area > maxCells {
			return nil, fmt.Errorf("sheet %s: %w", Quote(t.Sheet), LimitError{maxCells, "cells under its headers, empty ones included"})
		}
	}
	return t, nil
}

// Choose reads the sheet that the format names, or else the one visible sheet
// that has the required columns. Failing that, it reads the sheet nearest to it.
func (w *Workbook) Choose(f Format, wanted, required []string) (*Table, error) {
	named := -1
	if f.Sheet != "" {
		var err error
		if named, err = w.Named(f); err != nil {
			return nil, err
		}
	}
	var best *Table
	most := -1
	for i, s := range w.sheets {
		if i != named && (named >= 0 || s.hidden) {
			continue
		}
		t, err := w.Table(i, f, wanted)
		if err != nil {
			return nil, err
		}
		n := countNames(t.Header, required)
		if t.ByPosition && len(t.Rows) > 0 {
			n = len(required)
		}
		if n == len(required) && n == most {
			return nil, fmt.Errorf("the sheets %s and %s both have the columns; set %ssheet to one of them", Quote(best.Sheet), Quote(t.Sheet), f.Prefix)
		}
		if n > most && len(t.Header.Cells)+len(t.Rows) > 0 {
			best, most = t, n
		}
	}
	if best == nil {
		return nil, f.noHeader()
	}
	return best, nil
}
