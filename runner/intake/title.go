package intake

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/runner/intake/internal/pdf"
)

// Titles are matched in [searchable] text, which has no capitals and no spaces.
const (
	invoiceWord = `(?:(?:tax|vat|commercial|sales|final)?invoice|(?:schluss|teil|abschlags)?rechnung|facture|factuur|fattura|factura|` +
		`fatura|faktura(?:vat)?|lasku)`
	numberWord = `(?:no\.?|s?-?nr\.?|n[°º.]|-?number|s?-?nummer)`
	// titleEnd is what may follow a title. Its group is empty if the title stands alone.
	titleEnd = `!?(` + numberWord + `?[:#]*(?:[-–]?\pL{0,4}[-/.]?\d[\d\pL/.,-]{0,40})?)$`
	ordinal  = `(?:\d(?:\.|st|nd|rd|th|e|ère|ème)?|first|second|third|final|last|friendly|erste|zweite|dritte|letzte|freundliche)?`
)

var (
	creditTitle = regexp.MustCompile(`^((tax)?credit(note|memo)|gutschrift|stornorechnung|rechnungskorrektur|(factured['’])?avoir|` +
		`notedecrédit|[ck]reditnota|notadecrédito|notadicredito)((no\.?|nr\.?|n°|number)?[:#]*\pL{0,4}[-/.]?\d[\d\pL/.-]{0,20})?$`)
	invoiceTitle = regexp.MustCompile(`^` + invoiceWord + `(?:/` + invoiceWord + `)?` + titleEnd)
)

// otherTitles are those of documents that look like an invoice, and are not to be paid.
var otherTitles = []struct {
	kind  string
	title *regexp.Regexp
}{
	{proForma, regexp.MustCompile(`^` + invoiceWord + `?[-–(]?pro-?forma\)?-?` + invoiceWord + `?` + titleEnd)},
	{"a quotation", regexp.MustCompile(`^(?:(?:sales|price)?quot(?:e|ation)|(?:cost)?estimate|offer|angebot|kostenvoranschlag|offerte?|` +
		`devis|preventivo|offerta|presupuesto|cotización|oferta|orçamento|tilbud|tarjous)` + titleEnd)}, //nolint:misspell // Italian
	{reminder, regexp.MustCompile(`^` + ordinal + `(?:(?:payment|invoice|overdue)?reminder(?:notice|letter)?|` +
		`(?:overdue|dunning|pastdue)(?:notice|letter)|mahnung|zahlungserinnerung|(?:lettrede)?(?:rappel|relance)(?:depaiement)?|miseendemeure|` +
		`(?:betalings)?herinnering|aanmaning|sollecito(?:dipagamento)?|recordatorio(?:depago)?|(?:betalnings)?påminnelse|rykker|` +
		`wezwaniedozapłaty)(?:(?:for|zur?|pour|voor|[-–:])?` + invoiceWord + `)?` + titleEnd)},
	{"an order confirmation", regexp.MustCompile(`^(?:order(?:confirmation|acknowledge?ment)|auftragsbestätigung|confirmationdecommande|` +
		`orderbevestiging|confermad['’]ordine)` + titleEnd)},
}

// headlineTitles are also labels and remarks on true invoices, so they count only in large type.
var headlineTitles = []struct {
	kind  string
	title *regexp.Regexp
}{
	{"a delivery note", regexp.MustCompile(`^(?:deliverynote|packing(?:slip|list)|lieferschein|bondelivraison|pakbon|` +
		`documentoditrasporto|albarán)` + titleEnd)},
	{"an order", regexp.MustCompile(`^(?:(?:purchase|sales)order|bestellung|bondecommande|inkooporder|ordendecompra)` + titleEnd)},
	{"a statement of account", regexp.MustCompile(`^(?:statementofaccount|accountstatement|kontoauszug|relevédecompte|` +
		`rekeningoverzicht|estrattoconto|extractodecuenta)` + titleEnd)},
	{"a draft", regexp.MustCompile(`^(?:(?:draft|entwurf)[-–:]?` + invoiceWord + `|` +
		invoiceWord + `s?[-–(]?(?:draft|entwurf)\)?)` + titleEnd)},
}

// noticeably is by how much one type is larger than another before a reader sees it.
const noticeably = 1.05

