package engine

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/runner/internal/admission"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/runtype"
)

// Recheck reads every record that a run wrote, and reports those that have lost
// their values, gone or been duplicated. It changes nothing, not even the journal.
func Recheck(ctx context.Context, h *site.Site, run string) (*runtype.Recheck, error) {
	stored, err := admission.Readmit(ctx, h, run, systems.ToRead)
	if err != nil {
		return nil, err
	}
	sys, err := h.OpenSystems(ctx, stored.Bundle.Workflow(), systems.ToRead)
	if err != nil {
		return nil, err
	}
	defer sys.Close()
	effects := effect.NewNet(sys)
	state, err := h.Effects(ctx, run, func(at effect.Visit, o journal.Observed) { effects.Take(at, o, true) })
	if err != nil {
		return nil, err
	}
	if !state.Closed || len(state.Open) > 0 || stored.Opening.Rigor != journal.Governed {
		return nil, fmt.Errorf("run %s has writes that were never confirmed; "+
			"only a governed run that has ended can be audited, so resume or reconcile it first", run)
	}
	lapses, err := effects.Lapses(ctx)
	if err != nil {
		return nil, err
	}
	redactor := workOf(stored).redactor(h)
	result := &runtype.Recheck{Format: journal.Format, Run: run, Records: effects.Records(), Findings: []runtype.Finding{}}
	for _, l := range lapses {
		at, found := l.Latest(), journal.Found{Surface: l.Surface, Where: l.Where, Has: l.Has, Records: l.Found}
		shown := redactor.Show(at.Item, journal.Values{Detail: l.Problem, Found: []journal.Found{found}})
		finding := runtype.Finding{Item: state.Item(at.Item).Key, Step: at.Path, Surface: l.Surface, Problem: shown.Detail}
		result.Findings = append(result.Findings, finding)
	}
	return result, nil
}
