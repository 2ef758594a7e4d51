package intake

import (
	"strings"
	"testing"

	"codeberg.org/go-pdf/fpdf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fieldsOf(t *testing.T, document string, templates []*Template, names string) []string {
	t.Helper()
	item, err := readInvoice([]byte(document), templates)
	require.NoError(t, err)
	var values []string
	for name := range strings.FieldsSeq(names) {
		value, ok := item.Fields()[name]
		require.True(t, ok, name)
		values = append(values, value)
	}
	return values
}

func TestPayeeAccountAndReference(t *testing.T) {
	const names = "vendor payee iban bank payment_reference"
	for _, document := range []string{
		sample(t, ubl, "<cac:PaymentMeans>", "<PayeeParty><PartyName><Name>Quay Factoring</Name></PartyName></PayeeParty><cac:PaymentMeans>",
			"</PaymentDueDate>", "</PaymentDueDate><PaymentID>RF18 5390</PaymentID>",
			"DE89370400440532013000</ID>", "5555 1234</ID><FinancialInstitutionBranch><ID>NWBKGB2L</ID></FinancialInstitutionBranch>"),
		sample(t, cii, "<TaxCurrencyCode>", "<PaymentReference>RF18 5390</PaymentReference>"+
			"<PayeeTradeParty><Name>Quay Factoring</Name></PayeeTradeParty><TaxCurrencyCode>",
			"<IBANID>DE89 3704 0044 0532 0130 00</IBANID>", "<ProprietaryID>55551234</ProprietaryID>", "<TypeCode>58</TypeCode>",
			"<PayeeSpecifiedCreditorFinancialInstitution><BICID>NWBKGB2L</BICID></PayeeSpecifiedCreditorFinancialInstitution>"),
	} {
		assert.Equal(t, []string{"Möwe & Söhne", "Quay Factoring", "55551234", "NWBKGB2L", "RF18 5390"}, fieldsOf(t, document, nil, names))
	}
	giroFirst := sample(t, ubl, "<cac:PaymentMeans>",
		"<PaymentMeans><PayeeFinancialAccount><ID>5555</ID></PayeeFinancialAccount></PaymentMeans><cac:PaymentMeans>")
	assert.Equal(t, []string{"Möwe & Söhne", "", "DE89370400440532013000", "", ""}, fieldsOf(t, giroFirst, nil, names))
}

func TestADiscountDeadlineIsNotTheDueDate(t *testing.T) {
	terms := func(date, more string) string {
		return "<SpecifiedTradePaymentTerms><DueDateDateTime><DateTimeString>" + date + "</DateTimeString></DueDateDateTime>" +
			more + "</SpecifiedTradePaymentTerms>"
	}
	discount := func(more string) string {
		return "<ApplicableTradePaymentDiscountTerms>" + more + "<CalculationPercent>3</CalculationPercent></ApplicableTradePaymentDiscountTerms>"
	}
	const week, words = `<BasisPeriodMeasure unitCode="DAY">7</BasisPeriodMeasure>`, "<Description>3% Skonto</Description>"
	early, net := "20260410", "20260503"
	for stated, want := range map[string]string{
		terms(early, discount("")) + terms(net, ""): "2026-05-03",
		terms(early, words) + terms(net, ""):        "2026-05-03",
		terms(net, words):                           "2026-05-03",
		terms(net, discount(week)):                  "2026-05-03",
		terms(early, discount(week)):                "",
		terms(early, discount("")):                  "",
		terms(early, "") + terms(net, ""):           "2026-04-10",
	} {
		document := strings.Replace(without("SpecifiedTradePaymentTerms", sample(t, cii)), "<TaxCurrencyCode>", stated+"<TaxCurrencyCode>", 1)
		assert.Equal(t, []string{want}, fieldsOf(t, document, nil, "due_date"), stated)
	}
	document := sample(t, ubl, "<PaymentDueDate>2026-05-03</PaymentDueDate>", "", "</cac:PaymentMeans>", "</cac:PaymentMeans>"+
		"<PaymentTerms><SettlementDiscountPercent>3</SettlementDiscountPercent><PaymentDueDate>2026-04-10</PaymentDueDate></PaymentTerms>"+
		"<PaymentTerms><PaymentDueDate>2026-05-03</PaymentDueDate></PaymentTerms>")
	assert.Equal(t, []string{"2026-05-03"}, fieldsOf(t, document, nil, "due_date"))
}

