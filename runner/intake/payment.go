package intake

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// An account is one way to pay that an XML invoice offers.
type account struct{ number, bank string }

// pay notes whom to pay, and how. An IBAN is preferred to any other account.
func (x *xmlInvoice) pay(accounts []account, payee, reference string) {
	var chosen account
	for _, a := range accounts {
		if iban := compactIBAN(a.number); ibanShape.MatchString(iban) {
			chosen = account{iban, a.bank}
			break
		}
		if chosen.number == "" && a.number != "" {
			chosen = account{strings.Join(strings.Fields(a.number), ""), a.bank}
		}
	}
	x.item.IBAN = chosen.number
	x.note("bank", chosen.bank)
	x.note("payee", payee)
	x.note("payment_reference", reference)
}

func (x *xmlInvoice) note(field, value string) {
	if value != "" {
		x.item.Extra[field] = value
	}
}

// A term is one of an invoice's terms of payment. Its dates are ISO, or empty.
type term struct {
	due, description string
	discounted       bool
	// discountEnds is the last day of the discount, where the term states that apart from its due date.
	discountEnds string
}

var discountWord = regexp.MustCompile(`(?i)skonto|discount|escompte|korting|sconto|descuento`)

// dueDate is the day by which the full amount is due. A date that may be only the end of a discount is not that.
func dueDate(terms []term, issued string) string {
	var described, afterDiscount string
	for _, t := range terms {
		switch {
		case t.due == "":
		case t.discounted:
			if t.discountEnds > issued && t.due > t.discountEnds {
				afterDiscount = max(afterDiscount, t.due)
			}
		case discountWord.MatchString(t.description):
			// Most profiles have only words for a discount, and give the net date beside them.
			described = max(described, t.due)
		default:
			return t.due
		}
	}
	return cmp.Or(described, afterDiscount)
}

// addDays returns an ISO date that is some days later.
func addDays(date string, days amount) string {
	day, err := time.Parse(time.DateOnly, date)
	if err != nil {
		return ""
	}
	return day.AddDate(0, 0, int(days.IntPart())).Format(time.DateOnly)
}
