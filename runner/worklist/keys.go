package worklist

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/internal/table"
)

// scientific is wider than [table.Shortened]: no key is written so, however small.
var scientific = regexp.MustCompile(`^\d[.,]\d+[eE]\+\d+$`)

// checkKeyCells finds the rows that are not items at all.
func (r *reader) checkKeyCells(records []record) {
	for position, field := range r.spec.Fields {
		if field.Occurrence || !slices.Contains(r.spec.Key, field.Name) {
			continue
		}
		for _, rec := range records {
			var err error
			switch cell := rec.cells[position]; {
			case cell.Problem == "" && itemkey.Appearance(cell.Text) == "":
				err = errors.New("the key is empty; fill it in, or if the row is a total or a note, " + howToSkip)
			case cell.Problem == "" && cell.Kind == table.Written && scientific.MatchString(trim(cell.Text)) && !table.Shortened(trim(cell.Text)):
				err = errShortened(trim(cell.Text))
			}
			if err != nil && !r.report(rec, header(field), err) {
				return
			}
		}
	}
}

// countOccurrences numbers the rows that agree in the rest of the key, from 1. Other rows do
// not change a number, so two exports that overlap give a payment the same key.
// A number that the file states is kept, so that part of what `countersign items` printed can be run.
func (r *reader) countOccurrences(records []record, rows []gate.Row) {
	for position, field := range r.spec.Fields {
		if !field.Occurrence {
			continue
		}
		seen := make(map[string]int, len(rows))
		rest := gate.Items{Key: slices.DeleteFunc(slices.Clone(r.spec.Key), func(name string) bool { return name == field.Name })}
		for i, row := range rows {
			key := itemkey.Appearance(rest.KeyOf(row))
			seen[key]++
			if cell := &records[i].cells[position]; isBlank(*cell) {
				*cell = table.Cell{Text: strconv.Itoa(seen[key]), Kind: table.Number}
				row[field.Name] = gate.Value{Type: gate.Integer, Text: cell.Text}
			}
		}
	}
}

func (r *reader) checkUnique(rows []gate.Row, records []record) {
	first := make(map[string]int, len(rows))
	for i, row := range rows {
		key := itemkey.Appearance(r.spec.KeyOf(row))
		earlier, duplicate := first[key]
		if !duplicate {
			first[key] = i
			continue
		}
		err := fmt.Errorf("duplicate key %s, already used in %s; remove one of them, or add a field to items.key that tells them apart; "+
			"for like payments with no id, that is an integer with occurrence: true",
			table.Quote(key), records[earlier].place())
		if !r.report(records[i], strings.Join(r.spec.Key, " and "), err) {
			return
		}
	}
}
