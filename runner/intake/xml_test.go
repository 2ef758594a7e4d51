package intake

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"codeberg.org/go-pdf/fpdf"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// sample returns a file of testdata, with each old text replaced by the new.
func sample(t testing.TB, name string, oldNew ...string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return strings.NewReplacer(oldNew...).Replace(string(data))
}

const (
	cii = "invoice.cii.xml"
	ubl = "invoice.ubl.xml"
)

func sampleItem() Item {
	return Item{
		InvoiceID: "00042", Kind: Invoice, IssueDate: "2026-04-03", Currency: "EUR", Total: "119.12", Tax: "19.02", AmountDue: "69.00",
		DueDate: "2026-05-03", IBAN: "DE89370400440532013000", Vendor: "Möwe & Söhne", PONumber: "PO-7",
		Extra: map[string]string{"type_code": "380", "payment_means": "58"},
	}
}

func hybrid(t testing.TB, nameContent ...string) string {
	return render(t, func(p *fpdf.Fpdf) {
		var attachments []fpdf.Attachment
		for i := 0; i < len(nameContent); i += 2 {
			attachments = append(attachments, fpdf.Attachment{Filename: nameContent[i], Content: []byte(nameContent[i+1])})
		}
		p.SetAttachments(attachments)
	})
}

func without(elements, xml string) string {
	for name := range strings.FieldsSeq(elements) {
		xml = regexp.MustCompile(`(?s)<`+name+`>.*?</`+name+`>`).ReplaceAllString(xml, "")
	}
	return xml
}

func TestEverySyntaxGivesTheSameItem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sample(t, ubl, "UTF-8", "UTF-16"))
	require.NoError(t, err)
	_, body, _ := strings.Cut(sample(t, ubl), "\n")
	const group = `<IncludedSupplyChainTradeLineItem><AssociatedDocumentLineDocument><LineStatusReasonCode>GROUP</LineStatusReasonCode></AssociatedDocumentLineDocument>
		<SpecifiedLineTradeSettlement><SpecifiedTradeSettlementLineMonetarySummation><LineTotalAmount>105.10</LineTotalAmount>
		</SpecifiedTradeSettlementLineMonetarySummation></SpecifiedLineTradeSettlement></IncludedSupplyChainTradeLineItem>`
	for name, document := range map[string]string{
		"CII":           sample(t, cii),
		"UBL":           "\ufeff" + sample(t, ubl),
		"UTF-16":        utf16,
		"not UTF-16":    sample(t, ubl, "UTF-8", "utf-16"),
		"padded":        sample(t, cii) + "\x00\x00",
		"Latin-1":       sample(t, cii, "UTF-8", "ISO-8859-1", "ö", "\xf6"),
		"envelope":      "<StandardBusinessDocument><StandardBusinessDocumentHeader/>" + body + "</StandardBusinessDocument>",
		"Factur-X":      hybrid(t, "earlier.xml", sample(t, cii, "00042", "00041"), "factur-x.xml", sample(t, cii)),
		"unusual name":  hybrid(t, "notes.xml", "<notes/>", "invoice.xml", sample(t, ubl)),
		"without lines": without("IncludedSupplyChainTradeLineItem", sample(t, cii)),
		"minimum": without("IncludedSupplyChainTradeLineItem ApplicableTradeTax SpecifiedTradeAllowanceCharge LineTotalAmount TotalPrepaidAmount RoundingAmount",
			sample(t, cii, "urn:cen.eu:en16931:2017", "urn:factur-x.eu:1p0:minimum")),
		"extended": sample(t, cii, "en16931:2017", "en16931:2017#conformant#urn:factur-x.eu:1p0:extended", "80.10", "80.11",
			"<ApplicableHeaderTradeAgreement>", group+"<ApplicableHeaderTradeAgreement>"),
		"ZUGFeRD 1": sample(t, cii, "CrossIndustryInvoice", "CrossIndustryDocument", ":ExchangedDocument>", ":HeaderExchangedDocument>",
			":SupplyChain", ":SpecifiedSupplyChain", "ApplicableHeader", "ApplicableSupplyChain", "SpecifiedLineTrade", "SpecifiedSupplyChainTrade",
			"LineMonetary", "Monetary", "HeaderMonetary", "Monetary", "IssuerAssignedID", "ID", "RateApplicable", "Applicable"),
	} {
		item, err := readInvoice([]byte(document), nil)
		require.NoError(t, err, name)
		assert.Equal(t, sampleItem(), item, name)
	}
}

func TestCreditNotes(t *testing.T) {
	for _, document := range []string{sample(t, cii, ">380<", ">381<"), sample(t, ubl, "Invoice", "CreditNote", ">380<", ">381<")} {
		item, err := readInvoice([]byte(document), nil)
		require.NoError(t, err)
		assert.Equal(t, []string{CreditNote, "119.12"}, []string{item.Kind, item.Total})
	}
}

