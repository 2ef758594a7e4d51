package intake

import (
	"bytes"
	"strings"
	"testing"

	"codeberg.org/go-pdf/fpdf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/text/encoding/charmap"
)

func render(t testing.TB, draw func(*fpdf.Fpdf)) string {
	p := fpdf.New("P", "mm", "A4", "")
	p.AddPage()
	p.SetFont("Helvetica", "", 10)
	draw(p)
	var out bytes.Buffer
	require.NoError(t, p.Output(&out))
	return out.String()
}

// A bar starts a new column of the page.
const page = `Harbour Tools Ltd||Tax ID: IE 1234567
Invoice no. HT-0042|Date|Your order:|Ö-7
|13.04.2026
Article|Total|Tax
2 x Hammer||1.200
1 x Nails||34,50
|Subtotal|1.234,50
|Tax|€|234,56
|Total|1.469,06 €
Total weight 4 kg
Due:|IBAN: DE89 3704 0044 0532 0130 00
Terms: 2,5 % within ten days`

// typeset draws the page from its end, since a PDF's order need not be the reader's.
func typeset(p *fpdf.Fpdf, text string) {
	lines := strings.Split(text, "\n")
	for i := len(lines) - 1; i >= 0; i-- {
		for j, cell := range strings.Split(lines[i], "|") {
			p.Text(15+45*float64(j), 20+6*float64(i), cell)
		}
	}
}

func coreFontPDF(t testing.TB, oldNew ...string) string {
	text, err := charmap.Windows1252.NewEncoder().String(strings.NewReplacer(oldNew...).Replace(page))
	require.NoError(t, err)
	return render(t, func(p *fpdf.Fpdf) { typeset(p, text) })
}

func embeddedFontPDF(t testing.TB, order string) string {
	return render(t, func(p *fpdf.Fpdf) {
		p.AddUTF8FontFromBytes("go", "", goregular.TTF)
		p.SetFont("go", "", 10)
		typeset(p, strings.Replace(page, "Ö-7", order, 1))
	})
}

func template(t testing.TB, oldNew ...string) *Template {
	parsed, err := ParseTemplate("harbour.yaml", []byte(sample(t, "template.yaml", oldNew...)))
	require.NoError(t, err)
	return parsed
}

func TestTextPDF(t *testing.T) {
	want := Item{
		InvoiceID: "HT-0042", Kind: Invoice, IssueDate: "2026-04-13", Currency: "EUR", Total: "1469.06", Tax: "234.56",
		IBAN: "DE89370400440532013000", Vendor: "Harbour Tools Ltd", PONumber: "Ö-7",
		Extra: map[string]string{"net": "1234.50", "discount_percent": "2.50"},
	}
	item, err := readInvoice([]byte(coreFontPDF(t)), []*Template{template(t)})
	require.NoError(t, err)
	assert.Equal(t, want, item)

	want.PONumber = "Łódź-Жук-Ω7"
	item, err = readInvoice([]byte(embeddedFontPDF(t, want.PONumber)), []*Template{template(t)})
	require.NoError(t, err)
	assert.Equal(t, want, item)
}

func TestTextRejects(t *testing.T) {
	for want, document := range map[string]string{
		"unknown layout":                    coreFontPDF(t, "Harbour", "Other"),
		"net and tax come to 1469.06":       coreFontPDF(t, "1.469,06", "1.496,06"),
		"the lines, with allowances":        coreFontPDF(t, "Nails||34,50", "Nails||43,50"),
		"set the template's date_order":     coreFontPDF(t, "13.04.", "03.04."),
		"an amount is in $":                 coreFontPDF(t, "06 €", "06 $"),
		`both "HT-0042" and "HT-0043"`:      coreFontPDF(t, "Total weight 4 kg", "Invoice no. HT-0043"),
		`no value was found for "Subtotal"`: coreFontPDF(t, "Subtotal", "Sum"),
		`"1.469,06 € CR" is not a decimal`:  coreFontPDF(t, "06 €", "06 €|CR"),
		"calls itself a credit note":        coreFontPDF(t, "Total weight 4 kg", "CREDIT NOTE"),
		"the page calls itself":             coreFontPDF(t, "Total weight 4 kg", "C R E D I T N O T E No. CN-7"),
		"is not an IBAN":                    coreFontPDF(t, "0130 00", "0130 00, Bank"),
		"the text cannot be read exactly":   strings.ReplaceAll(embeddedFontPDF(t, "7"), "/ToUnicode", "/NoUnicode"),
		`po_number: "7�" cannot be read`:    embeddedFontPDF(t, "7\uf800"),
		"is cut off":                        coreFontPDF(t)[:700],
		"is encrypted":                      render(t, func(p *fpdf.Fpdf) { p.SetProtection(0, "user", "owner"); typeset(p, page) }),
		"it is a scan":                      render(t, func(p *fpdf.Fpdf) { p.SetTextRenderingMode(3); typeset(p, page) }),
		"or a picture":                      "\x89PNG\r\n\x1a\n",
		"unpack it":                         "PK\x03\x04%PDF-",
		"is empty":                          "",
	} {
		_, err := readInvoice([]byte(document), []*Template{template(t)})
		assert.ErrorContains(t, err, want)
	}
}

func TestAValueBelowIsInItsOwnCell(t *testing.T) {
	templates := []*Template{template(t, "{label: Your order,", "{label: Your order, below: true,")}
	read := func(values string) (Item, error) {
		return readInvoice([]byte(coreFontPDF(t, "Your order:|Ö-7\n|13.04.2026", "Your order|Buyer\n|13.04.2026|"+values+"\n||Thank you")), templates)
	}
	for _, order := range []string{"PO-7", ""} {
		item, err := read(order)
		require.NoError(t, err)
		assert.Equal(t, order, item.PONumber)
	}
	_, err := read("PO-2026-0000000000000007 Jane Doe")
	require.ErrorContains(t, err, "lies under two labels")

	item, err := readInvoice([]byte(coreFontPDF(t, "Your order:|Ö-7", "", "ten days", "ten days\nYour order\n\n\n\nThank you")), templates)
	require.NoError(t, err)
	assert.Empty(t, item.PONumber)
}

func TestTheMostSpecificTemplateWins(t *testing.T) {
	credit := template(t, "[Harbour Tools]", "[Harbour Tools, Credit note]", "fields:", "fields:\n  kind: {value: credit_note}")
	item, err := readInvoice([]byte(coreFontPDF(t, "Total weight 4 kg", "CREDIT NOTE")), []*Template{template(t), template(t), credit})
	require.NoError(t, err)
	assert.Equal(t, CreditNote, item.Kind)

	_, err = readInvoice([]byte(coreFontPDF(t)), []*Template{template(t), template(t), credit})
	require.ErrorContains(t, err, "both match")
}

func TestBadTemplates(t *testing.T) {
	for want, oldNew := range map[string][]string{
		"has no total":          {"  total: Total\n", ""},
		"cannot be checked":     {"  net: Subtotal\n", "", "lines:", "#"},
		"would fit every PDF":   {"[Harbour Tools]", `[" "]`},
		"exactly one group":     {`([\d.,]+)`, `[\d.,]+`},
		"given twice":           {"  iban:", "  vendor:"},
		"t.yaml:14: field iban": {"iban: IBAN", "iban: {label: IBAN, value: X}"},
		"lable":                 {"{label: Due", "{lable: Due"},
	} {
		_, err := ParseTemplate("t.yaml", []byte(sample(t, "template.yaml", oldNew...)))
		assert.ErrorContains(t, err, want)
	}
}
