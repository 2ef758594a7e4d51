package site

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/runtype"
)

// Summarize describes a run as its journal has it, without asking whether it is live.
func Summarize(state *journal.State) runtype.Summary {
	r := state.Result()
	out := runtype.Summary{
		Run: r.Run, Workflow: r.Workflow, Outcome: r.Outcome, Reason: r.Reason, State: "dead",
		Started: state.Began, Updated: state.Last, Items: len(r.Items), Doubts: r.Doubts, Decisions: r.Decisions,
		Amendments: r.Amendments,
	}
	for _, item := range state.Items {
		if item.Phase == journal.Complete {
			out.Finished++
		}
	}
	if state.Closed {
		out.State = "ended"
	} else if state.Driver == "" {
		out.State = "submitted"
	}
	return out
}

// Runs lists every run, newest first.
func (s *Site) Runs(ctx context.Context) ([]runtype.Summary, error) {
	listed, err := s.Store.Runs(ctx)
	if err != nil {
		return nil, err
	}
	runs := make([]runtype.Summary, len(listed))
	for i, l := range listed {
		if json.Unmarshal(l.Summary, &runs[i]) != nil {
			if runs[i], err = s.Summary(ctx, l.ID); err != nil {
				return nil, err
			}
		}
		if l.Incomplete && !isFinal(runs[i].Outcome) {
			runs[i].Outcome, runs[i].Reason = journal.ReconciliationRequired, MayLackWrites
		}
	}
	return runs, nil
}

// Summary describes one run as it is now.
func (s *Site) Summary(ctx context.Context, run string) (runtype.Summary, error) {
	state := &journal.State{}
	live, err := s.followAndProbe(ctx, run, state, func(*journal.Entry) {})
	if err != nil {
		return runtype.Summary{}, err
	}
	out := Summarize(state)
	if live {
		out.State = "live"
	}
	return out, nil
}

// followAndProbe brings a state up to date, and reports whether a process is driving the run.
// If none is, the state is one that the run really ended in, died in or has with workers.
func (s *Site) followAndProbe(ctx context.Context, run string, state *journal.State, visit func(*journal.Entry)) (live bool, err error) {
	for probedAt := -1; ; {
		if err := s.followEntries(ctx, run, state, visit); err != nil || state.Closed || state.WithWorkers() {
			return false, err
		}
		// A journal that grew around the probe had a writer, whatever the probe said.
		if live || state.Seq == probedAt {
			return live, nil
		}
		probedAt = state.Seq
		if live, err = s.Store.Live(ctx, run); err != nil {
			return false, err
		}
	}
}

// AtRest folds the journal of a run that has ended or died, and visits each entry.
// It returns store.ErrLive for a run that goes on. It holds nothing, so a resume may
// begin at any time; the state is then of the moment before.
func (s *Site) AtRest(ctx context.Context, run string, visit func(*journal.Entry)) (*journal.State, error) {
	state := &journal.State{}
	switch live, err := s.followAndProbe(ctx, run, state, visit); {
	case err != nil:
		return nil, err
	case live || state.WithWorkers():
		return nil, fmt.Errorf("run %s has no outcome yet: %w; wait for it with countersign status --watch --out DIR, "+
			"or stop it with countersign cancel", run, store.ErrLive)
	}
	return state, s.requireWhole(ctx, run, state)
}

// MayLackWrites is the reason of a run whose journal may have lost its end.
const MayLackWrites = "the store lost records, so this run's journal may lack writes that were sent; " +
	"check its items in the systems themselves"

// Result returns a run's outcome, as if its journal went no further.
func (s *Site) Result(ctx context.Context, run string) (*journal.Result, error) {
	state, err := s.State(ctx, run)
	if err == nil {
		err = s.requireWhole(ctx, run, state)
	}
	if err != nil {
		return nil, err
	}
	return state.Result(), nil
}

// Truncated reports whether an outcome may rest on a journal that has lost its end.
func (s *Site) Truncated(ctx context.Context, run string, outcome journal.Outcome) (bool, error) {
	incomplete, err := s.Store.Incomplete(ctx, run)
	return err == nil && incomplete && !isFinal(outcome), err
}

// requireWhole returns an error if the run's outcome may rest on a journal that has lost its end.
func (s *Site) requireWhole(ctx context.Context, run string, state *journal.State) error {
	truncated, err := s.Truncated(ctx, run, state.Result().Outcome)
	if truncated {
		return fmt.Errorf("run %s has no known outcome: %s", run, MayLackWrites)
	}
	return err
}

// isFinal reports whether no write can follow an outcome.
func isFinal(outcome journal.Outcome) bool {
	return outcome == journal.Verified || outcome == journal.CompletedUnverified || outcome == journal.RejectedPolicy
}
