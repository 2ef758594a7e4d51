package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/gate/internal/expr"
	"github.com/countersign/countersign/internal/suggest"
)

// Money says which of a workflow's values are worth adding up.
type Money struct {
	// Declared is unset if no field is marked as money. Every decimal then counts.
	Declared bool          `json:"declared,omitempty"`
	Fields   []MoneyField  `json:"fields,omitempty"`
	Columns  []MoneyColumn `json:"columns,omitempty"`
}

// A Currency is an ISO code, or says where to find one. The zero Currency is not stated.
type Currency struct {
	Code string `json:"currency,omitempty"`
	// From is a field of the item, or params.NAME.
	From string `json:"currency_from,omitempty"`
}

// Of returns the currency of an item's amount.
func (c Currency) Of(item, params Row) string {
	if name, isParam := strings.CutPrefix(c.From, "params."); isParam {
		return params[name].Text
	}
	return cmp.Or(c.Code, item[c.From].Text)
}

// A MoneyField is an amount in each item. One in a list is named list.field.
type MoneyField struct {
	Name   string `json:"name"`
	Places int32  `json:"places"`
	Currency
}

// Values returns the field's values in an item: one, or one for each record of a list.
func (f MoneyField) Values(item Row) []string { return valuesAt(item, f.Name) }

func valuesAt(row Row, path string) (values []string) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return []string{row[name].Text}
	}
	for _, inner := range row[name].Rows {
		values = append(values, valuesAt(inner, rest)...)
	}
	return values
}

// A MoneyColumn is a column in which a step's effect puts an amount.
type MoneyColumn struct {
	// Step is empty for a column that only the workflow's totals name.
	Step    string `json:"step,omitempty"`
	Surface string `json:"surface"`
	Column  string `json:"column"`
	Currency
	// CurrencyColumn is where the same effect puts the currency, if it does.
	CurrencyColumn string `json:"currency_column,omitempty"`
}

// A Total is the sum of one field in one currency.
type Total struct {
	Field string `json:"field"`
	Sum   string `json:"sum"`
	// Currency is empty if the workflow or the items do not state it.
	Currency string `json:"currency,omitempty"`
}

// Amount is the sum, followed by its currency if it has one.
func (t Total) Amount() string { return strings.TrimSpace(t.Sum + " " + t.Currency) }

// Totals is TotalsOf for items alone, so a currency that a parameter gives is not stated.
func (w *Workflow) Totals(items []Row) []Total { return w.TotalsOf(Inputs{Items: items}) }

// TotalsOf sums each money field over the items, a currency at a time. If the
// workflow marks no field as money, it sums each decimal field outside a list.
func (w *Workflow) TotalsOf(in Inputs) (totals []Total) {
	declared := w.declaresMoney()
	for _, f := range moneyFields(w.Items.Fields, "", declared) {
		if !declared && strings.Contains(f.Name, ".") {
			continue
		}
		sums := map[string]decimal.Decimal{}
		for _, item := range in.Items {
			currency := f.Of(item, in.Params)
			sums[currency] = sums[currency].Add(sumOf(f.Values(item)))
		}
		if len(sums) == 0 {
			sums[f.Code] = decimal.Zero
		}
		for _, currency := range slices.Sorted(maps.Keys(sums)) {
			totals = append(totals, Total{f.Name, sums[currency].StringFixed(f.Places), currency})
		}
	}
	return totals
}

// decimalTotals are what expressions see as run.totals: every decimal field, money or not.
func (w *Workflow) decimalTotals(items []Row) (totals []Total) {
	for _, f := range w.Items.Fields {
		if f.Type != Decimal {
			continue
		}
		values := make([]string, len(items))
		for i, item := range items {
			values[i] = item[f.Name].Text
		}
		totals = append(totals, Total{Field: f.Name, Sum: sumOf(values).StringFixed(f.places())})
	}
	return totals
}

func sumOf(values []string) (sum decimal.Decimal) {
	for _, text := range values {
		if d, err := decimal.NewFromString(text); err == nil {
			sum = sum.Add(d)
		}
	}
	return sum
}

func (w *Workflow) declaresMoney() bool { return w.Items.Fields.markMoney() || w.Params.markMoney() }

// markMoney leaves currency out: workflows had it before they could mark money, and keep their totals.
func (fields Fields) markMoney() bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Money || f.CurrencyFrom != "" || f.Fields.markMoney() })
}

func moneyFields(fields Fields, prefix string, declared bool) (money []MoneyField) {
	for _, f := range fields {
		currency := Currency{f.Currency, f.CurrencyFrom}
		if f.Type == Decimal && (!declared || f.Money || currency != Currency{}) {
			money = append(money, MoneyField{prefix + f.Name, f.places(), currency})
		}
		money = append(money, moneyFields(f.Fields, prefix+f.Name+".", declared)...)
	}
	return money
}

