package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// A Recheck says whether a run's effects still hold.
type Recheck struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	// Records counts the records that the run wrote, each of which was read.
	Records  int       `json:"records"`
	Findings []Finding `json:"findings"`
}

// A Finding is a record that is no longer as the run left it.
type Finding struct {
	Item    string `json:"item"`
	Step    string `json:"step"`
	Surface string `json:"surface"`
	Problem string `json:"problem"`
}

// Recheck reads every record that a run wrote, and reports those that have lost
// their values, gone or been duplicated. It changes nothing, not even the journal.
func (h *Host) Recheck(ctx context.Context, run string) (*Recheck, error) {
	begun, err := h.readmit(ctx, run, false)
	if err != nil {
		return nil, err
	}
	sys, err := h.openSystems(ctx, begun.bundle.Workflow(), false)
	if err != nil {
		return nil, err
	}
	defer sys.close()
	effects := newNetEffects(sys)
	state, err := h.followEffects(ctx, run, effects)
	if err != nil {
		return nil, err
	}
	if !state.Closed || len(state.Open) > 0 || begun.opening.Rigor != journal.Governed {
		return nil, fmt.Errorf("run %s has writes that were never confirmed; only a governed run that has ended can be audited, so resume or reconcile it first", run)
	}
	lapses, err := effects.lapses(ctx)
	if err != nil {
		return nil, h.Scrub(err)
	}
	redactor := newRedactor(h, begun.bundle.Workflow(), begun.inputs)
	result := &Recheck{Format: journal.Format, Run: run, Records: len(effects.all), Findings: []Finding{}}
	for _, l := range lapses {
		values := journal.Values{Detail: l.problem, Found: []journal.Found{{Surface: l.Surface, Where: l.Where, Has: l.Has, Records: l.found}}}
		at := l.latest()
		redactor.learn(at.item, values)
		shown, _ := redactor.evidence(at.item, values, true)
		result.Findings = append(result.Findings, Finding{state.Item(at.item).Key, at.path, l.Surface, shown.Detail})
	}
	return result, nil
}

// followEffects gives effects each write of a run that counts as made, or was skipped as done.
func (h *Host) followEffects(ctx context.Context, run string, effects *netEffects) (*journal.State, error) {
	type step struct {
		visit
		observed []journal.Observed
	}
	state, bySeq := &journal.State{}, map[int]step{}
	err := h.Store.Lines(ctx, run, 0, func(line store.Line) error {
		e, err := state.Take(line.Text)
		if err != nil || e.Kind != journal.Settled && e.Kind != journal.Skipped {
			return err
		}
		values, err := h.valuesOf(e, line)
		bySeq[cmp.Or(e.Write, e.Seq)] = step{visit{e.Item, e.Step}, values.Observed}
		return err
	})
	for seq := 1; err == nil && seq <= state.Seq; seq++ {
		if w := state.Writes[seq]; w == nil || w.Done() {
			for _, o := range bySeq[seq].observed {
				effects.take(bySeq[seq].visit, o, true)
			}
		}
	}
	return state, err
}

func describeEffect(e oracle.Effect) string {
	switch {
	case e.Op == oracle.Insert:
		return fmt.Sprintf("%s gains one record with %s", e.Surface, oracle.Describe(e.Afterwards()))
	case e.Op == oracle.Delete:
		return fmt.Sprintf("%s loses the record with %s", e.Surface, oracle.Describe(e.Where))
	case len(e.Has) == 0:
		return fmt.Sprintf("in %s where %s, %s may change", e.Surface, oracle.Describe(e.Where), strings.Join(e.Any, " and "))
	}
	return fmt.Sprintf("in %s where %s, %s", e.Surface, oracle.Describe(e.Where), oracle.Describe(e.Has))
}
