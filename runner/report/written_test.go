package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

// branching is a run in which the second of three items is held, not refunded.
func branching(t testing.TB) *builder {
	b := refunds(t, "1.00", "20.00", "3.00").open()
	for item := 1; item <= 3; item++ {
		b.mark(journal.Started, item).plainWrite(item, "enter")
		if item == 2 {
			b.plainWrite(item, "lines[1]/hold").plainWrite(item, "lines[2]/hold")
		} else {
			b.refund(item, write{})
		}
		b.mark(journal.Finished, item)
	}
	return b.close()
}

// international has long keys, large amounts in three currencies and a rate, and some of everything goes wrong in it.
func international(t testing.TB) *builder {
	b := refunds(t, "12345678.90", "2000000.00", "300000.50", "4.00")
	from := gate.Currency{From: "currency"}
	b.opening.Fields = append(b.opening.Fields, "currency", "vat_rate")
	b.opening.Money = &gate.Money{
		Declared: true, Fields: []gate.MoneyField{{Name: "amount", Places: 2, Currency: from}},
		Columns: []gate.MoneyColumn{{Step: "refund", Surface: "db.refunds", Column: "amount", Currency: from}},
	}
	for i, row := range b.inputs.Items {
		b.opening.Keys[i] = fmt.Sprintf("INV-2026-04-00012%d", i)
		row["order_id"] = gate.Value{Type: gate.Text, Text: b.opening.Keys[i]}
		row["currency"] = gate.Value{Type: gate.Text, Text: []string{"EUR", "USD", "CHF", "USD"}[i]}
		row["vat_rate"] = gate.Value{Type: gate.Decimal, Text: "0.19"}
	}
	seq := b.open().finish(1, 1).mark(journal.Started, 2).refund(2, write{verdict: journal.Conflicting, paid: "2000000.10"})
	b.close().decide(gate.Accept, fmt.Sprintf("D%d", seq), "ten cents").join(journal.Resume).mark(journal.Finished, 2)
	b.mark(journal.Started, 3).refund(3, write{verdict: journal.Conflicting, paid: "3000005.00"})
	strayChange(b)
	return b.close()
}

func TestWrittenTotalsAreNotTheWorklists(t *testing.T) {
	b := branching(t)
	text := b.report(report.Markdown)
	assert.Contains(t, text, "| Verified | 3 | 24.00 |")
	assert.Contains(t, text, "| db.refunds | amount | 2 | 4.00 |")
	assert.Contains(t, text, "- db.orders: 2 edits")
	assert.Contains(t, text, "| enter, **hold** | 1 | 20.00 |")
	assert.Equal(t, "enter, hold", csvRows(t, b.report(report.CSV))[1]["steps"])
}

func TestCurrenciesAreKeptApartAndRatesLeftOut(t *testing.T) {
	text := international(t).report(report.Markdown)
	for _, line := range []string{
		"| Outcome | Items | amount (CHF) | amount (EUR) | amount (USD) |\n",
		"| **Items in** | 4 | 300,000.50 | 12,345,678.90 | 2,000,004.00 |\n",
		"| 1 | 0.00 CHF | 0.00 CHF | 3,000,005.00 CHF | 3,000,005.00 CHF |",
		"| 1 | 12,345,678.90 EUR | 0.00 EUR | 0.00 EUR | 12,345,678.90 EUR |",
		"| 1 | 0.00 USD | 2,000,000.10 USD | 0.00 USD | 2,000,000.10 USD |",
	} {
		assert.Contains(t, text, line)
	}
	assert.NotContains(t, text, "vat")
}

