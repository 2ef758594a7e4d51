// Package worklist reads the items of a run from CSV, TSV, XLSX, JSON or JSON
// Lines. The same data gives the same rows in every form, and a value that
// could be read in two ways is refused.
package worklist

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

// Read reads a worklist file. Every row has every declared field, and a key
// that no other row has. The error lists the first problems, one a line, each
// with its file, row, column and remedy.
func Read(path string, spec gate.Items) ([]gate.Row, error) {
	data, err := table.ReadFile(path, table.MaxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("read the worklist: %w", err)
	}
	return Parse(path, data, spec)
}

// Parse is [Read] for a file's contents. The name appears in messages, and its
// extension helps to tell the form.
func Parse(name string, data []byte, spec gate.Items) ([]gate.Row, error) {
	r := &reader{source: name, spec: spec, format: table.Format{
		Encoding: spec.Format.Encoding, Delimiter: spec.Format.Delimiter,
		DecimalMark: spec.Format.DecimalMark, DateOrder: spec.Format.DateOrder,
		Sheet: spec.Format.Sheet, HeaderRow: spec.Format.HeaderRow, Prefix: "items.format.",
		MaxRows: maxItems, MaxCells: maxCells,
	}}
	records, err := r.records(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.source, err)
	}
	r.checkKeyCells(records)
	rows := r.convert(spec.Fields, records)
	if len(r.problems) == 0 {
		r.checkUnique(rows, records)
	}
	if len(r.problems) > 0 {
		return nil, errors.Join(r.problems...)
	}
	return rows, nil
}

type reader struct {
	source   string
	spec     gate.Items
	format   table.Format
	problems []error
	size     size
}

// A record is an item or an entry of a list, before its values are read.
type record struct {
	number int
	// unit is "row" or "item"; for an entry, it is everything before the number.
	unit string
	// cells follow the order of the declared fields.
	cells []table.Cell
	// lists holds the entries of list fields, by the field's position.
	lists map[int][]record
}

func (r record) place() string { return fmt.Sprintf("%s %d", r.unit, r.number) }

func (r *reader) records(data []byte) ([]record, error) {
	switch extension := strings.ToLower(filepath.Ext(r.source)); {
	case table.IsWorkbook(data):
		return r.fromWorkbook(data)
	case extension == ".json" || extension == ".jsonl" || extension == ".ndjson":
		return r.fromJSON(data)
	case extension != ".csv" && extension != ".tsv" && startsLikeJSON(data):
		return r.fromJSON(data)
	}
	delimited, err := table.ReadDelimited(data, r.format, headers(r.spec.Fields, true))
	if err != nil {
		return nil, err
	}
	return r.fromTable(&delimited.Table)
}

func startsLikeJSON(data []byte) bool {
	data = bytes.TrimLeft(data, "\ufeff \t\r\n[")
	return bytes.HasPrefix(data, []byte("{"))
}

const maxProblems = 10

// report notes a problem, and says whether to look for more.
func (r *reader) report(at record, column string, err error) bool {
	switch n := len(r.problems); {
	case n < maxProblems:
		r.problems = append(r.problems, fmt.Errorf("%s: %s, column %s: %w", r.source, at.place(), column, err))
	case n == maxProblems:
		r.problems = append(r.problems, fmt.Errorf("%s: there are more problems; correct these first", r.source))
	}
	return len(r.problems) <= maxProblems
}