func TestAlteringAnyAmountIsNoticed(t *testing.T) {
	for _, name := range []string{cii, ubl} {
		document := sample(t, name)
		amounts := regexp.MustCompile(`(?:Amount|Amount currencyID="EUR"|Percent)>-?(\d)`).FindAllStringSubmatchIndex(document, -1)
		require.Len(t, amounts, 16)
		for _, at := range amounts {
			_, err := readInvoice([]byte(document[:at[2]]+"7"+document[at[2]:]), nil)
			assert.ErrorContains(t, err, "the totals don't add up", "%s: %s", name, document[at[0]-15:at[1]])
		}
	}
}

func TestXMLRejects(t *testing.T) {
	for want, document := range map[string]string{
		"net and tax come to 119.12 but the total is stated as 119.13": sample(t, cii, "119.12", "119.13"),
		`PayableAmount is in "USD"`:                                    sample(t, ubl, `"EUR">69`, `"USD">69`),
		"which is not a number":                                        sample(t, cii, "119.12", "119,12"),
		"stated twice":                                                 sample(t, cii, "<DuePayableAmount>", "<DuePayableAmount>1</DuePayableAmount><DuePayableAmount>"),
		"states no number":                                             sample(t, cii, "00042", ""),
		"is not a date":                                                sample(t, cii, "20260403", "20260431"),
		`of the kind "Order"`:                                          sample(t, ubl, "ubl:Invoice", "ubl:Order"),
		"unexpected EOF":                                               sample(t, ubl)[:900],
		"64 levels":                                                    strings.Repeat("<a>", 100),
		"invalid character entity":                                     `<!DOCTYPE a [<!ENTITY b "bbb">]><a>&b;</a>`,
		`embedded "factur-x.xml"`:                                      hybrid(t, "factur-x.xml", "<cut"),
		"several XML invoices":                                         hybrid(t, "a.xml", sample(t, cii), "b.xml", sample(t, cii, "00042", "00043")),
	} {
		_, err := readInvoice([]byte(document), nil)
		assert.ErrorContains(t, err, want)
	}
}

// TestCorpus takes the right answer from each UBL file by plain text search.
func TestCorpus(t *testing.T) {
	corpus := os.Getenv("COUNTERSIGN_CORPUS")
	if corpus == "" {
		t.Skip("COUNTERSIGN_CORPUS is not set")
	}
	answers, _ := filepath.Glob(filepath.Join(corpus, "einvoice", "*.ubl.xml"))
	require.NotEmpty(t, answers)
	for _, answer := range answers {
		text, err := os.ReadFile(answer)
		require.NoError(t, err)
		stem := strings.TrimSuffix(answer, ".ubl.xml")
		result, err := Read(t.Context(), []string{answer, stem + ".cii.xml", stem + ".pdf"}, nil)
		require.NoError(t, err)
		require.Empty(t, result.Rejects)
		require.Len(t, result.Items, 3)
		for field, pattern := range map[string]string{
			"invoice_id": "<cbc:ID", "issue_date": "<cbc:IssueDate", "due_date": "<cbc:DueDate", "currency": "<cbc:DocumentCurrencyCode",
			"total": "<cbc:TaxInclusiveAmount", "tax": "<cbc:TaxAmount", "amount_due": "<cbc:PayableAmount", "vendor": "<cbc:RegistrationName",
			"po_number": `<cac:OrderReference>\s*<cbc:ID`, "iban": `<cac:PayeeFinancialAccount>\s*<cbc:ID`,
		} {
			var want string
			if m := regexp.MustCompile(pattern + `[^>]*>([^<]*)`).FindSubmatch(text); m != nil {
				want = strings.TrimSpace(string(m[1]))
			}
			switch field {
			case "total", "tax", "amount_due":
				want = decimal.RequireFromString(want).StringFixed(2)
			case "iban":
				want = strings.ReplaceAll(want, " ", "")
			}
			for _, item := range result.Items {
				// This sample's PDF embeds an earlier edition of its XML.
				if field == "issue_date" && strings.HasSuffix(item.Source, "XRECHNUNG_Einfach.pdf") {
					continue
				}
				assert.Equal(t, want, item.Fields()[field], "%s of %s", field, item.Source)
			}
		}
	}
}

func FuzzXML(f *testing.F) {
	f.Add(sample(f, cii))
	f.Add(sample(f, ubl))
	f.Fuzz(func(t *testing.T, document string) {
		if item, err := readXML([]byte(document)); err == nil {
			require.Regexp(t, `^(-?\d+\.\d\d+ ){3}\d{4}-\d\d-\d\d$`, strings.Join([]string{item.Total, item.Tax, item.AmountDue, item.IssueDate}, " "))
		}
	})
}