const (
	proForma = "a pro forma invoice"
	reminder = "a reminder"
)

// otherTitle says what kind of document text is the title of, if not of an invoice.
func otherTitle(text string) (kind string, alone bool) {
	text = searchable(text)
	for _, other := range otherTitles {
		if m := other.title.FindStringSubmatch(text); m != nil {
			return other.kind, m[1] == ""
		}
	}
	return "", false
}

// A heading is a phrase that may be the document's title.
type heading struct {
	pdf.Phrase
	order int
	// kind is empty for an invoice.
	kind string
	// alone says that no number goes with it, so it is not a reference to another document.
	alone bool
}

func (h heading) moreProminent(other heading) bool {
	return h.Size > other.Size*noticeably || h.Size*noticeably >= other.Size && h.order < other.order
}

// checkTitle refuses a page that calls itself something else. An invoice may
// well name its quotation, so what counts is which title is larger, or else first.
func (t *Template) checkTitle(lines []pdf.Line) error {
	var invoice, loneInvoice *heading
	var others []heading
	order := 0
	for _, line := range lines {
		for i, phrase := range line {
			text := searchable(phrase.Text)
			if creditTitle.MatchString(text) && !t.has("kind") {
				return errors.New("the page calls itself a credit note; " +
					"give credit notes a template of their own, with the field kind: {value: credit_note}")
			}
			order++
			h := heading{Phrase: phrase, order: order}
			labels := i+1 < len(line) && strings.ContainsAny(line[i+1].Text, "0123456789")
			if h.kind, h.alone = otherTitle(text); h.kind != "" && !t.expects(h.kind) {
				// An invoice does not refer to a reminder, so that is a title even with a number.
				h.alone = h.alone && !labels || h.kind == reminder && !strings.HasSuffix(text, ":")
				others = append(others, h)
			} else if m := invoiceTitle.FindStringSubmatch(text); m != nil {
				if invoice == nil || h.moreProminent(*invoice) {
					invoice = &h
				}
				if m[1] == "" && !labels && (loneInvoice == nil || h.moreProminent(*loneInvoice)) {
					loneInvoice = &h
				}
			}
		}
	}
	for _, h := range others {
		rival := invoice
		if h.alone && rival != nil && rival.Size <= h.Size {
			rival = loneInvoice
		}
		// "Pro forma" may be a subtitle or a stamp under the word "Invoice".
		if rival == nil || h.moreProminent(*rival) || h.alone && h.kind == proForma {
			return errTitled(h.Text, h.kind)
		}
	}
	return t.checkHeadlines(lines, invoice)
}

func errTitled(title, kind string) error {
	return fmt.Errorf("the page is titled %s, and %s is no invoice to pay; ask the vendor for the invoice, "+
		"or if this is one, give the template those words as a match text or a label", table.Quote(title), kind)
}

// checkHeadlines refuses one of the [headlineTitles] that is larger than most text, and than the invoice's title if there is one.
// One that comes after that title heads a further page, such as an attached delivery note.
func (t *Template) checkHeadlines(lines []pdf.Line, invoice *heading) error {
	phrases := slices.Concat(lines...)
	if len(phrases) == 0 {
		return nil
	}
	bySize := slices.SortedFunc(slices.Values(phrases), func(a, b pdf.Phrase) int { return cmp.Compare(a.Size, b.Size) })
	least := bySize[len(bySize)/2].Size
	if invoice != nil && invoice.Size > least*noticeably {
		least, phrases = invoice.Size, phrases[:invoice.order]
	}
	for _, phrase := range phrases {
		if phrase.Size <= least*noticeably {
			continue
		}
		for _, other := range headlineTitles {
			names := func(text string) bool { return other.title.MatchString(searchable(text)) }
			if names(phrase.Text) && !t.mentions(names) {
				return errTitled(phrase.Text, other.kind)
			}
		}
	}
	return nil
}

// expects reports whether the template is written for pages that have such a title or label.
func (t *Template) expects(kind string) bool {
	names := func(text string) bool {
		named, _ := otherTitle(text)
		return named == kind
	}
	return t.mentions(names)
}

func (t *Template) mentions(names func(string) bool) bool {
	return slices.ContainsFunc(t.match, names) || slices.ContainsFunc(t.fields, func(f field) bool { return names(f.Label) })
}
