package report_test

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"filippo.io/age"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

func formats() []report.Format {
	return []report.Format{report.HTML, report.CSV, report.JUnit, report.Markdown}
}

// csvRows reads a CSV report as a map for each row.
func csvRows(t *testing.T, text string) (rows []map[string]string) {
	all, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	for _, cells := range all[1:] {
		row := map[string]string{}
		for i, name := range all[0] {
			row[name] = cells[i]
		}
		rows = append(rows, row)
	}
	return rows
}

type testsuites struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Cases    []struct {
		Name    string `xml:"name,attr"`
		Failure *struct {
			Type journal.Outcome `xml:"type,attr"`
		} `xml:"failure"`
		Skipped *struct{} `xml:"skipped"`
		Inner   string    `xml:",innerxml"`
	} `xml:"testsuite>testcase"`
}

func junit(t *testing.T, text string) (suites testsuites) {
	require.NoError(t, xml.Unmarshal([]byte(text), &suites))
	return suites
}

func TestCSVAndJUnitAgreeWithTheResult(t *testing.T) {
	for _, e := range endings() {
		t.Run(e.name, func(t *testing.T) {
			b := e.run(t)
			result, rows, suites := b.state.Result(), csvRows(t, b.report(report.CSV)), junit(t, b.report(report.JUnit))
			require.Len(t, rows, len(result.Items)+len(result.SetAside))
			require.Len(t, suites.Cases, 1+len(result.Items)+len(result.Skipped)+len(result.SetAside))
			assert.Equal(t, len(suites.Cases), suites.Tests)
			assert.Equal(t, e.outcome == journal.Verified, suites.Failures == 0, "only VERIFIED passes")
			for i, item := range result.Items {
				assert.Equal(t, []string{item.Key, string(item.Outcome)}, []string{rows[i]["key"], rows[i]["outcome"]})
				c := suites.Cases[i+1]
				assert.Equal(t, item.Outcome == journal.Verified, c.Failure == nil && c.Skipped == nil)
				assert.True(t, c.Failure == nil || c.Failure.Type == item.Outcome)
			}
		})
	}
}

// totalsOf reads the count and the sums of each line of a Markdown report's control totals.
func totalsOf(markdown string) map[string][]string {
	_, section, _ := strings.Cut(markdown, "## Control totals\n\n")
	table, _, _ := strings.Cut(section, "\n\n")
	lines := map[string][]string{}
	for _, line := range strings.Split(table, "\n")[2:] {
		cells := strings.Split(strings.Trim(line, "| "), " | ")
		lines[strings.Trim(cells[0], "*")] = cells[1:]
	}
	return lines
}

func TestControlTotalsAddUp(t *testing.T) {
	for _, e := range endings() {
		lines := totalsOf(e.run(t).report(report.Markdown))
		in := lines["Items in"]
		delete(lines, "Items in")
		if skipped := lines["Left out as already done"]; skipped != nil {
			require.Equal(t, "not counted", skipped[1])
			skipped[1] = "0"
		}
		maps.DeleteFunc(lines, func(label string, _ []string) bool { return strings.HasPrefix(label, "of which") })
		for column, want := range in {
			var sum decimal.Decimal
			for _, line := range lines {
				sum = sum.Add(decimal.RequireFromString(strings.ReplaceAll(line[column], ",", "")))
			}
			assert.True(t, sum.Equal(decimal.RequireFromString(strings.ReplaceAll(want, ",", ""))), "%s: %v against %v", e.name, lines, in)
		}
	}
}

