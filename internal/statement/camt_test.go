package statement

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const ownAccount = "DE02120300000000202051"

func camt(parts ...string) string {
	return `<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02"><BkToCstmrStmt><GrpHdr><MsgId>M1</MsgId></GrpHdr>
<Stmt><Id>S1</Id><Acct><Id><IBAN>` + ownAccount + "</IBAN></Id></Acct>\n" + strings.Join(parts, "\n") + "</Stmt></BkToCstmrStmt></Document>"
}

func edit(text string, oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(text) }

func notification(parts ...string) string {
	return edit(camt(parts...), "BkToCstmrStmt", "BkToCstmrDbtCdtNtfctn", "Stmt>", "Ntfctn>", ".053.", ".054.")
}

func euros(amount string) string {
	direction := "CRDT"
	if strings.HasPrefix(amount, "-") {
		amount, direction = amount[1:], "DBIT"
	}
	return fmt.Sprintf(`<Amt Ccy="EUR">%s</Amt><CdtDbtInd>%s</CdtDbtInd>`, amount, direction)
}

func bal(code, amount string) string {
	return "<Bal><Tp><CdOrPrtry><Cd>" + code + "</Cd></CdOrPrtry></Tp>" + euros(amount) + "<Dt><Dt>2026-03-13</Dt></Dt></Bal>"
}

func ntry(amount, more string, details ...string) string {
	text := "<Ntry>" + euros(amount) + "<Sts>BOOK</Sts><BookgDt><Dt>2026-03-13</Dt></BookgDt>" + more + "<NtryDtls>"
	for _, d := range details {
		text += "<TxDtls>" + d + "</TxDtls>"
	}
	return text + "</NtryDtls></Ntry>"
}

func endToEnd(id string) string { return "<Refs><EndToEndId>" + id + "</EndToEndId></Refs>" }
func bankRef(id string) string  { return "<AcctSvcrRef>" + id + "</AcctSvcrRef>" }

func txAmt(amount string) string {
	return `<AmtDtls><TxAmt><Amt Ccy="EUR">` + amount + "</Amt></TxAmt></AmtDtls>"
}

const toHarbour = `<RltdPties><Dbtr><Nm>We</Nm></Dbtr><DbtrAcct><Id><IBAN>` + ownAccount + `</IBAN></Id></DbtrAcct>
<Cdtr><Nm>Möwe &amp; Söhne</Nm></Cdtr><CdtrAcct><Id><IBAN>DE89370400440532013000</IBAN></Id></CdtrAcct>
<UltmtCdtr><Nm>Other</Nm></UltmtCdtr></RltdPties>`

func camtSample() string {
	return camt(bal("OPBD", "50"), bal("CLBD", "-50.5"), bal("CLAV", "7"),
		ntry("-100.5", "<ValDt><Dt>2026-03-16</Dt></ValDt>"+bankRef("B-1")+"<AddtlNtryInf>Transfer</AddtlNtryInf>",
			endToEnd("P-1")+toHarbour+"<RmtInf><Ustrd>Invoice</Ustrd><Ustrd>007</Ustrd><Strd><CdtrRefInf><Ref>RF18</Ref></CdtrRefInf></Strd></RmtInf>"))
}

func TestEveryFormOfCamtGivesTheSameItem(t *testing.T) {
	// Earlier runs remember ids, so this one must never change.
	const id = "3827b9ff78f060669dc2a4fd"
	want := &Item{
		ID: id, EntryID: id, Account: ownAccount, Amount: "-100.50", Currency: "EUR", BookingDate: "2026-03-13", ValueDate: "2026-03-16",
		Counterparty: "Möwe & Söhne", CounterpartyAccount: "DE89370400440532013000", EndToEndID: "P-1", Remittance: "Invoice 007",
		PaymentReference: "RF18", BankReference: "B-1", Description: "Transfer", Statement: "S1", Source: "1",
	}
	sample := camtSample()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit(sample, "UTF-8", "UTF-16"))
	require.NoError(t, err)
	_, body, _ := strings.Cut(sample, "\n")
	for name, file := range map[string]string{
		"053": sample,
		"052": edit(sample, "BkToCstmrStmt", "BkToCstmrAcctRpt", "Stmt>", "Rpt>", "CLBD", "ITBD", "OPBD", "PRCD"),
		"054": edit(sample, "BkToCstmrStmt", "BkToCstmrDbtCdtNtfctn", "Stmt>", "Ntfctn>"),
		"version 8": edit(sample, ">BOOK<", "><Cd>BOOK</Cd><", "<Nm>", "<Pty><Nm>", "</Nm>", "</Nm></Pty>",
			"<BookgDt><Dt>2026-03-13</Dt>", "<BookgDt><DtTm>2026-03-13T23:30:00-05:00</DtTm>"),
		"prefixes": edit(body, "</", "</c:", "<", "<c:", "xmlns", "xmlns:c"),
		"indented": "\ufeff" + edit(sample, "><", ">\r\n  <", "100.5", " 100.50000 ", "007", "<![CDATA[0]]>07"),
		"UTF-16":   utf16,
		"Latin-1":  edit(sample, "UTF-8", "ISO-8859-1", "ö", "\xf6"),
		"envelope": "<Envelope><AppHdr/>" + body + "</Envelope>",
	} {
		assert.Equal(t, Result{[]*Item{want}, []Reject{}, []string{}}, read(t, Options{}, file), name)
		assert.True(t, Is([]byte(file)), name)
	}
}

