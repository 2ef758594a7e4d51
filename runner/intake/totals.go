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
	lineCount                           int64
	taxes                               []taxGroup
	// thirdParty is collected for others, on top of the total.
	thirdParty amount

	// lenient allows a cent of rounding a line, as the EXTENDED profile and ZUGFeRD 1 do.
	lenient bool
	// hidesPrepaid is set by the MINIMUM profile, which has no place for prepayments.
	hidesPrepaid bool
}

func (t *totals) addLine(a amount) { t.eachLine, t.lineCount = t.eachLine.plus(a), t.lineCount+1 }

// complete checks the totals and gives them to the item.
func (t totals) complete(item Item) (Item, error) {
	if !t.total.stated {
		return Item{}, errors.New("the invoice states no total with tax; ask the vendor for a corrected one")
	}
	if err := t.check(); err != nil {
		return Item{}, fmt.Errorf("the totals don't add up: %w; ask the vendor for a corrected invoice", err)
	}
	item.Total, item.Tax = money(t.total.Decimal), money(t.tax.or(t.eachTax()).Decimal)
	item.AmountDue = money(t.due.or(t.total.minus(t.prepaid).plus(t.rounding)).Decimal)
	return item, item.check()
}

func (t totals) eachTax() (sum amount) {
	for _, g := range t.taxes {
		sum = sum.plus(g.tax)
	}
	return sum
}

// check applies the rules BR-CO-10 to BR-CO-17 of EN 16931.
func (t totals) check() error {
	// Parts may have more places than their sum, which is then rounded.
	exact := decimal.New(5, -3)
	perLine := decimal.New(t.lineCount, -2)
	summed := exact
	if t.lenient {
		summed = decimal.Max(exact, perLine)
	}
	var net amount
	if lines := t.lines.or(t.eachLine); lines.stated {
		net = lines.minus(t.allowances.or(t.eachAllowance)).plus(t.charges.or(t.eachCharge))
	}
	var total amount
	if basis := t.net.or(net); basis.stated {
		total = basis.plus(t.tax.or(t.eachTax()))
	}
	due := t.total.minus(t.prepaid).plus(t.rounding)
	switch {
	case !total.agrees(t.total, exact) && total.plus(t.rounding).agrees(t.total, exact):
		// Older profiles round the total itself, and not the amount due.
		total, due = t.total, t.total.minus(t.prepaid)
	case t.hidesPrepaid:
		due = amount{}
	case due.plus(t.thirdParty).agrees(t.due, exact):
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
		{"net and tax come to", "the total", total, t.total, exact},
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