// Money returns the fields and the columns that a report adds up.
func (w *Workflow) Money() Money {
	m := Money{Declared: w.declaresMoney()}
	m.Fields = moneyFields(w.Items.Fields, "", m.Declared)
	sources := slices.Concat(moneyFields(w.Items.Fields, "item.", m.Declared), moneyFields(w.Params, "params.", m.Declared))
	for step := range w.AllSteps() {
		for _, e := range step.Effects {
			for _, t := range slices.Concat(e.Where, e.Has) {
				read := slices.DeleteFunc(slices.Clone(sources), func(f MoneyField) bool { return !t.Value.reads(f.Name) })
				counts := t.Value.isComputedDecimal() && (len(read) > 0 || !m.Declared)
				if w.ReportTotals != nil {
					counts = slices.Contains(w.ReportTotals, e.Surface()+"."+t.Name)
				}
				if !counts {
					continue
				}
				if len(read) == 0 {
					read = sources
				}
				column := MoneyColumn{Step: step.ID, Surface: e.Surface(), Column: t.Name, Currency: sharedCurrency(read)}
				column.CurrencyColumn = e.columnOf(column.From)
				m.Columns = append(m.Columns, column)
			}
		}
	}
	for _, name := range w.ReportTotals {
		if !slices.ContainsFunc(m.Columns, func(c MoneyColumn) bool { return c.Surface+"."+c.Column == name }) {
			surface := w.writtenSurface(name)
			m.Columns = append(m.Columns, MoneyColumn{Surface: surface, Column: name[len(surface)+1:], Currency: sharedCurrency(sources)})
		}
	}
	return m
}

func sharedCurrency(fields []MoneyField) Currency {
	if len(fields) == 0 || slices.ContainsFunc(fields, func(f MoneyField) bool { return f.Currency != fields[0].Currency }) {
		return Currency{}
	}
	return fields[0].Currency
}

// columnOf returns the column that the effect fills with just this field or parameter.
func (e *Effect) columnOf(field string) string {
	if !strings.HasPrefix(field, "params.") {
		field = "item." + field
	}
	for _, t := range slices.Concat(e.Where, e.Has) {
		if t.Value.only() != nil && strings.TrimSpace(t.Value.parts[0].Text) == field {
			return t.Name
		}
	}
	return ""
}

func (e *Expr) isComputedDecimal() bool {
	p := e.only()
	return p != nil && (p.Type.IsExactType(expr.DecimalType) || p.Type.IsExactType(types.DynType))
}

// reads reports whether the expression may use a field, given as item.total or item.lines.amount.
func (e *Expr) reads(field string) bool {
	path := strings.Split(field, ".")
	return slices.ContainsFunc(e.uses(), func(use expr.Use) bool {
		switch use.Name {
		case "item", "params":
			return use.Name == path[0] && use.Field == path[1] && (len(path) == 2 || e.mentions(path[len(path)-1]))
		case "run", "items":
			return path[0] == "item" && e.mentions(path[len(path)-1])
		}
		// Any other name may be a loop's, for a record of a list.
		return len(path) > 2 && use.Field == path[len(path)-1]
	})
}

// mentions finds a field that is reached through a list or run.totals, which uses does not follow.
func (e *Expr) mentions(field string) bool {
	for _, after := range strings.Split(e.source, "."+field)[1:] {
		if after == "" || !identifier.MatchString("_"+after[:1]) {
			return true
		}
	}
	return false
}

// writtenSurface returns the surface of an effect to which SURFACE.COLUMN belongs, or "".
func (w *Workflow) writtenSurface(column string) (surface string) {
	for step := range w.AllSteps() {
		for _, e := range step.Effects {
			if strings.HasPrefix(column, e.Surface()+".") && len(e.Surface()) > len(surface) {
				surface = e.Surface()
			}
		}
	}
	return surface
}

// money checks what the workflow says about money.
func (c *compiler) money() {
	w := c.workflow
	var codes []string
	for prefix, fields := range map[string]Fields{"": w.Items.Fields, "params.": w.Params} {
		for _, f := range fields {
			if f.Type == Text {
				codes = append(codes, prefix+f.Name)
			}
		}
	}
	slices.Sort(codes)
	c.moneyMarks(slices.Concat(w.Params, w.Items.Fields), codes)
	for _, name := range w.ReportTotals {
		if c.gaveUp() {
			return
		}
		if surface := w.writtenSurface(name); surface == "" {
			c.fail(w.At, "report_totals names %q, but no effect writes there; write SURFACE.COLUMN, as in db.refunds.amount", name)
		} else {
			c.use(surface, name[len(surface)+1:], w.At)
		}
	}
}

func (c *compiler) moneyMarks(fields Fields, codes []string) {
	for _, f := range fields {
		switch {
		case c.gaveUp():
			return
		case f.Type != Decimal && (f.Money || f.CurrencyFrom != ""):
			c.fail(f.At, "%s: only a decimal can be money", f.Name)
		case f.CurrencyFrom != "" && f.Currency != "":
			c.fail(f.At, "%s has both currency and currency_from; keep one", f.Name)
		case f.CurrencyFrom != "" && !slices.Contains(codes, f.CurrencyFrom):
			c.fail(f.At, "%s: currency_from %q is no text field or parameter; %s", f.Name, f.CurrencyFrom, suggest.Instead(f.CurrencyFrom, codes))
		}
		c.moneyMarks(f.Fields, codes)
	}
}