func TestABatchIsSplitOnlyIfItsDetailsAddUp(t *testing.T) {
	const dollars = `<Amt Ccy="USD">110</Amt><AmtDtls><CntrValAmt><Amt Ccy="EUR">100</Amt></CntrValAmt></AmtDtls>`
	p1, p2 := endToEnd("P-1"), endToEnd("P-2")
	for name, c := range map[string]struct {
		entry   string
		want    []string
		unsplit bool
	}{
		"version 2":       {ntry("-150", "", p1+txAmt("100"), p2+txAmt("50")), []string{"-100.00 P-1", "-50.00 P-2"}, false},
		"both directions": {ntry("-150", "", p1+euros("-200"), p2+euros("50")), []string{"-200.00 P-1", "50.00 P-2"}, false},
		"an exchange":     {ntry("-150", "", p1+dollars, p2+txAmt("50")), []string{"-100.00 P-1", "-50.00 P-2"}, false},
		"like details":    {ntry("-150", "", p1+txAmt("75"), p1+txAmt("75")), []string{"-75.00 P-1", "-75.00 P-1"}, false},
		"total repeated": {
			ntry("-150", "", p1+euros("-150")+txAmt("100"), p2+euros("-150")+txAmt("50")), []string{"-100.00 P-1", "-50.00 P-2"}, false,
		},
		"one, with charges": {ntry("-150", "", p1+txAmt("148")), []string{"-150.00 P-1"}, false},
		"a cent short":      {ntry("-150", "", p1+txAmt("100"), p2+txAmt("49.99")), []string{"-150.00 "}, true},
		"no amounts":        {ntry("-150", "", p1, p2), []string{"-150.00 "}, true},
		"another currency":  {ntry("-150", "", p1+txAmt("100"), p2+edit(txAmt("50"), "EUR", "CHF")), []string{"-150.00 "}, true},
		"one of three, with no amount": {
			edit(ntry("-150", "", p1+toHarbour), "<NtryDtls>", "<NtryDtls><Btch><NbOfTxs>3</NbOfTxs></Btch>"), []string{"-150.00 "}, true,
		},
		"one of two": {
			edit(ntry("-150", "", p1+txAmt("100")), "<NtryDtls>", "<NtryDtls><Btch><NbOfTxs>2</NbOfTxs></Btch>"), []string{"-150.00 "}, true,
		},
	} {
		result := read(t, Options{}, notification(c.entry))
		assert.Equal(t, c.want, each(result, func(i *Item) string { return i.Amount + " " + i.EndToEndID }), name)
		assert.Equal(t, c.unsplit, strings.Contains(fmt.Sprint(result.Warnings), "do not add up to it"), name)
	}
}

func TestACamtReversalKeepsItsStatedDirection(t *testing.T) {
	const reversal = "<RvslInd>true</RvslInd>"
	swapped := edit(toHarbour, "Dbtr", "Cdtr", "Cdtr", "Dbtr")
	result := read(t, Options{}, camt(bal("OPBD", "0"), bal("CLBD", "56"),
		ntry("10", reversal, toHarbour), ntry("20", reversal, swapped), ntry("-4", reversal, swapped),
		ntry("30", "", toHarbour+"<RtrInf><Rsn><Cd>AC04</Cd></Rsn></RtrInf>")))
	assert.Equal(t,
		[]string{"10.00 true Möwe & Söhne", "20.00 true Möwe & Söhne", "-4.00 true Möwe & Söhne", "30.00 true Möwe & Söhne"},
		each(result, func(i *Item) string { return fmt.Sprint(i.Amount, " ", i.Reversal, " ", i.Counterparty) }))
}

