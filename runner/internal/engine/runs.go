package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// A Summary is one run in the list of runs.
type Summary struct {
	Run      string `json:"run"`
	Workflow string `json:"workflow"`
	// Outcome is what the run would end in if its journal went no further.
	Outcome journal.Outcome `json:"outcome"`
	Reason  string          `json:"reason"`
	// State is ended, live, submitted (to workers) or dead.
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
	Items   int       `json:"items"`
	// Finished counts the items that reached their last step.
	Finished int `json:"finished"`
	Doubts   int `json:"doubts"`
	// Decisions counts the approvers' rulings that the outcome rests on.
	Decisions int `json:"decisions"`
}

func summarize(state *journal.State) Summary {
	r := state.Result()
	s := Summary{
		Run: r.Run, Workflow: r.Workflow, Outcome: r.Outcome, Reason: r.Reason, State: "dead",
		Started: state.Began, Updated: state.Last, Items: len(r.Items), Doubts: r.Doubts, Decisions: r.Decisions,
	}
	for _, item := range state.Items {
		if item.Phase == journal.Complete {
			s.Finished++
		}
	}
	if state.Closed {
		s.State = "ended"
	} else if state.Driver == "" {
		s.State = "submitted"
	}
	return s
}

// Runs lists every run, newest first.
func (h *Host) Runs(ctx context.Context) ([]Summary, error) {
	listed, err := h.Store.Runs(ctx)
	if err != nil {
		return nil, err
	}
	runs := make([]Summary, len(listed))
	for i, l := range listed {
		if json.Unmarshal(l.Summary, &runs[i]) == nil {
			continue
		}
		if runs[i], err = h.Summary(ctx, l.ID); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// Summary describes one run as it is now.
func (h *Host) Summary(ctx context.Context, run string) (Summary, error) {
	state, err := h.State(ctx, run)
	if err != nil {
		return Summary{}, err
	}
	s := summarize(state)
	if s.State != "dead" {
		return s, nil
	}
	release, err := h.Store.Hold(ctx, run)
	if errors.Is(err, store.ErrLive) {
		s.State = "live"
		return s, nil
	} else if err != nil {
		return s, err
	}
	release()
	// It may have ended between the reading and the hold.
	state, err = h.State(ctx, run)
	if err != nil {
		return s, err
	}
	return summarize(state), nil
}
