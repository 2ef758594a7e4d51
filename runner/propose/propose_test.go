package propose_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/propose"
)

// table makes a surface of oracle db, keyed by its first column, from lines of cells parted by |.
func table(name, columns string, rows ...string) propose.Table {
	names := strings.Split(columns, "|")
	t := propose.Table{Oracle: "db", Surface: oracle.Surface{Name: name, Columns: names, Key: names[:1]}}
	if names[0] == "id" {
		t.Surface.Generated = names[:1]
	}
	for _, row := range rows {
		var r oracle.Record
		for i, text := range strings.Split(row, "|") {
			r = append(r, oracle.Cell{Column: names[i], Text: text})
		}
		t.Records = append(t.Records, r)
	}
	return t
}

func invoicing() propose.Observation {
	const vendors, invoices, lines, sessions = "id|code|name|email|updated_at", "id|vendor_id|reference|total|state|number|created", "id|invoice_id|text|tax", "key|user"
	stranger := "3|V-300|Stranger|s@example.com|"
	mail := table("", "message_id|to|subject|body", "m1|ap@acme.example|Invoice INV-7|We have booked $12.50 for ${you}.")
	mail.Oracle, mail.Surface.Generated = "mail", []string{"message_id"}
	return propose.Observation{
		Before: propose.State{
			table("vendors", vendors, "1|V-100|Acme|other@acme.example|", "2|V-200|Acme|ap@acme.example|", stranger),
			table("invoices", invoices, "8|2|INV-6|12.5|posted|41|2026-01-01"),
			table("sessions", sessions),
		},
		After: propose.State{
			table("invoice_lines", lines, "1|9|Paper|2.38"),
			table("vendors", vendors, "1|V-100|Acme|other@acme.example|", "2|V-200|Acme|ap@acme.example|2026-04-03 10:00:00", stranger),
			table("invoices", invoices, "8|2|INV-6|12.5|posted|41|2026-01-01", "9|2|INV-7|12.5|draft|42|2026-04-03T10:00:00Z"),
			table("sessions", sessions, "s3cr3t-token|clerk"),
			mail,
		},
		Values: []propose.Value{
			{Expr: "item.reference", Text: "INV-7", Key: true}, {Expr: "item.vendor", Text: "Acme"}, {Expr: "item.vendor_code", Text: "V-200"},
			{Expr: "item.amount", Kind: oracle.Decimal, Text: "12.50"}, {Expr: "item.description", Text: "Paper"},
		},
	}
}

func TestProposesIdentityEffectsAndIgnoreList(t *testing.T) {
	p := propose.Write(invoicing())
	assert.Equal(t, `# Proposed from one example. Check require and effects, then delete the next line.
proposed: true
# Note: db.invoice_lines.tax was 2.38, which is not in the item; if it is computed, replace the constant.
require:
  - surface: db.vendors
    where: {code: "${item.vendor_code}"}
    has: {name: "${item.vendor}"}
    as: vendor
effects:
  - insert: db.invoices
    where: {vendor_id: "${vendor.id}", reference: "${item.reference}"}
    has: {total: "${item.amount}", state: draft}
    any: [number, created]
    as: invoice
  - insert: db.invoice_lines
    where: {invoice_id: "${invoice.id}", text: "${item.description}"}
    has: {tax: "2.38"}
  - insert: mail
    where: {subject: "Invoice ${item.reference}"}
    has:
      to: "${vendor.email}"
      body: "We have booked ${'$'}${item.amount} for $${you}."
`, string(p.StepYAML()))
	assert.Equal(t, "oracles:\n  db:\n    ignore: [sessions, vendors.updated_at]\n", string(p.IgnoreYAML()))
}

func TestWhatIsIgnoredAlreadyIsNotProposedAgain(t *testing.T) {
	o := invoicing()
	o.Ignores = func(surface, column string) bool {
		return surface == "db.sessions" || column == "updated_at" || column == "created"
	}
	p := propose.Write(o)
	assert.Nil(t, p.IgnoreYAML())
	assert.Equal(t, []string{"number"}, p.Effects[0].Any)
}

func TestCollateralChangeIsShownAndNeverIgnored(t *testing.T) {
	const orders, banks = "ref|status", "id|iban"
	p := propose.Write(propose.Observation{
		Before: propose.State{table("orders", orders, "A-1|paid", "A-2|paid"), table("banks", banks, "1|DE01"), table("holds", "id|order_ref", "5|A-1")},
		After:  propose.State{table("orders", orders, "A-1|refunded", "A-2|paid"), table("banks", banks, "1|XX99"), table("holds", "id|order_ref")},
		Values: []propose.Value{{Expr: "item.order", Text: "A-1", Key: true}},
	})
	byOrder := []propose.Pair{{Column: "ref", Value: "${item.order}"}}
	assert.Equal(t, propose.Entry{Verb: "surface", Surface: "db.orders", Where: byOrder, Has: []propose.Pair{{Column: "status", Value: "paid"}}}, p.Require[0])
	assert.Equal(t, []propose.Entry{
		{Verb: "update", Surface: "db.orders", Where: byOrder, Has: []propose.Pair{{Column: "status", Value: "refunded"}}},
		{Verb: "update", Surface: "db.banks", Where: []propose.Pair{{Column: "id", Value: "1"}}, Has: []propose.Pair{{Column: "iban", Value: "XX99"}}},
		{Verb: "delete", Surface: "db.holds", Where: []propose.Pair{{Column: "order_ref", Value: "${item.order}"}}},
	}, p.Effects)
	assert.Empty(t, p.Ignore)
	assert.Contains(t, strings.Join(p.Notes, "\n"), "db.banks changed that has none of the item's values")
}

func TestNamesakesAreNoIdentity(t *testing.T) {
	o := invoicing()
	o.Values = o.Values[:2]
	p := propose.Write(o)
	assert.Contains(t, strings.Join(p.Notes, "\n"), "match several records of db.vendors")
	require.Len(t, p.Require, 1)
	assert.True(t, p.Require[0].Absent)
}

func TestHousekeepingAloneIsNoWrite(t *testing.T) {
	o := invoicing()
	assert.True(t, o.Wrote())
	o.After = propose.State{o.After[1], o.Before[1], o.After[3]}
	assert.False(t, o.Wrote())
	assert.Contains(t, string(propose.Write(o).StepYAML()), "effects: []")
}

func TestNarrowKeepsTheProposalAndDropsTheRest(t *testing.T) {
	o := invoicing()
	narrow := o.Narrow("other@acme")
	assert.Equal(t, propose.Write(o), propose.Write(narrow))
	file, err := json.Marshal(narrow)
	require.NoError(t, err)
	for _, private := range []string{"s3cr3t", "Stranger", "other@acme"} {
		assert.NotContains(t, string(file), private)
	}
}
