package report

import (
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
	// Fields names the decimal fields; those of a list are named list.field.
	Fields []string
	Lines  []totalLine
	In     totalLine
}

type totalLine struct {
	Label, Tone string
	Count       int
	// Sums follows totals.Fields.
	Sums []string
	// Part is set on a line that is part of the one above it.
	Part bool
}

// A tally sums the decimal fields of some items.
type tally struct {
	count int
	sums  map[string]decimal.Decimal
}

func (t *tally) add(field string, amount decimal.Decimal) {
	if t.sums == nil {
		t.sums = map[string]decimal.Decimal{}
	}
	t.sums[field] = t.sums[field].Add(amount)
}

func eachDecimal(prefix string, row gate.Row, visit func(field, text string)) {
	for name, v := range row {
		if v.Type == gate.Decimal {
			visit(prefix+name, v.Text)
		}
		for _, inner := range v.Rows {
			eachDecimal(prefix+name+".", inner, visit)
		}
	}
}

func (r *run) totals() totals {
	// A part is those of a group that its label alone would misdescribe.
	var byGroup, parts [groups]tally
	var in tally
	partLabels := [groups]string{halted: "of which partly done", inDoubt: "of which done, but awaiting a clean audit"}
	places, masked := map[string]int32{}, map[string]bool{}
	for i, result := range r.result.Items {
		g := groupOf(result.Outcome)
		into := []*tally{&in, &byGroup[g]}
		if result.Outcome == journal.PartiallyCompleted || awaitsAudit(r.state.Items[i], result.Outcome) {
			into = append(into, &parts[g])
		}
		for _, t := range into {
			t.count++
		}
		eachDecimal("", r.row(i+1), func(field, text string) {
			var amount decimal.Decimal
			if isNumber(text) {
				amount = decimal.RequireFromString(text)
			} else if text != "" {
				masked[field] = true
			}
			places[field] = max(places[field], -amount.Exponent())
			for _, t := range into {
				t.add(field, amount)
			}
		})
	}
	all := totals{Fields: inDeclaredOrder(places, r.state.Opening.Fields)}
	line := func(label, tone string, t tally) totalLine {
		l := totalLine{Label: label, Tone: tone, Count: t.count}
		for _, field := range all.Fields {
			sum := journal.Masked
			if !masked[field] {
				sum = grouped(t.sums[field].StringFixed(places[field]))
			}
			l.Sums = append(l.Sums, sum)
		}
		return l
	}
	for g := range groups {
		if g != unverified || r.state.Opening.Rigor != journal.Governed {
			all.Lines = append(all.Lines, line(g.label(), g.tone(), byGroup[g]))
		}
		if parts[g].count > 0 {
			part := line(partLabels[g], g.tone(), parts[g])
			part.Part = true
			all.Lines = append(all.Lines, part)
		}
	}
	all.In = line("Items in", "", in)
	return all
}

func inDeclaredOrder(fields map[string]int32, declared []string) (ordered []string) {
	for field := range fields {
		ordered = append(ordered, field)
	}
	place := func(field string) int {
		outermost, _, _ := strings.Cut(field, ".")
		return slices.Index(declared, outermost)
	}
	slices.Sort(ordered)
	slices.SortStableFunc(ordered, func(a, b string) int { return place(a) - place(b) })
	return ordered
}

// isNumber reports whether text is like 12 or -12.50, and nothing fancier.
func isNumber(text string) bool {
	digits := func(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
	whole, fraction, pointed := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return digits(whole) && (!pointed || digits(fraction))
}