func TestWrittenTotalsFollowTheRecords(t *testing.T) {
	refund := func(id, amount string) oracle.Record { return recordOf("id", id, "order_id", "A-1", "amount", amount) }
	change := func(before, after oracle.Record) journal.Change {
		return journal.Change{Surface: "db.refunds", Key: []string{"id"}, Before: before, After: after}
	}
	find := func(b *builder, c journal.Change) string {
		found := journal.Entry{Kind: journal.Audited, Audit: &journal.Audit{Unexplained: 1}}
		return fmt.Sprintf("D%d.1", b.add(found, &journal.Values{Unexplained: []journal.Change{c}}))
	}
	audit := func(b *builder, accepted ...journal.Change) {
		b.add(journal.Entry{Kind: journal.Closed, Audit: b.audit()}, &journal.Values{Accepted: accepted})
	}
	twin := change(nil, refund("902", "10.00"))
	wrong := func(b *builder) int {
		return b.mark(journal.Started, 2).refund(2, write{verdict: journal.Conflicting, paid: "55.00"})
	}
	left := change(nil, recordOf("id", "901", "order_id", "A-2", "amount", "55.00"))
	for name, c := range map[string]struct {
		then func(*builder)
		want string
	}{
		"a twin in doubt":          {func(b *builder) { find(b, twin) }, "2 | 10.00 | 0.00 | 10.00 | 20.00"},
		"accepted":                 {func(b *builder) { b.decide(gate.Accept, find(b, twin), "x") }, "2 | 10.00 | 10.00 | 0.00 | 20.00"},
		"accepted and audited":     {func(b *builder) { audit(b.decide(gate.Accept, find(b, twin), "x"), twin) }, "2 | 10.00 | 10.00 | 0.00 | 20.00"},
		"accepted, but taken out":  {func(b *builder) { audit(b.decide(gate.Accept, find(b, twin), "x")) }, "1 | 10.00"},
		"abandoned and left":       {func(b *builder) { wrong(b); audit(b.decide(gate.Abandon, "A-2", "x"), left) }, "2 | 10.00 | 55.00 | 0.00 | 65.00"},
		"abandoned, but taken out": {func(b *builder) { wrong(b); audit(b.decide(gate.Abandon, "A-2", "x")) }, "1 | 10.00"},
		"corrected by hand":        {func(b *builder) { b.settle(2, wrong(b), write{}) }, "2 | 15.00"},
		"removed":                  {func(b *builder) { find(b, change(refund("901", "10.00"), nil)) }, "2 | 10.00 | 0.00 | -10.00 | 0.00"},
		"edited twice": {func(b *builder) {
			find(b, change(refund("901", "10.00"), refund("901", "11.00")))
			find(b, change(refund("901", "10.00"), refund("901", "12.5")))
		}, "2 | 10.00 | 0.00 | 2.50 | 12.50"},
		"masked": {func(b *builder) { b.mark(journal.Started, 2).refund(2, write{paid: journal.Masked}) }, `2 | \[masked\]`},
	} {
		b := refunds(t, "10.00", "5.00").open().finish(1, 1)
		c.then(b)
		assert.Contains(t, b.report(report.Markdown), "| db.refunds | amount | "+c.want+" |\n", name)
	}
	b := refunds(t, "10.00").open().finish(1, 1)
	find(b, change(nil, refund("902", "ten")))
	assert.Contains(t, b.report(report.Markdown), "amount, without 1 value that could not be read as a number | 2 | 10.00 |")
}

func TestAStrayChangeNamesEveryWriteSinceTheLastCleanAudit(t *testing.T) {
	b := refunds(t, "1.00", "2.00", "3.00", "4.00", "5.00").open().finish(1, 1)
	for item := 2; item <= 4; item++ {
		b.mark(journal.Started, item).refund(item, write{unaudited: true})
		b.mark(journal.Finished, item)
	}
	strayChange(b)
	text := b.close().report(report.Markdown)
	assert.Contains(t, text, "(2026-04-03 09:00:05 UTC) the run had sent 3 writes. Any of them may have caused this")
	assert.Contains(t, text, "did:\n    - A-2: refund\n    - A-3: refund\n    - A-4: refund\n  - Find out")
	assert.Regexp(t, `(?s)class="suspects".+#item2.+#item3.+#item4.+Ways out`, b.report(report.HTML))
	for i, row := range csvRows(t, b.report(report.CSV)) {
		assert.Equal(t, i >= 1 && i <= 3, strings.Contains(row["notes"], "unexplained change D22.1"), row["key"])
	}
	steps, err := report.NextSteps(b.folder)
	require.NoError(t, err)
	assert.Contains(t, steps[1], "A-2 (refund); A-3 (refund); A-4 (refund)")
}

