package worklist

import (
	"slices"

	"github.com/countersign/countersign/gate"
)

// A match says how well an amount is explained by the amounts next to it.
type match uint8

const (
	unmatched match = iota
	// loose is a sum that chance often gives: of one row, or of rows that start nowhere in particular.
	loose
	// firm is the sum or running balance of two or more rows, from the file's start or from another total.
	firm
)

// unitsOf returns each row's value in its smallest unit. Only equality matters, so a huge one may wrap around.
func unitsOf(rows []gate.Row, field string) []int64 {
	units := make([]int64, len(rows))
	for i, row := range rows {
		text := row[field].Text
		for _, digit := range []byte(text) {
			if '0' <= digit && digit <= '9' {
				units[i] = units[i]*10 + int64(digit-'0')
			}
		}
		if text != "" && text[0] == '-' {
			units[i] = -units[i]
		}
	}
	return units
}

// bySide returns the debits alone and the credits alone, with 0 in the other rows, since statements total each by itself.
// It returns nothing if all amounts are on one side.
func bySide(amounts []int64) [][]int64 {
	if slices.Min(amounts) >= 0 || slices.Max(amounts) <= 0 {
		return nil
	}
	debits, credits := make([]int64, len(amounts)), make([]int64, len(amounts))
	for i, amount := range amounts {
		debits[i], credits[i] = min(amount, 0), max(amount, 0)
	}
	return [][]int64{debits, credits}
}

// sideTotal finds, among the first two and the last two rows, one that is the sum of four or more others on its side.
func sideTotal(side []int64) (row int, found bool) {
	var sum int64
	rows := 0
	for _, amount := range side {
		if amount != 0 {
			sum, rows = sum+amount, rows+1
		}
	}
	for _, i := range []int{0, 1, len(side) - 2, len(side) - 1} {
		if rows > 4 && sum == 2*side[i] {
			return i, true
		}
	}
	return 0, false
}

// A tally adds up rows, and remembers where a total could start.
type tally struct {
	sum  int64
	rows int
	// starts holds, for the sum at each such place, the rows that had been added.
	starts map[int64]int
}

func newTally() *tally { return &tally{starts: map[int64]int{0: 0}} }

func (t *tally) mark() { t.starts[t.sum] = t.rows }

func (t *tally) add(amount int64) { t.sum, t.rows = t.sum+amount, t.rows+1 }

// match accepts either sign, since a balancing row has the opposite one.
func (t *tally) match(amount int64) match {
	best := unmatched
	for _, start := range []int64{t.sum - amount, t.sum + amount} {
		if rows, ok := t.starts[start]; ok && t.rows-rows >= 2 {
			return firm
		} else if ok {
			best = loose
		}
	}
	return best
}

// matchSums finds the odd rows that are explained by the rows above them, or by those below.
func matchSums(amounts []int64, odd []oddity) []match {
	matches := make([]match, len(amounts))
	for _, upwards := range []bool{false, true} {
		// A grand total leaves out the subtotals, and a balance carries on from the last one. So both are kept.
		all, items, anywhere := newTally(), newTally(), newTally()
		for n := range amounts {
			i := n
			if upwards {
				i = len(amounts) - 1 - n
			}
			amount, m := amounts[i], unmatched
			if amount == 0 {
				continue
			}
			if odd[i] != 0 {
				m = max(all.match(amount), items.match(amount), min(anywhere.match(amount), loose))
				matches[i] = max(matches[i], m)
			}
			if m != unmatched || odd[i]&^blankCell != 0 {
				all.addBoundary(amount, true)
				items.addBoundary(amount, m == unmatched)
			} else {
				all.add(amount)
				items.add(amount)
			}
			anywhere.add(amount)
			anywhere.mark()
		}
	}
	return matches
}

// addBoundary takes a row that may be a total or an opening balance. A later total starts
// with it or after it, and a later balance may be what is left of it.
func (t *tally) addBoundary(amount int64, counts bool) {
	t.mark()
	if counts {
		t.starts[t.sum+2*amount] = t.rows
		t.add(amount)
		t.mark()
	}
}
