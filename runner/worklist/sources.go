package worklist

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

// A source is where a field's value stands in a row. A position is -1 if there is no such column.
type source struct {
	// value holds only the debits if there is a credit.
	value, credit, sign int
}

// A side says whether an amount is a debit or a credit, where the amount itself does not.
type side int8

const (
	signed side = iota
	debit
	credit
)

// columnsOf returns the columns that the fields are read from, each as a field.
func columnsOf(fields gate.Fields) (columns gate.Fields) {
	for _, f := range fields {
		switch {
		case f.Sign != "":
			columns = append(columns, f, gate.Field{Name: f.Sign})
		case f.Debit != "":
			columns = append(columns, gate.Field{Name: f.Debit}, gate.Field{Name: f.Credit})
		default:
			f.Optional = f.Optional || f.Occurrence
			columns = append(columns, f)
		}
	}
	return columns
}

func locateSources(fields gate.Fields, names []string) ([]source, error) {
	positions, err := locate(columnsOf(fields), names)
	if err != nil {
		return nil, err
	}
	sources := make([]source, len(fields))
	for i, f := range fields {
		sources[i], positions = source{positions[0], -1, -1}, positions[1:]
		if f.Sign != "" {
			sources[i].sign, positions = positions[0], positions[1:]
		} else if f.Debit != "" {
			sources[i].credit, positions = positions[0], positions[1:]
		}
	}
	return sources, nil
}

// withSignedAmounts returns the fields as `countersign items` prints them.
func withSignedAmounts(fields gate.Fields) gate.Fields {
	fields = slices.Clone(fields)
	for i, f := range fields {
		if f.Debit != "" {
			fields[i].Column, fields[i].Debit, fields[i].Credit, fields[i].Sign = "", "", "", ""
		}
	}
	return fields
}

// take fills in one field of the record from the cells of its row.
func (rec *record) take(position int, f gate.Field, from source, cell func(int) table.Cell) {
	if from.value < 0 {
		return
	}
	value, s := cell(from.value), signed
	switch {
	case from.sign >= 0:
		value, s = marked(value, trim(cell(from.sign).Text), f)
	case from.credit >= 0:
		value, s = debitOrCredit(value, cell(from.credit))
	}
	rec.cells[position] = value
	if s == signed {
		return
	}
	if rec.sides == nil {
		rec.sides = make([]side, len(rec.cells))
	}
	rec.sides[position] = s
}

func (rec record) side(position int) side {
	if rec.sides == nil {
		return signed
	}
	return rec.sides[position]
}

func marked(amount table.Cell, mark string, f gate.Field) (table.Cell, side) {
	switch {
	case strings.EqualFold(mark, f.Debit):
		return amount, debit
	case strings.EqualFold(mark, f.Credit):
		return amount, credit
	case !isNothing(amount):
		amount.Problem = fmt.Sprintf("its sign is %s, which is neither %s nor %s; correct it, or the field's debit and credit",
			table.Quote(mark), table.Quote(f.Debit), table.Quote(f.Credit))
	}
	return amount, signed
}

func debitOrCredit(left, right table.Cell) (table.Cell, side) {
	switch {
	case !isNothing(left) && !isNothing(right):
		return table.Cell{Problem: "the row has both a debit and a credit; keep one, or if it is a total, " + howToSkip}, signed
	case !isNothing(left):
		return left, debit
	case !isNothing(right):
		return right, credit
	case isBlank(left) || trim(left.Text) == "-":
		return right, signed
	}
	return left, signed
}

func isBlank(c table.Cell) bool { return c.Problem == "" && trim(c.Text) == "" }

// isNothing knows what exports put on the side that a row does not use.
func isNothing(c table.Cell) bool {
	if c.Problem != "" || strings.ContainsAny(c.Text, "123456789") {
		return false
	}
	zero, _ := table.ReadAmount(c.Text)
	return zero.Valid() || isBlank(c) || trim(c.Text) == "-"
}

// apply gives an amount in plain notation the sign of its side.
func (s side) apply(amount, minus string) (string, error) {
	digits, negative := strings.CutPrefix(amount, "-")
	switch {
	case s == signed || amount == "":
		return amount, nil
	case !strings.ContainsAny(amount, "123456789"):
		return digits, nil
	case negative && minus == "":
		return "", errors.New("a debit or credit has a minus; set items.format.minus to debit if the file writes every debit so, " +
			"or to reversal if it takes an entry back")
	case minus == "debit" && negative != (s == debit):
		return "", errors.New("items.format.minus says that debits have a minus and credits none, but this one differs; correct one of them")
	case minus == "debit":
		return amount, nil
	case negative == (s == debit):
		return digits, nil
	}
	return "-" + digits, nil
}
