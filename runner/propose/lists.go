package propose

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
)

// A List is an item field that holds records, such as the lines of a bill.
type List struct {
	// Expr is how a workflow refers to it, such as item.lines.
	Expr string
	// Rows all have the same fields, in the same order. Each value's Expr is its field's name.
	Rows [][]Value
}

// sums returns the total of each decimal field, as a value that a write may have computed.
func (l List) sums() (values []Value) {
	for i := 0; len(l.Rows) > 0 && i < len(l.Rows[0]); i++ {
		field, total, places := l.Rows[0][i], new(big.Rat), 0
		complete := field.Kind == oracle.Decimal
		for _, row := range l.Rows {
			n, ok := new(big.Rat).SetString(row[i].Text)
			if complete = complete && ok; complete {
				_, fraction, _ := strings.Cut(row[i].Text, ".")
				total, places = total.Add(total, n), max(places, len(fraction))
			}
		}
		if complete && total.Sign() != 0 {
			expr := "sum(" + l.Expr + ".map(l, l." + field.Expr + "))"
			values = append(values, Value{Expr: expr, Kind: oracle.Decimal, Text: total.FloatString(places)})
		}
	}
	return values
}

func (l List) hasField(column string) bool {
	return slices.ContainsFunc(l.Rows[0], func(v Value) bool { return namedAlike(v.Expr, column) })
}

// A fold is the inserts into one surface that stand for the rows of a list.
type fold struct {
	list    List
	inserts []change
	// fields gives, for each column that follows the list, the place of its field in a row.
	fields map[string]int
}

// foldOf returns the fold that an insert is part of, or nil.
func (d *draft) foldOf(c change, changes []change) *fold {
	siblings := slices.DeleteFunc(slices.Clone(changes), func(s change) bool { return s.before != nil || s.table.name() != c.table.name() })
	for _, list := range d.Lists {
		if c.before != nil || len(list.Rows) == 0 {
			continue
		}
		f := &fold{list: list, fields: map[string]int{}}
		for _, column := range columnsOf(siblings) {
			if isCredential(c.table.Surface.Name, column) {
				continue
			}
			if d.targets(c.table, column) == nil || list.hasField(column) {
				f.follow(column, siblings)
			}
		}
		if slices.ContainsFunc(f.inserts, c.same) && (len(list.Rows) > 1 || d.isLine(f)) {
			return f
		}
	}
	return nil
}

// isLine tells a list's only row from a record that holds its total, or is about the whole item.
func (d *draft) isLine(f *fold) bool {
	r, own := f.inserts[0].after, false
	for column := range f.fields {
		own = own || d.valueOf(r.Cell(column)) == nil
	}
	return own && !slices.ContainsFunc(r, func(cell oracle.Cell) bool { v := d.valueOf(cell); return v != nil && v.Key })
}

func columnsOf(changes []change) (columns []string) {
	for _, c := range changes {
		for _, column := range c.columns {
			if !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// follow ties a column to a field, if each row then still has an insert of its own.
func (f *fold) follow(column string, inserts []change) {
	for _, alike := range []bool{true, false} {
		for i, field := range f.list.Rows[0] {
			distinctive := slices.ContainsFunc(f.list.Rows, func(row []Value) bool { return row[i].Text != "" && !isCommon(row[i]) })
			if namedAlike(field.Expr, column) != alike || !alike && !distinctive {
				continue
			}
			f.fields[column] = i
			if matched := f.match(inserts); matched != nil {
				f.inserts = matched
				return
			}
			delete(f.fields, column)
		}
	}
}

// match returns an insert for each row, or nil.
func (f *fold) match(inserts []change) (matched []change) {
	left := slices.Clone(inserts)
	for _, row := range f.list.Rows {
		var terms []oracle.Term
		for column, i := range f.fields {
			terms = append(terms, oracle.Term{Column: column, Kind: cmp.Or(row[i].Kind, oracle.Text), Text: row[i].Text})
		}
		i := slices.IndexFunc(left, func(c change) bool { return oracle.Matches(c.after, terms) })
		if i < 0 {
			return nil
		}
		matched = append(matched, left[i])
		left = slices.Delete(left, i, i+1)
	}
	return matched
}

// foldedEffect proposes one insert for each row of the list.
func (d *draft) foldedEffect(f *fold) {
	first := f.inserts[0]
	entry := Entry{Verb: "insert", Surface: first.table.name(), ForEach: "${" + f.list.Expr + "}", Each: d.freshName(f.list.Expr)}
	var where, has []term
	for _, column := range columnsOf(f.inserts) {
		t := d.explain(first, first.after.Cell(column))
		i, follows := f.fields[column]
		if follows {
			field := f.list.Rows[0][i]
			t = term{cell: t.cell, value: "${" + entry.Each + "." + field.Expr + "}", source: fromItem, key: field.Kind != oracle.Decimal}
		}
		differs := func(c change) bool { return d.explain(c, c.after.Cell(column)).value != t.value }
		switch {
		case t.source == unpredictable:
			entry.Any = append(entry.Any, column)
		case !follows && slices.ContainsFunc(f.inserts, differs):
			entry.Any = append(entry.Any, column)
			d.note("%s.%s differs from row to row and is not in %s; if it is computed, give it a value", entry.Surface, column, f.list.Expr)
		case t.key || t.source == link:
			where = append(where, t)
		default:
			has = append(has, t)
		}
	}
	if !slices.ContainsFunc(where, func(t term) bool { return t.source == link }) {
		where, has = append(where, has...), nil
		d.note("nothing ties the new records of %s to their parent; check that its where finds no other item's", entry.Surface)
	}
	if len(f.list.Rows) == 1 {
		d.note("%s had one row, which cannot be told from the total; an item with several shows more", f.list.Expr)
	}
	d.add(entry, where, has)
}
