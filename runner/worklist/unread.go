package worklist

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

// sideMarks pairs what exports write for a debit and for a credit.
var sideMarks = [][2]string{
	{"-", "+"}, {"d", "c"}, {"dr", "cr"}, {"db", "cr"}, {"dbit", "crdt"}, {"debit", "credit"}, {"débit", "crédit"},
	{"s", "h"}, {"soll", "haben"}, {"belastung", "gutschrift"}, {"af", "bij"}, {"debet", "credit"}, {"debet", "kredit"},
	{"d", "k"}, {"d", "h"}, {"debe", "haber"}, {"cargo", "abono"}, {"d", "a"}, {"dare", "avere"}, {"débito", "crédito"},
	{"wn", "ma"}, {"out", "in"}, {"withdrawal", "deposit"},
}

// warnOfUnreadColumns points to a column that no field reads, and that seems to change what the amounts mean.
// It cannot refuse: the column may as well be about something else, such as the currency before an exchange.
func (r *reader) warnOfUnreadColumns(rows []table.Row, sources []source) {
	var marks, currencies []int
	codes := map[int][]string{}
	for column, values := range shortColumns(rows) {
		read := slices.ContainsFunc(sources, func(s source) bool { return s.value == column || s.credit == column || s.sign == column })
		if len(values) > 0 && !slices.ContainsFunc(values, func(v string) bool { return !table.IsCurrency(v) }) {
			if codes[column] = values; !read {
				currencies = append(currencies, column)
			}
		} else if !read && areSideMarks(values) {
			marks = append(marks, column)
		}
	}
	for position, f := range r.spec.Fields {
		if f.Type != gate.Decimal || sources[position].value < 0 {
			continue
		}
		if len(marks) > 0 && f.Debit == "" && !hasNegative(rows, sources[position].value) {
			r.warn(fmt.Sprintf("column %d seems to mark debits and credits, but is not read, so every %s is positive; "+
				"give that field `sign`, `debit` and `credit`, or declare the column as a field", marks[0]+1, f.Name))
		}
		if len(currencies) == 0 || currencyIsSettled(f, codes, currencies) {
			continue
		}
		r.warn(fmt.Sprintf("column %d seems to give currencies, but is not read, so every %s counts as %s; "+
			"split the file by currency, or declare the column as a field", currencies[0]+1, f.Name, currencyOf(f)))
	}
}

func currencyOf(f gate.Field) string {
	if f.Currency == "" {
		return "the same currency"
	}
	return f.Currency
}

// currencyIsSettled reports whether one of the columns of currencies is read, or has only the field's currency.
func currencyIsSettled(f gate.Field, codes map[int][]string, unread []int) bool {
	for column, values := range codes {
		if !slices.Contains(unread, column) || len(values) == 1 && (f.Currency == "" || table.StandsFor(values[0], f.Currency)) {
			return true
		}
	}
	return false
}

// shortColumns returns the different values of each column, or none for a column with too many or too long ones to be codes.
func shortColumns(rows []table.Row) (values [][]string) {
	const mostValues, mostBytes = 40, 12
	var ruledOut []bool
	for _, row := range rows {
		for column, c := range row.Cells {
			if column == len(values) {
				values, ruledOut = append(values, nil), append(ruledOut, false)
			}
			switch text := trim(c.Text); {
			case ruledOut[column] || text == "" || slices.Contains(values[column], text):
			case len(text) > mostBytes || len(values[column]) == mostValues || hasDigit(text):
				values[column], ruledOut[column] = nil, true
			default:
				values[column] = append(values[column], text)
			}
		}
	}
	return values
}

func areSideMarks(values []string) bool {
	return len(values) == 2 && slices.ContainsFunc(sideMarks, func(pair [2]string) bool {
		a, b := strings.ToLower(values[0]), strings.ToLower(values[1])
		return pair == [2]string{a, b} || pair == [2]string{b, a}
	})
}

func hasNegative(rows []table.Row, column int) bool {
	return slices.ContainsFunc(rows, func(row table.Row) bool {
		readings, _ := table.ReadAmount(trim(row.Cell(column).Text))
		return strings.HasPrefix(readings[0], "-") || strings.HasPrefix(readings[1], "-")
	})
}
