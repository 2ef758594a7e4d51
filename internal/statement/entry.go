package statement

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
)

// A statement is what either format says of one account for one period, or one page of that.
type statement struct {
	file, source  string
	name, account string
	// sequence is the bank's number for the statement, and page counts from 1. Either may be 0 for unknown.
	sequence, page int
	// laterPage and morePages say that the statement began on another page, and that it goes on.
	laterPage, morePages bool
	format               format
	// opening and closing hold the booked balances by currency.
	opening, closing map[string]decimal.Decimal
	entries          []*entry
	unbooked         int
	// statedEntries is the count in the bank's own summary, or 0 if there is none.
	statedEntries int
	// firstDay and lastDay span the entries.
	firstDay, lastDay string
	// err is the first fault, which rejects this statement and no other.
	err error
}

// An entry is one booking on the account: a single transaction, or a batch.
type entry struct {
	amount decimal.Decimal
	// reference is the bank's own for the entry.
	reference string
	// items holds the transactions of a batch that was split, and otherwise one item.
	items []*Item
	// unsplit says that the entry has details of several transactions, which do not add up to it.
	unsplit bool
	// instructed is the amount of the entry's only transaction, if that is not the amount booked.
	instructed string
	// foundIn is the set of formats whose statements hold the entry.
	foundIn format
	key     key
}

func (s *statement) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *statement) hasBalances() bool { return len(s.opening) > 0 && len(s.closing) > 0 }

// checkBalances requires that the entries lead from the opening to the closing balance, in each currency.
func (s *statement) checkBalances() error {
	if !s.hasBalances() {
		return nil
	}
	sums := map[string]decimal.Decimal{}
	for _, e := range s.entries {
		currency := e.items[0].Currency
		sums[currency] = sums[currency].Add(e.amount)
	}
	for _, amounts := range []map[string]decimal.Decimal{s.opening, s.closing, sums} {
		for _, currency := range slices.Sorted(maps.Keys(amounts)) {
			opening, opens := s.opening[currency]
			closing, closes := s.closing[currency]
			switch computed := opening.Add(sums[currency]); {
			case !opens:
				return fmt.Errorf("it has amounts in %s, but no opening balance in that currency", currency)
			case !closes:
				return fmt.Errorf("it opens in %s, but has no closing balance in that currency", currency)
			case !computed.Equal(closing):
				return fmt.Errorf("the opening balance of %s %s and entries of %s come to %s, but the closing balance is %s",
					money(opening), currency, money(sums[currency]), money(computed), money(closing))
			}
		}
	}
	return nil
}

// lacksEntries reports whether the bank's summary counts more than is there. Some banks count pending entries or
// the transactions of a batch, and a summary may cover all pages.
func (s *statement) lacksEntries() bool {
	held := s.unbooked
	for _, e := range s.entries {
		held += len(e.items)
	}
	return s.statedEntries > held && !s.laterPage && !s.morePages
}

type party struct{ name, account string }

// counterparty is the creditor of a debit and the debtor of a credit. In a
// reversal most banks keep the roles of the original payment and some swap
// them, so a side that has the statement's own account is ruled out.
func counterparty(debtor, creditor party, debit, reversal bool, account string) party {
	likely, other := debtor, creditor
	if debit != reversal {
		likely, other = other, likely
	}
	isOwn := func(p party) bool { return compact(p.account) == account }
	if isOwn(likely) && other != (party{}) && !isOwn(other) || reversal && likely == (party{}) && !isOwn(other) {
		return other
	}
	return likely
}

// money spells an amount with two places, or more if it needs them.
func money(d decimal.Decimal) string {
	whole, fraction, _ := strings.Cut(d.String(), ".")
	return whole + "." + fraction + "00"[min(len(fraction), 2):]
}

var ibanShape = regexp.MustCompile(`^[A-Z]{2}\d\d[A-Z0-9]{10,30}$`)

// tidy puts one space between words.
func tidy(text string) string { return strings.Join(strings.Fields(text), " ") }

func joined(texts []string) string { return tidy(strings.Join(texts, " ")) }

// compact makes spacing and case irrelevant.
func compact(text string) string { return strings.ToUpper(strings.Join(strings.Fields(text), "")) }

// reference drops what banks write where they have none.
func reference(text string) string {
	switch compact(text) {
	case "NOTPROVIDED", "NONREF", "NOREF", "N/A":
		return ""
	}
	if strings.Trim(text, "0 ") == "" {
		return ""
	}
	return strings.TrimSpace(text)
}
