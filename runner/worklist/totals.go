package worklist

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

// An oddity is the ways in which a row is unlike the others.
type oddity uint8

const (
	blankCell    oddity = 1 << iota // it leaves empty a column that others fill
	otherKeyForm                    // its key is built differently
	keyNoDigit                      // its key has no digit, and theirs have
	totalWord                       // a cell says total, balance or the like
)

// A trait is one oddity in one column.
type trait struct {
	oddity oddity
	column int
}

// A verdict is what becomes of a row that may be a total.
type verdict uint8

const (
	accept verdict = iota
	warn
	refuse
)

// checkTotals finds subtotals, totals and balances. Neither its amount nor its looks
// alone refuses a row: an invoice may happen to be for the sum of two others.
func (r *reader) checkTotals(records []record, rows []gate.Row) {
	if r.spec.Format.NoTotals || len(records) < 2 {
		return
	}
	traits := r.traitsOf(records)
	odd, rare := make([]oddity, len(records)), make([]oddity, len(records))
	for t, having := range traits {
		for _, i := range having {
			odd[i] |= t.oddity
			if len(having) <= 2 {
				rare[i] |= t.oddity
			}
		}
	}
	verdicts := make([]verdict, len(records))
	for _, field := range r.amountFields() {
		r.judgeSums(unitsOf(rows, field), records, traits, odd, verdicts)
	}
	var doubtful []string
	for i, rec := range records {
		switch max(verdicts[i], r.judgeLooks(records, i, odd[i], rare[i])) {
		case warn:
			doubtful = append(doubtful, rec.place())
		case refuse:
			if !r.refuseTotal(rec) {
				return
			}
		}
	}
	if doubtful != nil {
		r.warn("what may be a total or a balance is read as an item: " + some(doubtful) + "; if it is one, " + howToSkip +
			", and if the file has none, set items.format.no_totals")
	}
}

func (r *reader) refuseTotal(rec record) bool {
	position := max(0, slices.IndexFunc(r.spec.Fields, func(f gate.Field) bool { return slices.Contains(r.spec.Key, f.Name) }))
	return r.report(rec, header(r.spec.Fields[position]), fmt.Errorf(
		"%s looks like a totals row or a balance, not an item; remove it, or %s; if the file has no such rows, set items.format.no_totals",
		table.Quote(trim(rec.cells[position].Text)), howToSkip))
}

// amountFields returns the decimal fields, or if there are none the integers, which may be cents.
func (r *reader) amountFields() (names []string) {
	for _, t := range []gate.Type{gate.Decimal, gate.Integer} {
		for _, f := range r.spec.Fields {
			if f.Type == t && (t == gate.Decimal || !slices.Contains(r.spec.Key, f.Name)) {
				names = append(names, f.Name)
			}
		}
		if names != nil {
			break
		}
	}
	return names
}

// judgeSums raises the verdicts on the rows whose amount is a sum, by how odd they are.
func (r *reader) judgeSums(amounts []int64, records []record, traits map[trait][]int, odd []oddity, verdicts []verdict) {
	var sum int64
	for _, amount := range amounts {
		sum += amount
	}
	// The sum of all the others is suspect by itself, unless few rows and like keys speak for chance.
	for _, i := range []int{0, len(amounts) - 1} {
		others, key := len(amounts)-1, r.keyText(records[i])
		if amounts[i] != 0 && sum == 2*amounts[i] && (others >= 4 || others >= 2 && key != "" && !hasDigit(key)) {
			verdicts[i] = max(verdicts[i], warn)
		}
	}
	sides := bySide(amounts)
	for _, side := range sides {
		if i, found := sideTotal(side); found {
			verdicts[i] = max(verdicts[i], warn)
		}
	}
	if len(traits) == 0 {
		return
	}
	matches := matchSums(amounts, odd)
	for _, side := range sides {
		for i, m := range matchSums(side, odd) {
			if m == firm {
				matches[i] = firm
			}
		}
	}
	telling := tellingOddities(traits, amounts, matches)
	const labelled = keyNoDigit | totalWord
	prices := map[int64]int{}
	for i, amount := range amounts {
		if telling[i]&labelled == 0 {
			prices[amount]++
		}
	}
	for i, m := range matches {
		if m == unmatched {
			continue
		}
		// Where a few prices recur, they add up to one another by chance. Each item with the same amount is a doubt.
		doubts := prices[amounts[i]]
		if telling[i]&labelled == 0 {
			doubts--
		}
		if m == loose {
			doubts = max(doubts, 1)
		}
		weight, most := r.weigh(records[i], telling[i]), refuse
		if telling[i]&totalWord != 0 {
			doubts = min(doubts, 1)
		} else if doubts > 0 {
			most = warn
		}
		verdicts[i] = max(verdicts[i], verdict(min(max(weight-doubts, 0), int(most))))
	}
}

// tellingOddities keeps the traits of which nearly every bearer is a sum. An empty memo is seldom one of them.
func tellingOddities(traits map[trait][]int, amounts []int64, matches []match) []oddity {
	telling := make([]oddity, len(amounts))
	for t, having := range traits {
		misses, allowed := 0, len(having)/10
		if t.oddity == totalWord {
			allowed++
		}
		for _, i := range having {
			if amounts[i] != 0 && matches[i] == unmatched {
				misses++
			}
		}
		if misses > allowed {
			continue
		}
		for _, i := range having {
			telling[i] |= t.oddity
		}
	}
	return telling
}

