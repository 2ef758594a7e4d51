package gate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

const moneyWorkflow = `countersign: 1
name: pay
params: {home: text}
items:
  key: id
  fields:
    id: text
    ccy: text
    net: {type: decimal, currency_from: ccy}
    vat_rate: decimal
    lines: {type: list, fields: {fee: {type: decimal, currency: CHF}, weight: decimal}}
steps:
  - id: pay
    require: {surface: db.orders, where: {id: "${item.id}"}, as: order}
    api: {target: t, path: /, json: {all: "${run.totals.vat_rate}"}}
    effects:
      - insert: db.payments
        where: {id: "${item.id}"}
        has:
          gross: "${item.net * (1 + item.vat_rate)}"
          rate: "${item.vat_rate}"
          currency: "${item.ccy}"
          fees: "${sum(item.lines.map(l, l.fee))}"
          weight: "${sum(item.lines.map(l, l.weight))}"
          deposit: "${decimal(order.deposit)}"
          note: "Paid ${item.net}"
          version: 1.0
      - insert: db.fees
        for_each: "${item.lines}"
        each: line
        where: {id: "${item.id}", fee: "${line.fee}"}
`

func moneyOf(edits ...string) (*gate.Workflow, error) {
	return gate.ParseWorkflow([]byte(strings.NewReplacer(edits...).Replace(moneyWorkflow)), nil)
}

func TestTotalsKeepCurrenciesApartAndLeaveOutRates(t *testing.T) {
	in := gate.Inputs{Params: gate.Row{"home": {Text: "SEK"}}}
	for _, item := range [][2]string{{"USD", "1.10"}, {"EUR", "20.00"}, {"USD", "300.00"}} {
		line := gate.Row{"fee": {Text: "0.50"}, "weight": {Text: "9.00"}}
		in.Items = append(in.Items, gate.Row{
			"ccy": {Text: item[0]}, "net": {Text: item[1]}, "vat_rate": {Text: "0.19"}, "lines": {Rows: []gate.Row{line, line}},
		})
	}
	for source, want := range map[string]string{
		"currency_from: ccy":         "net 20.00 EUR; net 301.10 USD; lines.fee 3.00 CHF",
		"currency_from: params.home": "net 321.10 SEK; lines.fee 3.00 CHF",
		"money: true":                "net 321.10; lines.fee 3.00 CHF",
		"currency: EUR":              "net 321.10 EUR; vat_rate 0.57", // as before money could be marked
	} {
		w, err := moneyOf("currency_from: ccy", source)
		require.NoError(t, err)
		var got []string
		for _, total := range w.TotalsOf(in) {
			got = append(got, total.Field+" "+total.Amount())
		}
		assert.Equal(t, want, strings.Join(got, "; "))
	}
}

func TestMoneyColumnsFollowTheMoneyFields(t *testing.T) {
	w, err := moneyOf()
	require.NoError(t, err)
	francs := gate.Currency{Code: "CHF"}
	assert.ElementsMatch(t, []gate.MoneyColumn{
		{Step: "pay", Surface: "db.payments", Column: "gross", Currency: gate.Currency{From: "ccy"}, CurrencyColumn: "currency"},
		{Step: "pay", Surface: "db.payments", Column: "fees", Currency: francs},
		{Step: "pay", Surface: "db.fees", Column: "fee", Currency: francs},
	}, w.Money().Columns)

	w, err = moneyOf("name: pay", "name: pay\nreport_totals: [db.payments.deposit, db.fees.tax]")
	require.NoError(t, err)
	assert.Equal(t, []gate.MoneyColumn{{Step: "pay", Surface: "db.payments", Column: "deposit"}, {Surface: "db.fees", Column: "tax"}}, w.Money().Columns)
}

func TestBadMarksOfMoneyAreRefused(t *testing.T) {
	for want, edit := range map[string][]string{
		"only a decimal can be money":        {"ccy: text", "ccy: {type: text, money: true}"},
		"both currency and currency_from":    {"currency_from: ccy", "currency_from: ccy, currency: EUR"},
		`"vat_rate" is no text field`:        {"currency_from: ccy", "currency_from: vat_rate"},
		`"db.pay.gross", but no effect writ`: {"name: pay", "name: pay\nreport_totals: [db.pay.gross]"},
	} {
		_, err := moneyOf(edit...)
		assert.ErrorContains(t, err, want)
	}
}
