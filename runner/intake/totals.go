package intake

import (
	"errors"
	"fmt"

	"github.com/shopspring/decimal"
)

// An amount that is not stated counts as zero in a sum, and is never compared.
type amount struct {
	decimal.Decimal
	stated bool
}

func stated(d decimal.Decimal) amount { return amount{d, true} }

func (a amount) plus(b amount) amount  { return amount{a.Add(b.Decimal), a.stated || b.stated} }
func (a amount) minus(b amount) amount { return amount{a.Sub(b.Decimal), a.stated || b.stated} }

// or returns the amount if it is stated, and otherwise the other.
func (a amount) or(other amount) amount {
	if a.stated {
		return a
	}
	return other
}

// agrees reports whether two amounts are within slack of each other, or one is not stated.
func (a amount) agrees(b amount, slack decimal.Decimal) bool {
	return !a.stated || !b.stated || a.Sub(b.Decimal).Abs().LessThanOrEqual(slack)
}

type taxGroup struct{ basis, percent, tax amount }

// totals are the sums that an invoice states, and the parts that they sum.
type totals struct {
	lines, allowances, charges, net, tax, total, prepaid, rounding, due amount

	eachLine, eachAllowance, eachCharge amount
	eachAllowanceUnsigned               amount
	lineCount, adjustmentCount          int64
	taxes                               []taxGroup
	// thirdParty is collected for others, on top of the total.
	thirdParty amount
	// withheld is tax that the buyer pays to the state, and not to the vendor.
	withheld amount

	// exhaustive is set for XML, where what is not stated is nil. A template may simply not read it.
	exhaustive bool
	// The EXTENDED profile and ZUGFeRD 1 allow a cent of rounding a line.
	extended, zugferd1 bool
	// hidesPrepaid is set by the MINIMUM profile, which has no place for prepayments.
	hidesPrepaid bool
}

func (t *totals) addLine(a amount) { t.eachLine, t.lineCount = t.eachLine.plus(a), t.lineCount+1 }

// complete checks the totals and gives them to the item.
func (t totals) complete(item Item) (Item, error) {
	if !t.total.stated {
		return Item{}, errors.New("the invoice states no total with tax; ask the vendor for a corrected one")
	}
	if err := t.check(); err != nil && (!t.zugferd1 || t.withAllowancesDeducted().check() != nil) {
		return Item{}, fmt.Errorf("the totals don't add up: %w; ask the vendor for a corrected invoice", err)
	}
	item.Total = money(t.total.Decimal)
	if tax := t.tax.or(t.eachTax()); tax.stated || t.exhaustive {
		item.Tax = money(tax.Decimal)
	}
	if t.due.stated || t.exhaustive || t.prepaid.stated {
		due := t.total.minus(t.prepaid).plus(t.rounding)
		if !t.totalIsAfterWithholding() {
			due = due.minus(t.deducted(t.withheld))
		}
		item.AmountDue = money(t.due.or(due).Decimal)
	}
	return item, item.check()
}

// deducted gives an amount that is written with either sign the sign of the total, so that subtracting it lessens the total.
func (t totals) deducted(a amount) amount {
	if t.total.IsNegative() {
		return amount{a.Abs().Neg(), a.stated}
	}
	return amount{a.Abs(), a.stated}
}

// withAllowancesDeducted is for ZUGFeRD 1, whose writers give allowances either sign.
func (t totals) withAllowancesDeducted() totals {
	t.allowances, t.eachAllowance = t.deducted(t.allowances), t.deducted(t.eachAllowanceUnsigned)
	return t
}

// computed returns the net total and the total as their parts give them.
func (t totals) computed() (net, total amount) {
	if lines := t.lines.or(t.eachLine); lines.stated {
		net = lines.minus(t.allowances.or(t.eachAllowance)).plus(t.charges.or(t.eachCharge))
	}
	if basis := t.net.or(net); basis.stated {
		total = basis.plus(t.tax.or(t.eachTax()))
	}
	return net, total
}

// exact allows for parts that have more places than their sum, which is then rounded.
var exact = decimal.New(5, -3)

// totalIsAfterWithholding reports whether withheld tax is taken from the total itself, as in Spain, and not from the amount due.
func (t totals) totalIsAfterWithholding() bool {
	_, total := t.computed()
	return total.stated && !t.withheld.IsZero() && total.minus(t.deducted(t.withheld)).agrees(t.total, exact)
}

func (t totals) eachTax() (sum amount) {
	for _, g := range t.taxes {
		sum = sum.plus(g.tax)
	}
	return sum
}

// check applies the rules BR-CO-10 to BR-CO-17 of EN 16931.
func (t totals) check() error {
	perLine := decimal.New(t.lineCount, -2)
	summed, grand := exact, exact
	if t.extended || t.zugferd1 {
		summed = decimal.Max(exact, decimal.New(t.lineCount+t.adjustmentCount, -2))
	}
	if t.extended {
		grand = summed // BR-FXEXT-CO-15
	}
	net, total := t.computed()
	due := t.total.minus(t.prepaid).plus(t.rounding)
	switch {
	case !total.agrees(t.total, exact) && total.plus(t.rounding).agrees(t.total, exact):
		// Older profiles round the total itself, and not the amount due.
		total, due = t.total, t.total.minus(t.prepaid)
	case t.totalIsAfterWithholding():
		total = t.total
	case t.hidesPrepaid:
		due = amount{}
	case due.plus(t.thirdParty).agrees(t.due, exact), due.minus(t.deducted(t.withheld)).agrees(t.due, exact):
		due = t.due
	}
	for _, c := range []struct {
		parts, sum       string
		computed, stated amount
		slack            decimal.Decimal
	}{
		{"the lines come to", "their total", t.eachLine, t.lines, summed},
		{"the allowances come to", "their total", t.eachAllowance, t.allowances, summed},
		{"the charges come to", "their total", t.eachCharge, t.charges, summed},
		{"the lines, with allowances and charges, come to", "the net total", net, t.net, summed},
		{"the tax at each rate comes to", "the tax", t.eachTax(), t.tax, exact},
		{"net and tax come to", "the total", total, t.total, grand},
		{"the total, after prepayments and rounding, comes to", "the amount due", due, t.due, exact},
	} {
		if !c.computed.agrees(c.stated, c.slack) {
			return fmt.Errorf("%s %s but %s is stated as %s", c.parts, money(c.computed.Decimal), c.sum, money(c.stated.Decimal))
		}
	}
	// Tax may be rounded a line at a time, or to whole units; the standard's validators allow one unit.
	for _, g := range t.taxes {
		computed := amount{g.basis.Mul(g.percent.Shift(-2)), g.basis.stated && g.percent.stated}
		if !computed.agrees(g.tax, decimal.Max(decimal.New(1, 0), perLine)) {
			return fmt.Errorf("%s%% of %s is %s but the tax on it is stated as %s", g.percent, money(g.basis.Decimal), computed.StringFixed(2), money(g.tax.Decimal))
		}
	}
	return nil
}