// weigh counts the signs that a row is no item. A key that is a label and not a number counts twice.
func (r *reader) weigh(rec record, o oddity) int {
	weight := bits.OnesCount8(uint8(o))
	if o&keyNoDigit != 0 || o&totalWord != 0 && r.keyIsTotalLabel(rec) {
		weight++
	}
	return weight
}

var bareTotal = regexp.MustCompile(`(?i)^((grand |sub-? ?)?total[se]?|sum|(zwischen|gesamt)?summe|gesamt|totaal|somme):?$`)

// judgeLooks is for the rows that add up to nothing, such as an opening balance, or the total of rows that were filtered out.
func (r *reader) judgeLooks(records []record, i int, odd, rare oddity) verdict {
	rec, last := records[i], i == len(records)-1
	if last {
		for position, f := range r.spec.Fields {
			if slices.Contains(r.spec.Key, f.Name) && bareTotal.MatchString(trim(rec.cells[position].Text)) {
				return refuse
			}
		}
	}
	labelled := odd&totalWord != 0 && namesTotal(r.keyText(rec))
	switch atEnd := i == 0 || last; {
	case rec.short && (labelled || odd&keyNoDigit != 0):
		return refuse
	case labelled && odd&(keyNoDigit|otherKeyForm) != 0:
		return warn
	case atEnd && rare&totalWord != 0 && (r.keyIsTotalLabel(rec) || rare != totalWord):
		return warn
	case atEnd && rare&keyNoDigit != 0 && rare&blankCell != 0:
		return warn
	}
	return accept
}

// keyText joins the key's text fields.
func (r *reader) keyText(rec record) string {
	var parts []string
	for position, f := range r.spec.Fields {
		if f.Type == gate.Text && slices.Contains(r.spec.Key, f.Name) {
			parts = append(parts, trim(rec.cells[position].Text))
		}
	}
	return strings.Join(parts, " ")
}

func (r *reader) keyIsTotalLabel(rec record) bool {
	key := r.keyText(rec)
	return !hasDigit(key) && namesTotal(key)
}

// traitsOf lists the rows that have each trait. What a third of the rows have is
// usual: with a subtotal for each item and a grand total, items are fewer than half.
func (r *reader) traitsOf(records []record) map[trait][]int {
	traits := map[trait][]int{}
	note := func(o oddity, column, row int) { traits[trait{o, column}] = append(traits[trait{o, column}], row) }
	usual := func(n int) bool { return 3*n >= len(records) }

	var filled []int
	for i, rec := range records {
		for column, c := range rec.whole {
			if column == len(filled) {
				filled = append(filled, 0)
			}
			if !isBlank(c) {
				filled[column]++
			}
			if namesTotal(c.Text) {
				note(totalWord, column, i)
			}
		}
	}
	for column, n := range filled {
		for i := 0; i < len(records) && usual(n) && n < len(records); i++ {
			if isBlank(table.Row{Cells: records[i].whole}.Cell(column)) {
				note(blankCell, column, i)
			}
		}
	}
	for position, f := range r.spec.Fields {
		if f.Type != gate.Text || !slices.Contains(r.spec.Key, f.Name) {
			continue
		}
		forms, count, numbered, commonest := make([]string, len(records)), map[string]int{}, 0, ""
		for i, rec := range records {
			if forms[i] = formOf(trim(rec.cells[position].Text)); hasDigit(forms[i]) {
				numbered++
				if count[forms[i]]++; count[forms[i]] > count[commonest] {
					commonest = forms[i]
				}
			}
		}
		for i, form := range forms {
			if !hasDigit(form) && usual(numbered) {
				note(keyNoDigit, position, i)
			} else if form != commonest && count[commonest] > 1 && usual(count[commonest]) {
				note(otherKeyForm, position, i)
			}
		}
	}
	return traits
}

// formOf is a-9 for both INV-0042 and PO-7.
func formOf(key string) string {
	var last rune
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			r = 'a'
		} else if unicode.IsDigit(r) {
			r = '9'
		}
		if r == last {
			return -1
		}
		last = r
		return r
	}, key)
}

// The words are one sign among several, so the lists need not be complete. An ending also finds Zwischensumme and eindsaldo.
var (
	totalWords = strings.Fields("sum suma soma somme solde opening closing gesamt gesamtbetrag gesamtergebnis ergebnis übertrag " +
		"kontostand razem celkem yhteensä összesen итого всего 合計 小計 合计 小计")
	totalEndings = strings.Fields("total totals totale totales totaux totalt totaal summe summa saldo balance")
)

// namesTotal reports whether text could label a total. SAP marks them with stars.
func namesTotal(text string) bool {
	if text = trim(text); text == "" || len(text) > 80 {
		return false
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if len(word) < 3 {
			continue
		}
		word = strings.ToLower(word)
		if slices.Contains(totalWords, word) ||
			slices.ContainsFunc(totalEndings, func(end string) bool { return strings.HasSuffix(word, end) }) {
			return true
		}
	}
	return strings.Trim(text, "*") == ""
}
