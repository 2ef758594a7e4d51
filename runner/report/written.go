package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A standing is the ground on which a change counts as written.
type standing int

const (
	confirmed standing = iota
	byDecision
	doubted
	standings
)

// written adds up the changes that a run observed in the systems.
type written struct {
	inputs gate.Inputs
	// columns are by surface. If guessing is set, the journal names none, and any that an effect gives a decimal is added.
	columns  map[string][]gate.MoneyColumn
	guessing bool
	// readings holds what each cell in a file's own notation meant. An audit's records do not say.
	readings map[[2]string]map[string]string

	sums    map[sumKey]*sum
	records map[string]map[oracle.Op]int
}

type sumKey struct {
	surface, column, currency string
	closing                   bool
}

type sum struct {
	by                 [standings]decimal.Decimal
	places             int32
	records, illegible int
	masked             bool
}

// A sighted change has the item and step that it is put down to, if any.
type sighted struct {
	journal.Change
	item int
	step string
}

func newWritten(o *journal.Opening, inputs gate.Inputs) *written {
	w := &written{
		inputs: inputs, guessing: o.Money == nil, columns: map[string][]gate.MoneyColumn{},
		readings: map[[2]string]map[string]string{}, sums: map[sumKey]*sum{}, records: map[string]map[oracle.Op]int{},
	}
	if o.Money != nil {
		for _, c := range o.Money.Columns {
			w.columns[c.Surface] = append(w.columns[c.Surface], c)
		}
	}
	return w
}

// sightings returns the changes that were observed of a write, and learns from them how to read its columns.
func (w *written) sightings(write *journal.Write, observed []journal.Observed) (all []sighted) {
	for _, o := range observed {
		for _, t := range o.Afterwards() {
			known := slices.ContainsFunc(w.columns[o.Surface], func(c gate.MoneyColumn) bool { return c.Column == t.Column })
			if w.guessing && t.Kind == oracle.Decimal && !known {
				w.columns[o.Surface] = append(w.columns[o.Surface], gate.MoneyColumn{Surface: o.Surface, Column: t.Column})
			}
		}
		for _, c := range o.Changes {
			c.Surface = cmp.Or(c.Surface, o.Surface)
			w.learnNotation(c.Surface, c.After)
			all = append(all, sighted{c, write.Item, stepID(write.Step)})
		}
	}
	return all
}

func (w *written) learnNotation(surface string, r oracle.Record) {
	for _, c := range w.columns[surface] {
		cell, place := r.Cell(c.Column), [2]string{surface, c.Column}
		if cell.Local == nil || cell.Local.Plain == cell.Text {
			continue
		}
		if w.readings[place] == nil {
			w.readings[place] = map[string]string{}
		}
		w.readings[place][cell.Text] = cell.Local.Plain
	}
}