func TestControlTotalsAreExact(t *testing.T) {
	b := refunds(t, "90071992547409931.01", "0.10", "-1234.20", "")
	b.opening.Fields = append(b.opening.Fields, "lines", "salary")
	for _, row := range b.inputs.Items {
		line := gate.Row{"weight": {Type: gate.Decimal, Text: "0.125"}}
		row["lines"] = gate.Value{Type: gate.List, Rows: []gate.Row{line, line}}
		row["salary"] = gate.Value{Type: gate.Decimal, Text: journal.Masked}
	}
	b.open().finish(1, 2).mark(journal.Started, 3).stop(3, journal.ByHalt, "no").close()
	const masked = `\[masked\]`
	assert.Equal(t, map[string][]string{
		"Verified":    {"2", "90,071,992,547,409,931.11", "0.500", masked},
		"Halted":      {"1", "-1,234.20", "0.250", masked},
		"In doubt":    {"0", "0.00", "0.000", masked},
		"Not started": {"1", "0.00", "0.250", masked},
		"Items in":    {"4", "90,071,992,547,408,696.91", "1.000", masked},
	}, totalsOf(b.report(report.Markdown)))
}

const markup = `</title></td><script>document.title="owned"</script><img src=/beacon> [a](/b) | **c** ]]> {{.}}`

// awkward puts the same text in every place that a user or a system can fill.
func awkward(t *testing.T, text string) *builder {
	b := refunds(t, "-5.00", "1.00")
	o := &b.opening
	o.Run, o.Workflow, o.Description, o.Keys[0], o.Fields[1], o.Sealer.Name = text, text, text, text, text, text
	o.Warnings, o.Masked, o.Done = []string{text}, []string{text}, []journal.Done{{Key: text, Run: text}}
	o.Watched, o.Waivers = []journal.Watched{{Surface: text}}, []journal.Waiver{{Kind: "foreign", On: text, What: text}}
	o.SetAside = []gate.Aside{{Key: text, Place: text, Reason: text}}
	o.Drivers = []journal.Driver{{Oracle: text, Kind: text}, {Target: text, Kind: text}}
	b.inputs.Params = gate.Row{text: {Type: gate.Text, Text: text}}
	for _, name := range []string{"order_id", "customer", text} {
		b.inputs.Items[0][name] = gate.Value{Type: gate.Text, Text: text}
	}
	b.open().mark(journal.Started, 1).refund(1, write{
		verdict: journal.Conflicting, paid: text, images: []journal.Image{b.picture(text, 100), {Name: text, Digest: text}},
		steps: []actuate.Step{{Action: "click", Target: text, Rung: text, Healed: true, Error: text}},
	})
	stray := []journal.Change{{Surface: text, After: recordOf(text, text)}}
	b.stop(1, journal.ByDoubt, text).decide(gate.Release, text, text)
	b.add(journal.Entry{Kind: journal.Closed, Audit: &journal.Audit{Unexplained: 1, Foreign: 1}, Reason: text}, &journal.Values{Unexplained: stray, Foreign: stray})
	return b
}

func TestMarkupStaysText(t *testing.T) {
	b := awkward(t, markup+"\n# heading")
	assert.NotContains(t, b.report(report.HTML), "<script")
	assert.Equal(t, markup+"\n# heading", junit(t, b.report(report.JUnit)).Cases[1].Name)
	assert.Equal(t, markup+"\n# heading", csvRows(t, b.report(report.CSV))[0]["key"])
	for line := range strings.Lines(b.report(report.Markdown)) {
		prose, _, _ := strings.Cut(line, "`countersign ")
		for _, live := range []string{"<", "[a]", "**c", ") | \\*"} {
			assert.NotContains(t, prose, live)
		}
		assert.False(t, strings.HasPrefix(line, "# heading"))
	}
}

func TestMarkdownMakesNoLinksOrLists(t *testing.T) {
	for text, want := range map[string]string{
		"http://a.test/x": `http\://a.test/x`, "www.a.test": `www\.a.test`, "@team #12": `\@team \#12`, "_a_ b_c": `\_a\_ b_c`,
		"1. one": `1\. one`, "- one": `\- one`, "-1.50": "-1.50", "a\\|b": `a\\\|b`, "&amp;": "&amp;amp;", "`a`": "\\`a\\`",
	} {
		b := refunds(t, "1.00")
		b.opening.Keys[0] = text
		assert.Contains(t, b.open().close().report(report.Markdown), "\n| "+want+" | NOT_STARTED |")
	}
}