func TestEachDoubtIsOfferedWhatFitsIt(t *testing.T) {
	for name, fits := range map[string][]string{
		"conflicting": {"by hand", "--accept", "--abandon"}, "unknown": {"--resend", "--abandon"},
		"killed": {"--resend", "--abandon"}, "unexplained": {"by hand", "--accept"},
	} {
		b := endingNamed(name).run(t)
		steps, err := report.NextSteps(b.folder)
		require.NoError(t, err)
		_, ways, _ := strings.Cut(b.report(report.HTML), "Ways out")
		ways, _, _ = strings.Cut(ways, "</ul>")
		for _, text := range []string{strings.Join(steps, "\n"), ways} {
			for _, way := range []string{"by hand", "--accept", "--abandon", "--resend"} {
				assert.Equal(t, strings.Contains(strings.Join(fits, " "), way), strings.Contains(text, way), "%s: %s", name, way)
			}
		}
	}
}

func TestEveryCaveatOfTheResultIsInEveryFormat(t *testing.T) {
	seen := 0
	for _, e := range endings() {
		b := e.run(t)
		rows, suites, page := csvRows(t, b.report(report.CSV)), junit(t, b.report(report.JUnit)), b.text(report.HTML)
		result := b.state.Result()
		assert.Contains(t, rows[0]["run_notes"], strings.TrimSuffix(result.Reason, "."), e.name)
		for i, item := range result.Items {
			if !item.Decided || item.Reason == "" {
				continue
			}
			seen++
			assert.Contains(t, rows[i]["reason"], item.Reason, e.name)
			assert.Contains(t, suites.Cases[i+1].Inner, item.Reason, e.name)
			assert.Contains(t, page, strings.ReplaceAll(item.Reason, "its effects", "what was intended"), e.name)
		}
	}
	assert.GreaterOrEqual(t, seen, 3)
	for name, words := range map[string]string{"amended": "a noisy table", "excused": "1 change excused by a rule alone"} {
		for _, format := range formats() {
			assert.Contains(t, endingNamed(name).run(t).report(format), words, format)
		}
	}
	corrected := endingNamed("corrected").run(t)
	assert.Contains(t, csvRows(t, corrected.report(report.CSV))[1]["notes"], "125.00")
	assert.Contains(t, junit(t, corrected.report(report.JUnit)).Cases[2].Inner, "125.00")
}

func TestWhatWasSetAsideIsListedAsNotDone(t *testing.T) {
	b := endingNamed("aside").run(t)
	row := csvRows(t, b.report(report.CSV))[3]
	assert.Equal(t, "B-9 NOT_STARTED set aside: it is over the cap 9000.00", row["key"]+" "+row["outcome"]+" "+row["reason"]+" "+row["item.amount"])
	assert.Contains(t, junit(t, b.report(report.JUnit)).Cases[5].Inner, `<skipped message="set aside (row 4): its amount cannot be read"`)
	assert.NotContains(t, b.text(report.HTML), "countersign resume")
	var out strings.Builder
	require.NoError(t, report.WriteItem(&out, report.HTML, b.folder, "B-9"))
	assert.Contains(t, out.String(), "<title>B-9: Set aside")
	assert.NotContains(t, out.String(), "its amount cannot be read")
}

func TestAReportOnOneItem(t *testing.T) {
	b := endingNamed("shared").run(t)
	of := func(format report.Format, key string) string {
		var out strings.Builder
		require.NoError(t, report.WriteItem(&out, format, b.folder, key))
		return out.String()
	}
	for _, format := range formats() {
		text := of(format, "A-2")
		assert.Contains(t, text, "A-2", format)
		assert.NotRegexp(t, `A-[013]`, text, format)
		assert.Equal(t, format != report.JUnit, strings.Contains(text, "/orders/A-2/refund"), format)
		assert.Contains(t, of(format, "A-0"), "r-6", format)
	}
	var out strings.Builder
	assert.ErrorContains(t, report.WriteItem(&out, report.HTML, b.folder, "a-2"), `run r-7 has no item "a-2"; did you mean "A-2"?`)
	assert.ErrorContains(t, report.WriteItem(&out, report.HTML, b.folder, ""), "empty key")
	assert.Zero(t, out.Len())
}
