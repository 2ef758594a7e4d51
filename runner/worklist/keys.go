package worklist

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/internal/table"
)

var totalLabel = regexp.MustCompile(`(?i)^((grand |sub-? ?)?total[se]?|sum|(zwischen|gesamt)?summe|gesamt|totaal|somme):?$`)

// scientific is wider than [table.Shortened]: no key is written so, however small.
var scientific = regexp.MustCompile(`^\d[.,]\d+[eE]\+\d+$`)

// checkKeyCells finds the rows that are not items at all.
func (r *reader) checkKeyCells(records []record) {
	for position, field := range r.spec.Fields {
		if !slices.Contains(r.spec.Key, field.Name) {
			continue
		}
		for i, rec := range records {
			var err error
			switch cell := rec.cells[position]; {
			case cell.Problem == "" && itemkey.Appearance(cell.Text) == "":
				err = errors.New("the key is empty; fill it in, or remove the row if it is a total or a note")
			case cell.Problem == "" && cell.Kind == table.Written && scientific.MatchString(trim(cell.Text)) && !table.Shortened(trim(cell.Text)):
				err = errShortened(trim(cell.Text))
			case i > 0 && i == len(records)-1 && totalLabel.MatchString(trim(cell.Text)):
				err = fmt.Errorf("%s looks like a totals row, not an item; remove the row", table.Quote(cell.Text))
			}
			if err != nil && !r.report(rec, header(field), err) {
				return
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
		err := fmt.Errorf("duplicate key %s, already used in %s; remove one of them, or add a field to items.key that tells them apart",
			table.Quote(key), records[earlier].place())
		if !r.report(records[i], strings.Join(r.spec.Key, " and "), err) {
			return
		}
	}
}