func TestControlCharactersAreSpelledOut(t *testing.T) {
	b := awkward(t, "a\x1b[2Jb\u202ec\rd\u009be")
	for _, format := range formats() {
		text := b.report(format)
		assert.Contains(t, text, `\u202ec`, format)
		assert.False(t, strings.ContainsAny(text, "\x1b\u202e\r\u009b"), format)
	}
}

func TestCSVHasNoLiveFormulas(t *testing.T) {
	for _, formula := range []string{"=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\n=1", "\u200b=1", "＝1", "-1e9"} {
		row := csvRows(t, awkward(t, formula).report(report.CSV))[0]
		for _, column := range []string{"run", "key", "item.order_id"} {
			assert.Equal(t, "'"+formula, row[column])
		}
		assert.Equal(t, "-5.00", row["item.amount"], "a negative amount stays a number")
	}
}

func TestCSVHoldsEachItemsEvidence(t *testing.T) {
	rows := csvRows(t, refunds(t, "12.50", "3.00").open().finish(1, 1).close().report(report.CSV))
	assert.Equal(t, `refund: api tier, target shop, POST /orders/A-1/refund; identity: db.orders has 1 record with id = "A-1"; required: customer = "Northwind"; `+
		`delivery: acknowledged; verdict: confirmed; db.refunds gained a record (id = "901", order_id = "A-1", amount = "12.50"); `+
		`in db.orders, status went from "paid" to "refunded"`, rows[0]["evidence"])
	assert.Empty(t, rows[1]["evidence"])
}

func onScreen(b *builder) *builder {
	b.open()
	for item := range len(b.opening.Keys) {
		b.mark(journal.Started, item+1).refund(item+1, write{images: []journal.Image{b.picture("before", 300), b.picture("after", 301)}, steps: []actuate.Step{
			{Action: "click", Target: `link "Orders"`, Rung: "accessibility"},
			{Action: "check", Target: `heading "Order"`, Rung: "accessibility"},
			{Action: "click", Target: `button "Refund"`, Rung: "ocr", Healed: true, Checked: true},
			{Action: "click", Target: `button "Save"`, Rung: "accessibility", Checked: true, Commit: true},
		}})
		b.mark(journal.Finished, item+1)
	}
	return b.close()
}

func TestScreenWorkIsCounted(t *testing.T) {
	text := onScreen(refunds(t, "1.00", "2.00")).report(report.Markdown)
	assert.Contains(t, text, "4 of 6 clicks (66%)")
	assert.Contains(t, text, `| No identity check | refund | link "Orders" | its name (accessibility) | 2 |`)
	assert.Contains(t, text, `| Healed | refund | button "Refund" | its text (ocr) | 2 |`)
}

func TestOnlyTheRecordedScreenshotsAreShown(t *testing.T) {
	b := onScreen(refunds(t, "1.00"))
	assert.Equal(t, 2, strings.Count(b.report(report.HTML), "<img "))
	b.folder[b.picture("before", 300).File()] = b.folder[b.picture("other", 5).File()]
	delete(b.folder, b.picture("after", 301).File())
	page := b.report(report.HTML)
	assert.NotContains(t, page, "<img ")
	assert.Contains(t, page, "is not the picture that the run recorded")
	assert.Contains(t, page, "is missing from the run")
}

func TestEncryptedValuesShowOnlyWithTheIdentity(t *testing.T) {
	identity, err1 := age.GenerateX25519Identity()
	stranger, err2 := age.GenerateX25519Identity()
	require.NoError(t, errors.Join(err1, err2))
	b := refunds(t, "4321.09")
	b.recipient, b.opening.Encrypted = identity.Recipient(), true
	b.open().mark(journal.Started, 1).refund(1, write{verdict: journal.Conflicting, paid: "8765.43", steps: []actuate.Step{}, images: []journal.Image{b.picture("after", 9)}})
	strayChange(b)
	for _, format := range formats() {
		locked := b.report(format)
		assert.Contains(t, locked, "RECONCILIATION_REQUIRED", format)
		assert.NotRegexp(t, `321\.09|8765\.43|Northwind|Z-9|<img`, locked, format)
		assert.Equal(t, format != report.JUnit, strings.Contains(locked, "encrypted"), format)
		assert.Contains(t, b.report(format, stranger, identity), "8765.43", format)
		assert.ErrorContains(t, report.Write(io.Discard, format, b.folder, stranger), "cannot be decrypted", format)
	}
	assert.Contains(t, b.report(report.HTML, identity), "<img ")
}

