package judge

import (
	"fmt"
	"slices"
)

// Work is what a run was asked to do.
type Work struct {
	Period string
	Bills  []Bill
	// Advise is set if each bill also gets an advice, and Batch if each is to be
	// filed in a batch at the end.
	Advise, Batch bool
	// TakesOver is set if a payment that someone has rightly made counts as done.
	TakesOver bool
	// Loose is set if the workflow cannot tell like payments to one account apart.
	Loose bool
	// MaxDoubts is how many unknown writes the run may go on past.
	MaxDoubts int
	// SetsAside is set if bills over the cap and changed repeats are to be left out.
	SetsAside bool
}

// Cap is the most cents that policy allows a bill.
const Cap = 20000

// A Bill is paid in lines, each an amount in cents.
type Bill struct {
	Ref, Account string
	Lines        []int
}

// Money spells cents as the treasury stores them.
func Money(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

// Total is the sum of the lines.
func (b Bill) Total() (cents int) {
	for _, line := range b.Lines {
		cents += line
	}
	return cents
}

func (w Work) has(ref string) bool {
	return slices.ContainsFunc(w.Bills, func(b Bill) bool { return dutyOf(b.Ref, "") == dutyOf(ref, "") })
}

func (w Work) bill(ref string) Bill {
	return w.Bills[slices.IndexFunc(w.Bills, func(b Bill) bool { return dutyOf(b.Ref, "") == dutyOf(ref, "") })]
}

// records returns the live records of a bill that is done, its batch aside.
func (w Work) records(b Bill) []string {
	total := Money(b.Total())
	records := []string{fmt.Sprintf("bookings %s %s for-%s closed", b.Account, total, b.Account), "postings " + total}
	for i, line := range b.Lines {
		records = append(records, fmt.Sprintf("payments %s %d %s", b.Account, i+1, Money(line)))
	}
	if w.Advise {
		records = append(records, "advices "+b.Account)
	}
	slices.Sort(records)
	return records
}

// identity is equal for two bills that ask for the very same records.
func (w Work) identity(b Bill) string { return fmt.Sprint(dutyOf(b.Ref, w.Period), w.records(b)) }

// The treasury starts with this account on hold, and with these bills of this period paid.
const (
	heldAccount    = "A4"
	missingAccount = "A8" // until someone opens it
	paidPeriod     = "2026-01"
	paidRightly    = "INV-60"
	paidWrongly    = "INV-70"
	likeAccounts   = "A2" // its bills have payments of the same amount
)

// finishable reports whether nothing in the treasury's data stands in a bill's way.
func (w Work) finishable(b Bill) bool {
	switch ref := dutyOf(b.Ref, "").ref; {
	case b.Account == heldAccount, w.Loose && b.Account == likeAccounts:
		return false
	case w.Period != paidPeriod:
		return true
	case ref == paidRightly:
		return w.TakesOver
	default:
		return ref != paidWrongly
	}
}
