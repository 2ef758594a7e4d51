package intake

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/runner/intake/internal/pdf"
)

const inexact = "cannot be read exactly, because its font does not say which characters it shows or other text overlaps it; enter the invoice yourself"

// readText reads a PDF's text through the template that matches it.
func readText(lines []pdf.Line, templates []*Template) (Item, error) {
	var page strings.Builder
	for _, line := range lines {
		for i := range line {
			line[i].Text = table.Compose(line[i].Text)
			page.WriteString(line[i].Text + " ")
		}
	}
	t, err := choose(templates, searchable(page.String()))
	switch {
	case err != nil:
		return Item{}, err
	case t == nil && strings.Count(page.String(), string(pdf.Unknown)) > page.Len()/20:
		return Item{}, errors.New("the text " + inexact)
	case t == nil:
		return Item{}, fmt.Errorf("unknown layout: the PDF has no XML invoice inside, and no template matches its text, which starts with %s; write a template for this vendor",
			table.Quote(page.String()))
	}
	item, err := t.read(lines)
	if err != nil {
		return Item{}, fmt.Errorf("with template %s: %w", t.name, err)
	}
	return item, nil
}

// A textInvoice is one document being read. Its values settle each other's notation.
type textInvoice struct {
	*Template
	numbers, dates table.Notation
	signs          []string
}

func (t *Template) read(lines []pdf.Line) (Item, error) {
	if err := t.checkTitle(lines); err != nil {
		return Item{}, err
	}
	in := textInvoice{Template: t, numbers: t.format.Numbers(), dates: t.format.Dates()}
	candidates := make([][]string, len(t.fields))
	for i, f := range t.fields {
		if f.Value == "" {
			var err error
			if candidates[i], err = t.candidates(f, lines); err != nil {
				return Item{}, fmt.Errorf("%s: %w", f.Name, err)
			}
			in.observe(f.Type, candidates[i])
		}
	}
	var lineAmounts []string
	for i := 0; t.lines != nil && i < len(lines); i++ {
		lineAmounts = append(lineAmounts, field{pattern: t.lines}.extract(lines[i].String())...)
	}
	if t.lines != nil && len(lineAmounts) == 0 {
		return Item{}, errors.New("no line of the invoice matches lines; correct the pattern")
	}
	in.observe(gate.Decimal, lineAmounts)

	item := Item{Kind: Invoice, Extra: map[string]string{}}
	standard := item.standardFields()
	var sums totals
	amounts := map[string]*amount{
		"net": &sums.net, "tax": &sums.tax, "total": &sums.total, "amount_due": &sums.due,
		"allowances": &sums.allowances, "charges": &sums.charges, "prepaid": &sums.prepaid, "rounding": &sums.rounding,
		"withheld": &sums.withheld,
	}
	for i, f := range t.fields {
		value, err := in.value(f, candidates[i])
		if err != nil {
			return Item{}, fmt.Errorf("%s: %w", f.Name, err)
		}
		if into := amounts[f.Name]; into != nil && value != "" && f.Type == gate.Decimal {
			*into = stated(decimal.RequireFromString(value))
		}
		if into := standard[f.Name]; into != nil {
			*into = value
		} else {
			item.Extra[f.Name] = value
		}
	}
	for _, text := range lineAmounts {
		value, err := in.plain(gate.Decimal, text)
		if err != nil {
			return Item{}, fmt.Errorf("lines: %w", err)
		}
		sums.addLine(stated(decimal.RequireFromString(value)))
	}
	// Pages show what is deducted with a minus sign or without.
	sums.allowances.Decimal, sums.prepaid.Decimal = sums.allowances.Abs(), sums.prepaid.Abs()
	if err := in.settle(&item); err != nil {
		return Item{}, err
	}
	return sums.complete(item)
}

