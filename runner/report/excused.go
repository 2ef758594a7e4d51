package report

import (
	"strings"

	"github.com/countersign/countersign/runner/internal/journal"
)

// An excusedChange did not stop the run. It is someone else's only if its evidence says so.
type excusedChange struct {
	What, When     string
	Rule, Evidence string
}

func (c excusedChange) String() string {
	return strings.Join(strings.Fields(sentence("Excused: "+c.What)+" "+c.Evidence+" "+c.Rule), " ")
}

func (r *run) takeExcused(rec record) {
	if rec.Audit == nil {
		return
	}
	r.ruleOnly += r.countRuleOnly(rec)
	for _, c := range rec.values.Foreign {
		r.shownBy[c.Excuse.Shown()]++
	}
	for i := 0; i < rec.Audit.Foreign && len(r.excused) < maxListed; i++ {
		c := excusedChange{What: describeChange(rec.values.Foreign, i), When: utc(rec.Time)}
		if i < len(rec.values.Foreign) {
			excuse := rec.values.Foreign[i].Excuse
			c.Evidence, c.Rule = clip(excuse.Describe(), maxValue), ruleWords(excuse)
		}
		r.excused = append(r.excused, c)
	}
}

func ruleWords(e *journal.Excuse) string {
	switch {
	case e == nil || e.Waiver == "":
		return ""
	case e.Waiver == journal.SharedWaiver:
		return "Shared column: " + clip(e.Rule, maxValue)
	}
	return "Rule: " + clip(e.Rule, maxValue)
}

// excusedRemarks count the excused changes by what shows who made them.
func (r *run) excusedRemarks() (phrases []string) {
	add := func(n int, words string) {
		if n > 0 {
			phrases = append(phrases, count(n, "change")+" "+words)
		}
	}
	add(r.ruleOnly, "excused by a rule alone")
	stamped, apart := r.shownBy[journal.ByStamp], r.shownBy[journal.ByTransaction]
	add(stamped, "excused by a new stamp")
	add(apart, "committed apart from this run's writes")
	add(r.result.Foreign-r.ruleOnly-r.result.OtherRuns-stamped-apart, "excused by a stamp or a transaction")
	add(r.result.OtherRuns, "by other runs")
	return phrases
}

// countRuleOnly goes by the changes where it can, since earlier releases journaled neither excuses nor their counts.
func (r *run) countRuleOnly(rec record) (n int) {
	if len(rec.values.Foreign) < rec.Audit.Foreign {
		if r.state.Opening.Money == nil {
			return rec.Audit.Foreign - rec.Audit.OtherRuns
		}
		return rec.Audit.RuleOnly
	}
	for _, c := range rec.values.Foreign {
		if c.Excuse.Shown() == journal.ByRuleAlone {
			n++
		}
	}
	return n
}
