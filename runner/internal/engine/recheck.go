package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/runner/internal/admission"
	"github.com/countersign/countersign/runner/internal/audit"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/peers"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/runtype"
)

// Recheck reads every record that a run wrote, and reports those that have lost
// their values, gone or been duplicated, apart from those that other runs of the
// store have written since. It changes nothing, not even the journal.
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
	var later map[string][]journal.Change
	if lapses != nil {
		if later, err = changesByOtherRuns(ctx, h, state); err != nil {
			return nil, err
		}
	}
	for _, l := range lapses {
		at, found := l.Latest(), journal.Found{Surface: l.Surface, Where: l.Where, Has: l.Has, Records: l.Found}
		shown := redactor.Show(at.Item, journal.Values{Detail: l.Problem, Found: []journal.Found{found}})
		finding := runtype.Finding{Item: state.Item(at.Item).Key, Step: at.Path, Surface: l.Surface, Problem: shown.Detail}
		if finding.Run, err = effects.Superseded(ctx, l, later[l.Surface]); err != nil {
			return nil, err
		}
		if finding.Run == "" {
			result.Findings = append(result.Findings, finding)
		} else {
			result.Explained = append(result.Explained, finding)
		}
	}
	return result, nil
}

// changesByOtherRuns returns what they have written since a run began, by surface and in order.
func changesByOtherRuns(ctx context.Context, h *site.Site, state *journal.State) (map[string][]journal.Change, error) {
	writes, err := peers.NewReader(h, state).All(ctx)
	slices.SortStableFunc(writes, func(a, b audit.PeerWrite) int { return a.Settled.Compare(b.Settled) })
	bySurface := map[string][]journal.Change{}
	for _, w := range writes {
		for _, c := range w.Changes {
			c.Excuse = &journal.Excuse{Evidence: journal.ByRun, Run: w.Run, Write: w.Seq}
			bySurface[c.Surface] = append(bySurface[c.Surface], c)
		}
	}
	return bySurface, err
}
