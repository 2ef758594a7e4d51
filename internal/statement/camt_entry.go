package statement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/internal/table"
)

// A camtEntry is an Ntry element, as the bank wrote it.
type camtEntry struct {
	amount                      camtAmount
	direction, reversal, status string
	booked, valued              string
	reference, batchReference   string
	batchSize                   int
	description                 []string
	details                     []camtDetail
}

// A camtDetail is a TxDtls element: one transaction of an entry.
type camtDetail struct {
	// amounts are the places where banks state the amount, the likeliest first.
	amounts                                          [4]camtAmount
	direction                                        string
	endToEnd, reference, instruction, batchReference string
	debtor, creditor                                 party
	remittance, paymentReferences, description       []string
	returned                                         bool
}

type camtAmount struct{ text, currency string }

var (
	camtDecimal  = regexp.MustCompile(`^\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})$`)
	currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)
)

// signed goes by the direction alone. That of a reversal is already the reverse of the entry that it undoes.
func (a camtAmount) signed(direction string) (decimal.Decimal, error) {
	switch {
	case !camtDecimal.MatchString(a.text):
		return decimal.Zero, fmt.Errorf("the amount %s is not a number without a sign, such as 1234.50", table.Quote(a.text))
	case !currencyCode.MatchString(a.currency):
		return decimal.Zero, fmt.Errorf("the currency %s is not a three-letter code", table.Quote(a.currency))
	case direction == "CRDT":
		return decimal.RequireFromString(a.text), nil
	case direction == "DBIT":
		return decimal.RequireFromString(a.text).Neg(), nil
	}
	return decimal.Zero, fmt.Errorf("CdtDbtInd is %s, and neither CRDT nor DBIT", table.Quote(direction))
}

// camtDate takes the day as the bank wrote it, whatever time and zone follow.
func camtDate(text string) (string, error) {
	day := text[:min(len(text), len(time.DateOnly))]
	_, err := time.Parse(time.DateOnly, day)
	if rest := text[len(day):]; text != "" && (err != nil || rest != "" && !strings.Contains("TZ+- ", rest[:1])) {
		return "", fmt.Errorf("%s is not a date such as 2026-03-13", table.Quote(text))
	}
	return day, nil
}

func (c *camtEntry) addTo(s *statement) {
	if c.status == "PDNG" || c.status == "INFO" || c.status == "FUTR" {
		s.unbooked++
		return
	}
	e, err := c.read(s.account)
	if err != nil {
		s.fail("entry %d: %w", len(s.entries)+s.unbooked+1, err)
		return
	}
	s.entries = append(s.entries, e)
}

func (c *camtEntry) read(account string) (*entry, error) {
	if c.status != "BOOK" {
		return nil, fmt.Errorf("the status %s does not say whether it is booked", table.Quote(c.status))
	}
	amount, amountErr := c.amount.signed(c.direction)
	booked, bookedErr := camtDate(c.booked)
	valued, valuedErr := camtDate(c.valued)
	if err := cmp.Or(amountErr, bookedErr, valuedErr); err != nil {
		return nil, err
	}
	if booked == "" && valued == "" {
		return nil, errors.New("it has neither a booking date nor a value date")
	}
	e := &entry{amount: amount, reference: reference(c.reference)}
	whole := Item{
		Amount: money(amount), Currency: c.amount.currency, BookingDate: booked, ValueDate: valued, Reversal: isTrue(c.reversal),
		BankReference: e.reference, CustomerReference: reference(c.batchReference), Description: joined(c.description),
	}
	// A lone detail is the entry itself, even if charges or an exchange make its amount differ, unless it is one of a batch.
	if len(c.details) == 1 && (c.batchSize <= 1 || c.details[0].amounts == [4]camtAmount{} || c.split(amount) != nil) {
		e.items = []*Item{c.details[0].describe(whole, amount, account)}
		e.reference = cmp.Or(e.reference, e.items[0].BankReference)
		if c.split(amount) == nil {
			c.qualifyLoneDetail(e)
		}
		return e, nil
	}
	for i, part := range c.split(amount) {
		whole.Amount = money(part)
		e.items = append(e.items, c.details[i].describe(whole, part, account))
	}
	if len(e.items) == 0 {
		e.items, e.unsplit = []*Item{new(whole)}, len(c.details) > 0
	}
	return e, nil
}

// qualifyLoneDetail is for an entry whose only detail does not state the amount booked.
func (c *camtEntry) qualifyLoneDetail(e *entry) {
	d, item := &c.details[0], e.items[0]
	if stated, err := inCurrency(d.amounts[:], c.amount.currency).signed(c.direction); err == nil && !stated.Equal(e.amount) {
		e.instructed = money(stated)
	}
	// A batch's detail may be about the whole of it, or about its first payment, whose payee did not get the total.
	if c.batchSize > 1 && (item.Counterparty != "" || item.CounterpartyAccount != "" || item.EndToEndID != "") {
		item.Counterparty, item.CounterpartyAccount, item.EndToEndID, item.Remittance, item.PaymentReference = "", "", "", "", ""
		e.unsplit = true
	}
}

// split returns the amount of each detail if they add up to the total, and otherwise nil.
func (c *camtEntry) split(total decimal.Decimal) []decimal.Decimal {
	for first := range len(camtDetail{}.amounts) {
		var parts []decimal.Decimal
		var sum decimal.Decimal
		for i := range c.details {
			d := &c.details[i]
			part, err := inCurrency(d.amounts[first:], c.amount.currency).signed(cmp.Or(d.direction, c.direction))
			if err != nil {
				return nil
			}
			parts, sum = append(parts, part), sum.Add(part)
		}
		if sum.Equal(total) {
			return parts
		}
	}
	return nil
}

func inCurrency(amounts []camtAmount, currency string) camtAmount {
	for _, a := range amounts {
		if a.currency == currency {
			return a
		}
	}
	return camtAmount{}
}

// describe adds what the detail says to what its entry says.
func (d *camtDetail) describe(item Item, amount decimal.Decimal, account string) *Item {
	item.Reversal = item.Reversal || d.returned
	other := counterparty(d.debtor, d.creditor, amount.IsNegative(), item.Reversal, account)
	item.Counterparty, item.CounterpartyAccount = tidy(other.name), compact(other.account)
	item.EndToEndID, item.PaymentReference = reference(d.endToEnd), joined(d.paymentReferences)
	item.Remittance = cmp.Or(joined(d.remittance), item.PaymentReference)
	item.CustomerReference = cmp.Or(reference(d.instruction), reference(d.batchReference), item.CustomerReference)
	item.BankReference = cmp.Or(reference(d.reference), item.BankReference)
	item.Description = cmp.Or(joined(d.description), item.Description)
	return &item
}
