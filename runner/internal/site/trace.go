package site

import (
	"context"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/runtype"
)

// Trace folds the journal of any run, live or not, and visits each entry. The summary is as Runs gives it.
func (s *Site) Trace(ctx context.Context, run string, visit func(*journal.Entry)) (*journal.State, runtype.Summary, error) {
	state := &journal.State{}
	live, err := s.followAndProbe(ctx, run, state, visit)
	if err != nil {
		return nil, runtype.Summary{}, err
	}
	summary := Summarize(state)
	if live {
		summary.State = "live"
	}
	truncated, err := s.Truncated(ctx, run, summary.Outcome)
	if truncated {
		summary.Outcome, summary.Reason = journal.ReconciliationRequired, MayLackWrites
	}
	return state, summary, err
}