func TestAnAmountThatIsNotTheTransactionsIsWarnedOf(t *testing.T) {
	result := read(t, Options{}, notification(ntry("-300", "", txAmt("100")), ntry("-7", "", txAmt("7")), ntry("-8", "", toHarbour)))
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "the entry of -300.00 EUR on 2026-03-13 is for a transaction of -100.00")
}

func TestASummaryShowsMissingEntries(t *testing.T) {
	const two = "<TxsSummry><TtlNtries><NbOfNtries>2</NbOfNtries></TtlNtries></TxsSummry>"
	assert.Equal(t, []string{"1: its summary counts 2 entries, but it holds 1; download it again"},
		read(t, Options{}, notification(two, ntry("5", ""))).Warnings)
	assert.Empty(t, read(t, Options{}, notification(two, ntry("5", ""), ntry("6", ""))).Warnings)
	assert.Empty(t, read(t, Options{}, notification(two, ntry("5", "", txAmt("2"), txAmt("3")))).Warnings)
}

func TestMixedExportsThatDisagreeAreWarnedOf(t *testing.T) {
	batch, fee := ntry("-300", bankRef("R1")), ntry("-1", bankRef("R2"))
	day := camt(bal("OPBD", "301"), bal("CLBD", "0"), batch, fee)
	intraday := func(entry string) string {
		return edit(camt(entry), "BkToCstmrStmt", "BkToCstmrAcctRpt", "Stmt>", "Rpt>")
	}
	for name, c := range map[string]struct {
		other  string
		warned bool
	}{
		"details under other references": {notification(ntry("-100", bankRef("R1-1")), ntry("-200", bankRef("R1-2"))), true},
		"no reference yet":               {intraday(ntry("-300", "")), true},
		"MT940":                          {edit(mt940Sample(), "12030000/0000202051", ownAccount), true},
		"fewer entries":                  {intraday(batch), false},
		"details under one reference":    {notification(ntry("-300", bankRef("R1"), txAmt("100"), txAmt("200"))), false},
		"another day":                    {edit(notification(ntry("-5", "")), "03-13", "03-14"), false},
	} {
		for _, files := range [][]string{{day, c.other}, {c.other, day}} {
			assert.Equal(t, c.warned, strings.Contains(fmt.Sprint(read(t, Options{}, files...).Warnings), "may be listed twice"), name)
		}
	}
}

func TestPendingEntriesAreLeftOut(t *testing.T) {
	result := read(t, Options{}, camt(bal("OPBD", "0"), bal("CLBD", "5"), ntry("5", ""), edit(ntry("9", ""), "BOOK", "PDNG")))
	assert.Equal(t, []string{"5.00"}, each(result, amountOf))
	assert.Equal(t, []string{"1: entries that are not booked were left out: 1"}, result.Warnings)
}

func TestCamtRejects(t *testing.T) {
	sample := camtSample()
	for want, file := range map[string]string{
		"it is cut off":              strings.TrimSuffix(sample, "</Document>"),
		"closes no open element":     edit(sample, "</Ntry>", "</Entry>"),
		`the amount "100,5" is not`:  edit(sample, "100.5", "100,5"),
		`the amount "-100.5" is not`: edit(sample, "100.5", "-100.5"),
		`the balance OPBD`:           edit(sample, ">50<", "><"),
		`the currency ""`:            edit(sample, ` Ccy="EUR">100`, ">100"),
		"neither CRDT nor DBIT":      edit(sample, "DBIT", "D"),
		`the status ""`:              edit(sample, "BOOK", ""),
		`"16.03.2026" is not a date`: edit(sample, "2026-03-16", "16.03.2026"),
		"Amt is stated twice":        edit(sample, "<Sts>", `<Amt Ccy="EUR">1</Amt><Sts>`),
		"names no account":           edit(sample, ownAccount, ""),
		"inside another element":     edit(sample, "<Ntry>", "<All><Ntry>", "</Ntry>", "</Ntry></All>"),
		`kind "CstmrCdtTrfInitn"`:    "<Document><CstmrCdtTrfInitn><GrpHdr/></CstmrCdtTrfInitn></Document>",
		"invalid character entity":   `<!DOCTYPE a [<!ENTITY b "bbb">]><a>&b;</a>`,
		"64 levels":                  strings.Repeat("<a>", 100),
		"limit of 1 MB":              "<a b='" + strings.Repeat("c", 2<<20),
		"unpack it":                  "PK\x03\x04",
		"is empty":                   "",
		"neither camt nor MT940":     "date,amount\n",
	} {
		result := read(t, Options{AllowUnbalanced: true}, file)
		assert.Empty(t, result.Items, want)
		assert.Contains(t, reasons(result), want)
	}
}