func TestWithholdingTax(t *testing.T) {
	const names = "total withheld amount_due"
	withholding := func(due string) string {
		return sample(t, ubl, ">69<", ">"+due+"<", "<cac:LegalMonetaryTotal>",
			`<WithholdingTaxTotal><TaxAmount currencyID="EUR">15</TaxAmount></WithholdingTaxTotal><cac:LegalMonetaryTotal>`)
	}
	assert.Equal(t, []string{"119.12", "15.00", "54.00"}, fieldsOf(t, withholding("54"), nil, names))
	assert.Equal(t, []string{"119.12", "15.00", "69.00"}, fieldsOf(t, withholding("69"), nil, names))
	_, err := readInvoice([]byte(withholding("55")), nil)
	require.ErrorContains(t, err, "the totals don't add up")

	templates := []*Template{template(t, "  iban:", "  withheld: {label: IRPF, type: decimal}\n  amount_due: To pay\n  iban:")}
	for _, total := range [][]string{{"1.469,06", "1469.06"}, {"1.400,00", "1400.00"}} {
		document := coreFontPDF(t, "1.469,06", total[0], "Total weight 4 kg", "IRPF|-69,06\nTo pay|1.400,00")
		assert.Equal(t, []string{total[1], "-69.06", "1400.00"}, fieldsOf(t, document, templates, names))
	}
}

func TestWhatAProfileAllowsInItsSums(t *testing.T) {
	const extended = "en16931:2017#conformant#urn:factur-x.eu:1p0:extended"
	zugferd1 := func(oldNew ...string) string {
		return sample(t, cii, append(oldNew, "CrossIndustryInvoice", "CrossIndustryDocument")...)
	}
	for _, c := range []struct{ document, total string }{
		{zugferd1("<ActualAmount>8", "<ActualAmount>-8"), "119.12"},
		{zugferd1("<AllowanceTotalAmount>8", "<AllowanceTotalAmount>-8"), "119.12"},
		{zugferd1(">8.00", ">-8.00"), "119.12"},
		{zugferd1(">8.00", ">-9.00"), ""},
		{sample(t, cii, "<ActualAmount>8", "<ActualAmount>-8"), ""},
		// Two lines, an allowance and a charge allow four cents.
		{sample(t, cii, "en16931:2017", extended, "119.12", "119.16", "69.00", "69.04"), "119.16"},
		{sample(t, cii, "en16931:2017", extended, "119.12", "119.17", "69.00", "69.05"), ""},
		{sample(t, cii, "119.12", "119.13", "69.00", "69.01"), ""},
	} {
		item, err := readInvoice([]byte(c.document), nil)
		assert.Equal(t, c.total, item.Total)
		if c.total == "" {
			assert.ErrorContains(t, err, "the totals don't add up")
		}
	}
}

func TestWhatATemplateDoesNotReadIsEmpty(t *testing.T) {
	gross := coreFontPDF(t, "1.469,06", "1.234,50")
	assert.Equal(t, []string{"1234.50", "", ""}, fieldsOf(t, gross, []*Template{template(t, "  tax: Tax\n", "")}, "total tax amount_due"))
	prepaid := []*Template{template(t, "  iban:", "  prepaid: Paid\n  iban:")}
	assert.Equal(t, []string{"469.06"}, fieldsOf(t, coreFontPDF(t, "Total weight 4 kg", "Paid|1.000,00"), prepaid, "amount_due"))
}

func TestDatesOnAPage(t *testing.T) {
	for _, date := range []string{"April 13 , 2026", "April 13,2026", "13 / 04 / 2026", "13 . 04 . 2026", "2026 - 04 - 13"} {
		assert.Equal(t, []string{"2026-04-13"}, fieldsOf(t, coreFontPDF(t, "13.04.2026", date), []*Template{template(t)}, "issue_date"))
	}
	short := coreFontPDF(t, "13.04.2026", "21.05.26")
	_, err := readInvoice([]byte(short), []*Template{template(t)})
	require.ErrorContains(t, err, "set the template's date_order")
	assert.Equal(t, []string{"2026-05-21"}, fieldsOf(t, short, []*Template{template(t, "fields:", "date_order: dmy\nfields:")}, "issue_date"))
}

