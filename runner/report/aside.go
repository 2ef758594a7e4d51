package report

import (
	"fmt"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// An aside is a part of the worklist that was signed as not to be run.
type aside struct {
	gate.Aside
	// Fields is empty if the row could not be read, or its values are encrypted.
	Fields []pair
}

// asides returns those that the report covers, with their values.
func (r *run) asides() (all []aside) {
	for i, a := range r.result.SetAside {
		if i < len(r.inputs.SetAside) {
			a.Item = r.inputs.SetAside[i].Item
		}
		if r.covers(a.Key) {
			all = append(all, aside{a, pairsOf(r.state.Opening.Fields, a.Item)})
		}
	}
	return all
}

func (a aside) why() string {
	if a.Place != "" {
		return "set aside (" + a.Place + "): " + a.Reason
	}
	return "set aside: " + a.Reason
}

// asideWords is the verdict of a run that did all but what was set aside.
func (r *run) asideWords() (headline, meaning string) {
	ran, left := len(r.result.Items), len(r.result.SetAside)
	meaning = fmt.Sprintf("%s %s set aside before the run began, and nothing was sent for %s.",
		count(left, "item"), plural(left, "was", "were"), plural(left, "it", "them"))
	if r.state.Opening.Rigor != journal.Governed {
		return "Some items were set aside, and nothing was verified", meaning
	}
	if ran > 0 {
		_, rest := r.verifiedWords()
		meaning += " The other items were done. " + rest
	}
	return fmt.Sprintf("%s of %s verified, and %s set aside", figure(ran), count(ran+left, "item"), figure(left)), meaning
}

const asideAdvice = "Have what was set aside corrected. Then have the worklist approved again and run with --skip-done, which does only what is left."
