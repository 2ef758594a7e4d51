package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A group is a line of the control totals. Every item is in exactly one.
type group int

const (
	verified group = iota
	unverified
	halted
	inDoubt
	notStarted
	groups
)

func groupOf(outcome journal.Outcome) group {
	switch outcome {
	case journal.Verified:
		return verified
	case journal.CompletedUnverified:
		return unverified
	case journal.ReconciliationRequired:
		return inDoubt
	case journal.NotStarted, journal.RejectedPolicy:
		return notStarted
	}
	return halted
}

// awaitsAudit reports whether an item did all its work, and only the run's doubts keep it from VERIFIED.
func awaitsAudit(i *journal.Item, outcome journal.Outcome) bool {
	return outcome == journal.ReconciliationRequired && i.Phase == journal.Complete
}

func (g group) label() string {
	return [groups]string{"Verified", "Completed, not verified", "Halted", "In doubt", "Not started"}[g]
}

// tone is the class that colors a group.
func (g group) tone() string { return [groups]string{"good", "info", "warn", "bad", "idle"}[g] }

// totals are the control totals: Lines add up to In.
type totals struct {
	Columns []amountColumn
	Lines   []totalLine
	In      totalLine
	// Paths divide the finished items by the steps that they took. MorePaths found no room.
	Paths     []path
	MorePaths int
}

// An amountColumn is a field of the worklist in one currency. One in a list is named list.field.
type amountColumn struct {
	Field, Currency string
}

func (c amountColumn) String() string {
	if c.Currency == "" {
		return c.Field
	}
	return c.Field + " (" + c.Currency + ")"
}

type totalLine struct {
	Label, Tone string
	Count       int
	// Sums has each column's name and sum.
	Sums []pair
	// Part is set on a line that is part of the one above it.
	Part bool
}

// An amount is the sum of a field's values in one item or more.
type amount struct {
	amountColumn
	value  decimal.Decimal
	places int32
	masked bool
}

func (a amount) String() string {
	if a.masked {
		return journal.Masked
	}
	return grouped(a.value.StringFixed(a.places))
}

// moneyFields are the workflow's or, if the journal is too old to say, every decimal of the items.
func (r *run) moneyFields() (fields []gate.MoneyField) {
	if money := r.state.Opening.Money; money != nil && !r.locked {
		return money.Fields
	}
	places := map[string]int32{}
	var visit func(prefix string, rows []gate.Row)
	visit = func(prefix string, rows []gate.Row) {
		for _, row := range rows {
			for name, v := range row {
				if _, fraction, _ := strings.Cut(v.Text, "."); v.Type == gate.Decimal {
					places[prefix+name] = max(places[prefix+name], int32(len(fraction)))
				}
				visit(prefix+name+".", v.Rows)
			}
		}
	}
	visit("", r.inputs.Items)
	for _, name := range slices.Sorted(maps.Keys(places)) {
		fields = append(fields, gate.MoneyField{Name: name, Places: places[name]})
	}
	place := func(f gate.MoneyField) int {
		outermost, _, _ := strings.Cut(f.Name, ".")
		return slices.Index(r.state.Opening.Fields, outermost)
	}
	slices.SortStableFunc(fields, func(a, b gate.MoneyField) int { return place(a) - place(b) })
	return fields
}

// amountsOf returns the money in an item, leaving out fields that are empty.
func (r *run) amountsOf(row gate.Row) (amounts []amount) {
	for _, f := range r.money {
		a := amount{amountColumn: amountColumn{f.Name, f.Of(row, r.inputs.Params)}, places: f.Places}
		values := slices.DeleteFunc(f.Values(row), func(text string) bool { return text == "" })
		for _, text := range values {
			if isNumber(text) && a.Currency != journal.Masked {
				a.value = a.value.Add(decimal.RequireFromString(text))
			} else {
				a.masked = true
			}
		}
		if len(values) > 0 {
			amounts = append(amounts, a)
		}
	}
	return amounts
}

// A tally sums the amounts of some items.
type tally struct {
	count int
	sums  map[amountColumn]amount
}

func (t *tally) add(amounts []amount) {
	if t.sums == nil {
		t.sums = map[amountColumn]amount{}
	}
	t.count++
	for _, a := range amounts {
		so := t.sums[a.amountColumn]
		a.value, a.masked = a.value.Add(so.value), a.masked || so.masked
		t.sums[a.amountColumn] = a
	}
}

// line has the columns of all, the tally of every item, and their places and masks.
func (t tally) line(label, tone string, all []amount) totalLine {
	l := totalLine{Label: label, Tone: tone, Count: t.count}
	for _, a := range all {
		a.value = t.sums[a.amountColumn].value
		l.Sums = append(l.Sums, pair{a.amountColumn.String(), a.String()})
	}
	return l
}

func (r *run) totals() (all totals) {
	// A part is those of a group that its label alone would misdescribe.
	var byGroup, parts [groups]tally
	var in, setAside tally
	for _, a := range r.asides() {
		in.add(r.amountsOf(a.Item))
		setAside.add(r.amountsOf(a.Item))
	}
	partLabels := [groups]string{halted: "of which partly done", inDoubt: "of which done, but awaiting a clean audit"}
	for i, result := range r.result.Items {
		g, amounts := groupOf(result.Outcome), r.amountsOf(r.row(i+1))
		in.add(amounts)
		byGroup[g].add(amounts)
		if result.Outcome == journal.PartiallyCompleted || awaitsAudit(r.state.Items[i], result.Outcome) {
			parts[g].add(amounts)
		}
	}
	place := func(a amount) int {
		return slices.IndexFunc(r.money, func(f gate.MoneyField) bool { return f.Name == a.Field })
	}
	columns := slices.SortedFunc(maps.Values(in.sums), func(a, b amount) int {
		return cmp.Or(place(a)-place(b), strings.Compare(a.Currency, b.Currency))
	})
	for _, a := range columns {
		all.Columns = append(all.Columns, a.amountColumn)
	}
	for g := range groups {
		if g != unverified || r.state.Opening.Rigor != journal.Governed {
			all.Lines = append(all.Lines, byGroup[g].line(g.label(), g.tone(), columns))
		}
		if parts[g].count > 0 {
			part := parts[g].line(partLabels[g], g.tone(), columns)
			part.Part = true
			all.Lines = append(all.Lines, part)
		}
	}
	if setAside.count > 0 {
		all.Lines = append(all.Lines, setAside.line("Set aside", "warn", columns))
	}
	if done := len(r.result.Skipped); done > 0 {
		// The journal has their keys, and not their values.
		line := tally{count: done}.line("Left out as already done", "idle", columns)
		for i := range line.Sums {
			line.Sums[i].Value = "not counted"
		}
		all.Lines = append(all.Lines, line)
		in.count += done
	}
	all.In = in.line("Items in", "", columns)
	paths := r.pathTotals(columns)
	all.Paths = firstRows(paths)
	all.MorePaths = len(paths) - len(all.Paths)
	return all
}

// isNumber reports whether text is like 12 or -12.50, and nothing fancier.
func isNumber(text string) bool {
	digits := func(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
	whole, fraction, pointed := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return digits(whole) && (!pointed || digits(fraction))
}
