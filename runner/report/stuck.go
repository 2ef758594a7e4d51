package report

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// resumable reports whether a resume has anything to take up.
func (r *run) resumable() bool {
	return slices.ContainsFunc(r.state.Work(), func(i *journal.Item) bool {
		neverDue := i.Number == journal.After && i.Phase == journal.Waiting && r.state.Late() == 0 && r.state.Closing.Clean()
		return i.Unfinished() && !neverDue
	})
}

// stuckItems are those that an accepted change has halted, and would halt again on every resume.
func (r *run) stuckItems() (stuck []*journal.Item) {
	lastStop := map[int]record{}
	for _, rec := range r.troubles.stops {
		lastStop[rec.Item] = rec
	}
	for _, item := range r.state.Work() {
		stop, stopped := lastStop[item.Number]
		if !stopped || item.Phase != journal.Halted || item.Cause != journal.ByHalt {
			continue
		}
		landed := slices.Contains(item.Marks, journal.Mark{Item: item.Number, Step: stop.Step, Kind: journal.Landed})
		if landed || r.stoppedByAccepted(item, stop) {
			stuck = append(stuck, item)
		}
	}
	return stuck
}

// stoppedByAccepted reports whether the lookup that stopped an item met a wrong record that a decision let stand.
func (r *run) stoppedByAccepted(item *journal.Item, stop record) bool {
	if len(stop.values.Found) == 0 {
		return false
	}
	var accepted []journal.Change
	for _, w := range item.Writes {
		if tw := r.troubles.writes[w.Seq]; tw != nil && w.Ruling == gate.Accept {
			for _, o := range tw.observed {
				if len(o.Problems) > 0 {
					accepted = append(accepted, o.Changes...)
				}
			}
		}
	}
	if len(item.Marks) > 0 {
		for _, s := range r.troubles.standing {
			accepted = append(accepted, s.Change)
		}
	}
	failed := stop.values.Found[len(stop.values.Found)-1]
	for _, found := range failed.Records {
		met := func(c journal.Change) bool {
			return alike(journal.Change{Surface: c.Surface, After: c.After}, journal.Change{Surface: failed.Surface, After: found})
		}
		if slices.ContainsFunc(accepted, met) {
			return true
		}
	}
	return false
}

// abandonFlags names the first few items, quoted for a shell.
func abandonFlags(items []*journal.Item) (flags string) {
	const most = 5
	for _, item := range items[:min(len(items), most)] {
		flags += " --abandon '" + strings.ReplaceAll(item.Key, "'", `'\''`) + "'"
	}
	return flags + " --reason WHY --key APPROVER.key"
}

// adviseOnRollback offers one unless there is nothing to undo, or the workflow is known to lack a compensate for it.
func (r *run) adviseOnRollback() []advice {
	steps := map[string]bool{}
	for _, item := range r.state.Work() {
		for _, w := range item.Current() {
			givenUp := w.UndoneBy != nil && w.UndoneBy.Ruling == gate.Abandon
			if item.Phase != journal.Complete && !item.Freed && w.Standing() && !givenUp {
				steps[stepID(w.Step)] = true
			}
		}
	}
	if len(steps) == 0 {
		return nil
	}
	command := r.command("rollback", " --out FOLDER")
	data, _ := fs.ReadFile(r.folder, "bundle.json") // verify is what misses a file
	bundle, err := gate.OpenBundle(data, r.identities...)
	if err != nil {
		return []advice{{"The partly done items can be undone instead, if the workflow says how.", command}}
	}
	for step := range bundle.Workflow().AllSteps() {
		if steps[step.ID] && step.Compensate == nil {
			return nil
		}
	}
	return []advice{{"The partly done items can be undone instead.", command}}
}