func TestOnlyAnInvoiceIsAnItem(t *testing.T) {
	above := func(text string) string { return coreFontPDF(t, "IE 1234567", "IE 1234567\n"+text) }
	below := func(text string) string { return coreFontPDF(t, "Total weight 4 kg", text) }
	templates := []*Template{template(t)}
	for want, documents := range map[string][]string{
		"a pro forma invoice": {
			above("Pro forma invoice"), below("PROFORMA-RECHNUNG"), above("Invoice\nPro-forma"), above("Facture pro forma n° 7"),
			sample(t, ubl, ">380<", ">325<"), sample(t, cii, "<TypeCode>380", "<Name>Proformarechnung</Name><TypeCode>380"),
		},
		"a quotation": {above("Q U O T A T I O N"), above("Angebot Nr. 7"), above("Devis|D-7"), sample(t, cii, ">380<", ">310<")},
		"a reminder": {
			above("2. Mahnung"), above("Payment reminder for invoice HT-0042"), above("Reminder\nInvoice"),
			below("Zahlungserinnerung zu Rechnung 42"),
		},
	} {
		for i, document := range documents {
			_, err := readInvoice([]byte(document), templates)
			assert.ErrorContains(t, err, want, i)
		}
	}
	largeTitle := render(t, func(p *fpdf.Fpdf) {
		typeset(p, strings.NewReplacer("€", "EUR", "IE 1234567", "IE 1234567\nQuote no. 7").Replace(page))
		p.SetFontSize(20)
		p.Text(150, 120, "INVOICE")
	})
	for i, document := range []string{
		below("Quotation no. Q-7"), below("Pro forma|PF-7"), above("Invoice\nEstimate"), below("Reminder: we close in August"), largeTitle,
	} {
		_, err := readInvoice([]byte(document), templates)
		assert.NoError(t, err, i)
	}
	_, err := readInvoice([]byte(above("Pro forma invoice")), []*Template{template(t, "[Harbour Tools]", "[Harbour Tools, Pro forma]")})
	assert.NoError(t, err)
}

func TestADeliveryNoteOrTheLikeIsKnownByItsHeadline(t *testing.T) {
	headed := func(titles ...string) []byte {
		return []byte(render(t, func(p *fpdf.Fpdf) {
			typeset(p, strings.ReplaceAll(page, "€", "EUR"))
			for i, title := range titles {
				p.SetFontSize(float64(20 + 2*i))
				p.Text(120, float64(220+20*i), title)
			}
		}))
	}
	templates := []*Template{template(t)}
	for title, want := range map[string]string{
		"Lieferschein Nr. 7": "a delivery note", "PURCHASE ORDER": "an order",
		"Statement of account": "a statement", "Draft invoice": "a draft",
	} {
		_, err := readInvoice(headed(title), templates)
		assert.ErrorContains(t, err, want)
		_, err = readInvoice(headed("Invoice", title), templates)
		assert.NoError(t, err, "after the invoice: "+title)
		_, err = readInvoice([]byte(coreFontPDF(t, "IE 1234567", "IE 1234567\n"+title)), templates)
		assert.NoError(t, err, "in plain type: "+title)
	}
	_, err := readInvoice(headed("Harbour Tools", "Delivery note"), []*Template{template(t, "[Harbour Tools]", "[Delivery note]")})
	assert.NoError(t, err)
}

func TestAMailsPDFAndXMLOfOneInvoiceAreOneItem(t *testing.T) {
	sources := func(pdf, xml string) (found []string) {
		r := reader{templates: []*Template{template(t)}}
		r.contents(origin{}, []byte(multipart("a@vendor.example", attachment("Content-Type: text/xml; name=x", xml),
			attachment("Content-Type: application/pdf; name=p", pdf))))
		require.Empty(t, r.Rejects)
		for _, item := range r.Items {
			found = append(found, item.Source)
		}
		return found
	}
	embedding := hybrid(t, "factur-x.xml", sample(t, cii))
	assert.Equal(t, []string{"#p"}, sources(embedding, sample(t, cii)))
	assert.Equal(t, []string{"#p"}, sources(embedding, sample(t, ubl)))
	assert.Equal(t, []string{"#x", "#p"}, sources(embedding, sample(t, ubl, "DE89", "DE88")))

	printed := coreFontPDF(t, "HT-0042", "00042", "13.04.2026", "2026-04-03", "Ö-7", "PO-7", "1.200", "65,60", "1.234,50", "100,10",
		"234,56", "19,02", "1.469,06", "119,12")
	assert.Equal(t, []string{"#x"}, sources(printed, sample(t, ubl)))
	assert.Equal(t, []string{"#x", "#p"}, sources(printed, sample(t, ubl, "DE89", "DE88")))
}

func TestAPDFThatIsLockedOnlyAgainstEditingIsRead(t *testing.T) {
	locked := render(t, func(p *fpdf.Fpdf) {
		p.SetProtection(fpdf.CnProtectPrint, "", "owner")
		typeset(p, strings.ReplaceAll(page, "€", "EUR"))
	})
	assert.Equal(t, []string{"1469.06"}, fieldsOf(t, locked, []*Template{template(t)}, "total"))
}

func TestWhatIsNotReadIsNamed(t *testing.T) {
	for want, document := range map[string]string{
		"winmail.dat (TNEF)":       "\x78\x9f\x3e\x22" + coreFontPDF(t),
		"Outlook .msg":             "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
		"an Italian FatturaPA":     `<p:FatturaElettronica xmlns:p="urn:p"/>`,
		"signed Italian FatturaPA": "\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02<p:FatturaElettronica",
		"countersign statement":    "<Document><BkToCstmrStmt/></Document>",
	} {
		_, err := readInvoice([]byte(document), nil)
		assert.ErrorContains(t, err, want)
	}
}
