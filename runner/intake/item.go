package intake

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/internal/table"
)

// The kinds of item.
const (
	Invoice    = "invoice"
	CreditNote = "credit_note"
)

// An Item is one invoice or credit note. Amounts are as the document states
// them, spelled 1234.50; dates are ISO. What it does not state is empty.
type Item struct {
	InvoiceID string
	Kind      string
	IssueDate string
	Currency  string
	// Total includes Tax. AmountDue is what is left after prepayments, withheld tax and rounding.
	Total     string
	Tax       string
	AmountDue string
	DueDate   string
	IBAN      string
	Vendor    string
	PONumber  string
	// SHA256 is the digest of the document, not of the mail around it.
	SHA256 string
	Source string
	// MailFrom is the address that the outermost mail claims to be from.
	MailFrom string
	// Extra holds a template's own fields. Of an XML invoice it holds type_code and
	// payment_means, and those of payee, bank, payment_reference and withheld that it states.
	Extra map[string]string
}

func (i *Item) standardFields() map[string]*string {
	return map[string]*string{
		"invoice_id": &i.InvoiceID, "kind": &i.Kind, "issue_date": &i.IssueDate, "currency": &i.Currency,
		"total": &i.Total, "tax": &i.Tax, "amount_due": &i.AmountDue, "due_date": &i.DueDate, "iban": &i.IBAN,
		"vendor": &i.Vendor, "po_number": &i.PONumber, "sha256": &i.SHA256, "source": &i.Source, "mail_from": &i.MailFrom,
	}
}

// Fields returns every value, under its name in a worklist.
func (i Item) Fields() map[string]string {
	fields := map[string]string{"payee": "", "bank": "", "payment_reference": "", "withheld": ""}
	maps.Copy(fields, i.Extra)
	for name, value := range i.standardFields() {
		fields[name] = *value
	}
	return fields
}

// MarshalJSON writes the item's [Item.Fields].
func (i Item) MarshalJSON() ([]byte, error) { return json.Marshal(i.Fields()) }

// check refuses an item that could not be booked.
func (i Item) check() error {
	for _, f := range []struct{ name, value string }{
		{"number", i.InvoiceID}, {"date", i.IssueDate}, {"vendor", i.Vendor}, {"currency", i.Currency}, {"total", i.Total},
	} {
		if f.value == "" {
			return fmt.Errorf("the invoice states no %s; ask the vendor for a corrected one", f.name)
		}
	}
	if !currencyCode.MatchString(i.Currency) {
		return fmt.Errorf("the currency %s is not a three-letter code; ask the vendor for a corrected invoice, or give the template's currency a value", table.Quote(i.Currency))
	}
	return nil
}

var (
	currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)
	ibanShape    = regexp.MustCompile(`^[A-Z]{2}\d\d[A-Z0-9]{10,30}$`)
)

func compactIBAN(text string) string { return strings.ToUpper(strings.Join(strings.Fields(text), "")) }

// money spells an amount with two places, or more if it needs them.
func money(d decimal.Decimal) string {
	if d.Equal(d.Truncate(2)) {
		return d.StringFixed(2)
	}
	return d.String()
}