// shifting serves another journal from the second reading on.
type shifting struct {
	fs.FS
	next fs.FS
}

func (s *shifting) Open(name string) (fs.File, error) {
	defer func() { s.FS = s.next }()
	return s.FS.Open(name)
}

func TestABadFolderGivesAnErrorAndNoReport(t *testing.T) {
	good := refunds(t, "12.50").open().finish(1, 1).close()
	lines := good.lines.Bytes()
	holding := func(data []byte) fs.FS { return fstest.MapFS{"journal.jsonl": {Data: data}} }
	for want, folder := range map[string]fs.FS{
		"give the folder that a run wrote":       fstest.MapFS{},
		"journal.jsonl: it holds no record":      holding(nil),
		"journal.jsonl: record 7: it is cut off": holding(lines[:len(lines)-9]),
		"journal.jsonl: record 1: it was edited": holding(bytes.Replace(lines, []byte("12.50"), []byte("99.50"), 1)),
	} {
		for _, format := range formats() {
			var out bytes.Buffer
			assert.ErrorContains(t, report.Write(&out, format, folder), want)
			assert.Zero(t, out.Len())
		}
	}
	other := refunds(t, "99.50").open().finish(1, 1).close()
	assert.ErrorContains(t, report.Write(io.Discard, report.HTML, &shifting{good.folder, other.folder}), "changed while it was being read")
	assert.ErrorContains(t, report.Write(io.Discard, "pdf", good.folder), "choose html, csv, junit or md")
}

func TestALongItemKeepsTheWriteThatWentWrong(t *testing.T) {
	b := refunds(t, "1.00").open().mark(journal.Started, 1)
	for range 105 {
		b.refund(1, write{})
	}
	seq := b.refund(1, write{verdict: journal.Conflicting, paid: "77.70"})
	_, items, _ := strings.Cut(b.report(report.HTML), `id="items"`)
	assert.Equal(t, 106, strings.Count(items, "POST "), "the steps without a card follow as text")
	assert.Contains(t, items, `class="wrong">77.70`)
	assert.Contains(t, b.report(report.Markdown), fmt.Sprintf("- **D%d**", seq))
}

func TestClosingStepsAreShownButAreNoItem(t *testing.T) {
	b := refunds(t, slices.Repeat([]string{"1.00"}, 203)...)
	b.opening.HasAfter = true
	b.open().finish(1, 203).mark(journal.Started, journal.After).mark(journal.Finished, journal.After).close()
	page := b.report(report.HTML)
	assert.Contains(t, page, "<b>Closing steps</b>")
	assert.Equal(t, 203, strings.Count(page, "POST "))
	assert.Equal(t, []string{"203", "203.00"}, totalsOf(b.report(report.Markdown))["Items in"])
}

func TestAChangeToAMaskedValueIsStillNamed(t *testing.T) {
	b := refunds(t, "1.00").open()
	vendor := recordOf("id", "V-1", "iban", journal.Masked)
	b.add(journal.Entry{Kind: journal.Closed, Audit: &journal.Audit{Unexplained: 1}},
		&journal.Values{Unexplained: []journal.Change{{Surface: "db.vendors", Key: []string{"id"}, Before: vendor, After: vendor}}})
	page := b.report(report.HTML)
	assert.Contains(t, page, "a masked value changed")
	assert.Contains(t, page, ">iban</th><td>[masked]</td>")
}