// stepID drops the loops from a step's path.
func stepID(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func (w *written) add(how standing, changes ...sighted) {
	for _, c := range changes {
		if c.Schema != nil || c.Record() == nil {
			continue
		}
		if w.records[c.Surface] == nil {
			w.records[c.Surface] = map[oracle.Op]int{}
		}
		w.records[c.Surface][c.Op()]++
		var done []string
		for _, column := range w.columns[c.Surface] {
			if !slices.Contains(done, column.Column) {
				done = append(done, column.Column)
				w.addColumn(how, c, column.Column)
			}
		}
	}
}

// addColumn takes away the old value and adds the new, each in its own currency.
func (w *written) addColumn(how standing, c sighted, column string) {
	before, after := c.Before.Cell(column), c.After.Cell(column)
	was, now := w.currency(c, c.Before, column), w.currency(c, c.After, column)
	if before.Text == after.Text && (before.Text == "" || was == now) && !w.hidesChange(c, column) {
		return
	}
	var last *sum
	for i, cell := range []oracle.Cell{before, after} {
		if cell.Text == "" {
			continue
		}
		key := sumKey{c.Surface, column, []string{was, now}[i], c.item == journal.After}
		if w.sums[key] == nil {
			w.sums[key] = &sum{}
		}
		s := w.sums[key]
		if s != last {
			s.records++
		}
		last = s
		amount, ok := w.amount(c.Surface, cell)
		switch {
		case strings.Contains(cell.Text+key.currency, journal.Masked):
			s.masked = true
		case !ok:
			s.illegible++
		case i == 0:
			s.by[how] = s.by[how].Sub(amount)
		default:
			s.by[how] = s.by[how].Add(amount)
		}
		s.places = max(s.places, -amount.Exponent())
	}
}

// hidesChange reports whether a step set out to write a column whose values are masked, and so look alike.
func (w *written) hidesChange(c sighted, column string) bool {
	return c.After.Cell(column).Text == journal.Masked && slices.ContainsFunc(w.columns[c.Surface], func(m gate.MoneyColumn) bool {
		return m.Column == column && (m.Step == c.step || m.Step == "" || c.step == "")
	})
}

func (w *written) amount(surface string, cell oracle.Cell) (decimal.Decimal, bool) {
	if readings := w.readings[[2]string{surface, cell.Column}]; readings != nil && cell.Local == nil && strings.ContainsAny(cell.Text, ".,") {
		cell.Local = &oracle.Reading{Plain: readings[cell.Text]}
	}
	plain, ok := oracle.Canonical(oracle.Decimal, cell)
	if !ok {
		return decimal.Zero, false
	}
	amount, err := decimal.NewFromString(plain)
	return amount, err == nil
}

// unknownCurrency keeps an amount apart when the column has several currencies and nothing says which is its own.
const unknownCurrency = "currency unknown"

// currency prefers what the record itself holds to what the item asked for.
func (w *written) currency(c sighted, r oracle.Record, column string) string {
	var item gate.Row
	if c.item >= 1 && c.item <= len(w.inputs.Items) {
		item = w.inputs.Items[c.item-1]
	}
	var candidates []string
	for _, m := range w.columns[c.Surface] {
		if m.Column != column {
			continue
		}
		currency := m.Of(item, w.inputs.Params)
		if m.CurrencyColumn != "" {
			currency = r.Cell(m.CurrencyColumn).Text
		}
		if currency == "" && m.From != "" {
			currency = unknownCurrency
		}
		if m.Step == c.step && c.step != "" {
			return currency
		}
		candidates = append(candidates, currency)
	}
	if len(slices.Compact(candidates)) > 1 {
		return unknownCurrency
	}
	return candidates[0]
}

// writtenTotals are what the systems were seen to hold because of a run.
type writtenTotals struct {
	Lines []writtenLine
	// Divided is set if some of it is not plainly confirmed.
	Divided bool
	// Records has a line for each surface, amounts or not.
	Records []pair
}

type writtenLine struct {
	Surface, Column, Note                 string
	Records                               int
	Confirmed, ByDecision, InDoubt, Total string
}

func (w *written) totals(places int32) (t writtenTotals) {
	order := func(k sumKey) string {
		return fmt.Sprint(k.closing, "\x00", k.surface, "\x00", k.column, "\x00", k.currency)
	}
	for _, key := range slices.SortedFunc(maps.Keys(w.sums), func(a, b sumKey) int { return strings.Compare(order(a), order(b)) }) {
		s := w.sums[key]
		spell := func(amount decimal.Decimal) string {
			if s.masked {
				return journal.Masked
			}
			return strings.TrimSpace(grouped(amount.StringFixed(max(s.places, places))) + " " + key.currency)
		}
		var notes []string
		if key.closing {
			notes = append(notes, "by the closing steps")
		}
		if s.illegible > 0 {
			notes = append(notes, "without "+count(s.illegible, "value")+" that could not be read as a number")
		}
		t.Divided = t.Divided || !s.by[byDecision].IsZero() || !s.by[doubted].IsZero()
		t.Lines = append(t.Lines, writtenLine{
			Surface: key.surface, Column: key.column, Note: strings.Join(notes, "; "), Records: s.records,
			Confirmed: spell(s.by[confirmed]), ByDecision: spell(s.by[byDecision]), InDoubt: spell(s.by[doubted]),
			Total: spell(decimal.Sum(decimal.Zero, s.by[:]...)),
		})
	}
	for _, surface := range slices.Sorted(maps.Keys(w.records)) {
		var parts []string
		for i, op := range []oracle.Op{oracle.Insert, oracle.Update, oracle.Delete} {
			if n := w.records[surface][op]; n > 0 {
				parts = append(parts, count(n, []string{"new record", "edit", "removal"}[i]))
			}
		}
		t.Records = append(t.Records, pair{surface, strings.Join(parts, ", ")})
	}
	return t
}