// settle checks what only the whole document shows.
func (in *textInvoice) settle(item *Item) error {
	if item.Currency == "€" {
		item.Currency = "EUR"
	}
	for _, sign := range in.signs {
		if currencyCode.MatchString(item.Currency) && !table.StandsFor(sign, item.Currency) {
			return fmt.Errorf("an amount is in %s but the currency is %s; correct the template, or enter the invoice yourself", sign, item.Currency)
		}
	}
	if item.IBAN = compactIBAN(item.IBAN); item.IBAN != "" && !ibanShape.MatchString(item.IBAN) {
		return fmt.Errorf("iban: %s is not an IBAN; give the field a pattern that takes only the IBAN, "+
			"or read another kind of account under a name of your own", table.Quote(item.IBAN))
	}
	return nil
}

func (in *textInvoice) readings(kind gate.Type, text string) (r table.Readings, n *table.Notation, sign string) {
	if kind == gate.Date {
		return readDate(text, in.format.DateOrder), &in.dates, ""
	}
	r, sign = table.ReadNumber(text)
	return r, &in.numbers, sign
}

var (
	spacedComma     = regexp.MustCompile(` ?, ?`)
	spacedSeparator = regexp.MustCompile(` ?([/-]) ?| (\.)`)
)

// readDate allows for the gaps of a page, where each part of a date may be set by itself.
func readDate(text, order string) table.Readings {
	if r := table.ReadDate(text, order); r.Valid() {
		return r
	}
	return table.ReadDate(spacedSeparator.ReplaceAllString(spacedComma.ReplaceAllString(text, ", "), "$1$2"), order)
}

func (in *textInvoice) observe(kind gate.Type, texts []string) {
	for i := 0; kind != gate.Text && i < len(texts); i++ {
		r, notation, _ := in.readings(kind, texts[i])
		notation.Observe(texts[i], r)
	}
}

// value returns the one value that all of a field's candidates agree on.
func (in *textInvoice) value(f field, candidates []string) (string, error) {
	if f.Value != "" {
		value, err := gate.Field{Type: f.Type}.Parse(f.Value)
		return value.Text, err
	}
	var value string
	for _, text := range candidates {
		// A label may also head a column, where words follow it and not a number.
		if f.Type != gate.Text && !strings.ContainsAny(text, "0123456789"+string(pdf.Unknown)) {
			continue
		}
		plain, err := in.plain(f.Type, text)
		if err != nil {
			return "", err
		}
		if value != "" && plain != value {
			return "", fmt.Errorf("the document has both %s and %s; split it if it holds several invoices, or make the label more exact", table.Quote(value), table.Quote(plain))
		}
		value = plain
	}
	if value == "" && !f.Optional {
		return "", fmt.Errorf("no value was found for %s; correct the template, or make the field optional", table.Quote(cmp.Or(f.Label, f.Pattern)))
	}
	return value, nil
}

func (in *textInvoice) plain(kind gate.Type, text string) (string, error) {
	if strings.ContainsRune(text, pdf.Unknown) {
		return "", fmt.Errorf("%s %s", table.Quote(text), inexact)
	}
	if kind == gate.Text {
		return text, nil
	}
	r, notation, sign := in.readings(kind, text)
	needsOrder := func(order string) bool {
		return kind == gate.Date && in.format.DateOrder == "" && readDate(text, order).Valid()
	}
	if !r.Valid() && (needsOrder("dmy") || needsOrder("ymd")) {
		return "", fmt.Errorf("%s could have its year at either end; set the template's date_order to dmy, mdy or ymd", table.Quote(text))
	}
	if !r.Valid() {
		return "", fmt.Errorf("%s is not a %s; make the label more exact, or give the field a pattern", table.Quote(text), kind)
	}
	plain, err := notation.Resolve(text, r)
	if err != nil || kind == gate.Date {
		return plain, err
	}
	if sign != "" {
		in.signs = append(in.signs, sign)
	}
	return money(decimal.RequireFromString(plain)), nil
}
