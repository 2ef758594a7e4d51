package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// standsWrong reports whether a decision left in place something other than the write intended.
func (tw *troubledWrite) standsWrong() bool {
	return tw.leftWrong() || tw.Ruling == gate.Accept && tw.Standing()
}

// wrongAmounts compares the money in new records that decisions left in place with what was intended.
// It gives a sentence for each of the first few differences, and reports whether any is an excess.
func (r *run) wrongAmounts() (words string, excess bool) {
	const most = 3
	told := 0
	for _, seq := range slices.Sorted(maps.Keys(r.troubles.writes)) {
		tw := r.troubles.writes[seq]
		if !tw.standsWrong() {
			continue
		}
		for _, o := range tw.observed {
			for _, term := range o.Afterwards() {
				saved, intended, known := r.written.compare(o, term)
				if !known || saved.Equal(intended) {
					continue
				}
				excess = excess || saved.Abs().GreaterThan(intended.Abs())
				if told++; told <= most {
					places := max(r.fewestPlaces(), -saved.Exponent(), -intended.Exponent())
					words += fmt.Sprintf(" For %s, %s was saved in %s.%s, where %s was intended.",
						r.nameOf(tw.Item), grouped(saved.StringFixed(places)), o.Surface, term.Column, grouped(intended.StringFixed(places)))
				}
			}
		}
	}
	if told > most {
		words += fmt.Sprintf(" The signed decisions show %s.", count(told-most, "more wrong amount"))
	}
	return strings.TrimSpace(words), excess
}

// compare sums a money column over the records that an insert was seen to add.
func (w *written) compare(o journal.Observed, term oracle.Term) (saved, intended decimal.Decimal, known bool) {
	isMoney := slices.ContainsFunc(w.columns[o.Surface], func(c gate.MoneyColumn) bool { return c.Column == term.Column })
	if !isMoney || o.Op != oracle.Insert || len(o.Changes) == 0 || !isNumber(term.Text) {
		return saved, intended, false
	}
	for _, c := range o.Changes {
		amount, ok := w.amount(o.Surface, c.After.Cell(term.Column))
		if !ok || c.Op() != oracle.Insert {
			return saved, intended, false
		}
		saved = saved.Add(amount)
	}
	return saved, decimal.RequireFromString(term.Text), true
}
