package table

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"
)

const maxXMLDepth = 64

// walk calls start and end for each element of a part. end gets the text of
// the v and t elements since the last c or si began, without phonetic guides.
func (w *Workbook) walk(name string, start func(xml.StartElement) error, end func(name string, text []byte) error) error {
	part, err := w.open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	// The decoder holds a whole token in memory, so each may take only so much of the part.
	allowance := &io.LimitedReader{R: part}
	decoder := xml.NewDecoder(allowance)
	var open []string
	var text []byte
	for started := false; ; {
		allowance.N = maxElementBytes
		token, err := decoder.RawToken()
		if allowance.N == 0 || len(text) > maxElementBytes {
			return LimitError{maxElementBytes >> 20, "MB in one cell or XML element"}
		}
		if errors.Is(err, io.EOF) && started && len(open) == 0 {
			return nil
		}
		switch t := token.(type) {
		case xml.StartElement:
			if open, started = append(open, t.Name.Local), true; len(open) > maxXMLDepth {
				return fmt.Errorf("it nests deeper than the limit of %d", maxXMLDepth)
			}
			if w.elements++; w.elements > maxElements {
				return LimitError{maxElements, "XML elements"}
			}
			if t.Name.Local == "c" || t.Name.Local == "si" {
				text = text[:0]
			}
			err = start(t)
		case xml.CharData:
			if n := len(open); n > 1 && (open[n-1] == "v" || open[n-1] == "t" && open[n-2] != "rPh") {
				text = append(text, t...)
			}
		case xml.EndElement:
			if len(open) == 0 || open[len(open)-1] != t.Name.Local {
				return errors.New("its XML is malformed")
			}
			open = open[:len(open)-1]
			err = end(t.Name.Local, text)
		}
		if err != nil {
			return err
		}
	}
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (w *Workbook) readStrings(part string) error {
	return w.walk(part, func(xml.StartElement) error { return nil }, func(name string, text []byte) error {
		if name == "si" {
			w.strings = append(w.strings, unescape(string(text)))
		}
		if len(w.strings) > maxWorkbookCells {
			return errTooManyCells
		}
		return nil
	})
}

var (
	escaped         = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)
	errTooManyCells = LimitError{maxWorkbookCells, "cells"}
)

// unescape restores the characters that XLSX writes as _x000D_.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escaped.ReplaceAllStringFunc(text, func(code string) string {
		r, _ := strconv.ParseUint(code[2:6], 16, 16)
		return string(rune(r))
	})
}

// A sheetReader gathers the rows of one worksheet.
type sheetReader struct {
	*Workbook
	rows   []Row
	row    Row
	column int
	cell   storedCell
}

// A storedCell is a cell as the XML has it.
type storedCell struct {
	kind, style       string
	formula, hasValue bool
}

func (w *Workbook) readSheet(part string) ([]Row, error) {
	r := sheetReader{Workbook: w}
	if err := w.walk(part, r.start, r.end); err != nil {
		return nil, damaged(err)
	}
	return r.rows, nil
}

func (r *sheetReader) start(e xml.StartElement) error {
	switch e.Name.Local {
	case "row":
		number := r.row.Number + 1
		if stated := attribute(e, "r"); stated != "" {
			if number, _ = strconv.Atoi(stated); number <= r.row.Number {
				return fmt.Errorf("row %s is out of order", Quote(stated))
			}
		}
		hidden := attribute(e, "hidden")
		r.row = Row{Number: number, Hidden: hidden == "1" || hidden == "true", Cells: make([]Cell, 0, len(r.row.Cells))}
		r.column = -1
	case "c":
		r.column++
		if stated := attribute(e, "r"); stated != "" {
			r.column, _ = position(stated)
		}
		if r.column < len(r.row.Cells) || r.column >= maxColumns {
			return fmt.Errorf("a cell of row %d is out of order", r.row.Number)
		}
		r.cell = storedCell{kind: attribute(e, "t"), style: attribute(e, "s")}
	case "f":
		r.cell.formula = true
	case "v", "is":
		r.cell.hasValue = true
	case "mergeCell":
		return r.markMerged(attribute(e, "ref"))
	}
	return nil
}

func (r *sheetReader) end(name string, text []byte) error {
	switch name {
	case "c":
		cell, err := r.value(r.cell, string(text))
		if err != nil || cell == (Cell{}) {
			return err
		}
		return r.put(&r.row, r.column, cell)
	case "row":
		if r.row.filled() == 0 {
			return nil
		}
		if r.rowCount++; r.rowCount > maxWorkbookRows {
			return LimitError{maxWorkbookRows, "rows"}
		}
		r.rows = append(r.rows, r.row)
	}
	return nil
}

func (r *sheetReader) put(row *Row, column int, cell Cell) error {
	added := max(column+1-len(row.Cells), 0)
	if r.cells += max(added, 1); r.cells > maxWorkbookCells {
		return errTooManyCells
	}
	// A shared string is stored once, but whoever reads the cells pays for every use.
	if r.textBytes += len(cell.Text); r.textBytes > MaxFileBytes {
		return LimitError{MaxFileBytes >> 20, "MB of text"}
	}
	if column < 0 || column >= maxColumns {
		return fmt.Errorf("a cell of row %d is outside the sheet", row.Number)
	}
	row.Cells = append(row.Cells, make([]Cell, added)...)
	row.Cells[column] = cell
	return nil
}

// markMerged marks the cells below the first of a merged range. They look
// filled and are stored empty, and either reading could be the wrong one.
func (r *sheetReader) markMerged(ref string) error {
	from, to, _ := strings.Cut(ref, ":")
	column, top := position(from)
	_, bottom := position(to)
	first := sort.Search(len(r.rows), func(i int) bool { return r.rows[i].Number > top })
	for i := first; i < len(r.rows) && r.rows[i].Number <= bottom; i++ {
		cell := Cell{Text: r.rows[i].Cell(max(column, 0)).Text, Problem: "the cell is merged with the one above; unmerge them, and fill in each row"}
		if err := r.put(&r.rows[i], column, cell); err != nil {
			return err
		}
	}
	return nil
}

// position reads a reference such as B7 as column 1 and row 7.
func position(ref string) (column, row int) {
	for ref != "" && 'A' <= ref[0] && ref[0] <= 'Z' && column <= maxColumns {
		column, ref = column*26+int(ref[0]-'A')+1, ref[1:]
	}
	row, _ = strconv.Atoi(ref)
	return column - 1, row
}
