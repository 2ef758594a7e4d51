package site

import (
	"context"
	"time"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/runtype"
)

// Watch calls show with a run's status, at once and then each time that it may
// have changed, until show returns false or the run is over.
func (h *Site) Watch(ctx context.Context, run string, show func(runtype.Status) bool) error {
	const interval = 200 * time.Millisecond
	state, shown := &journal.State{}, 0
	for {
		status, err := h.status(ctx, run, state)
		if err != nil {
			return err
		}
		if (state.Seq != shown || status.Over()) && !show(status) || status.Over() {
			return nil
		}
		shown = state.Seq
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

func (h *Site) status(ctx context.Context, run string, state *journal.State) (runtype.Status, error) {
	live, err := h.followAndProbe(ctx, run, state, func(*journal.Entry) {})
	if err != nil {
		return runtype.Status{}, err
	}
	s := runtype.Status{Format: journal.Format, Run: run, Workflow: state.Opening.Workflow, State: "submitted", Running: []runtype.Underway{}}
	if live {
		s.State = "live"
	}
	switch {
	case !live && !state.WithWorkers():
		if err := h.requireWhole(ctx, run, state); err != nil {
			return runtype.Status{}, err
		}
		summary := Summarize(state)
		s.State, s.Outcome, s.Reason = summary.State, summary.Outcome, summary.Reason
	case state.InDoubt():
		s.Stopping = journal.ByDoubt
	case state.Canceled:
		s.Stopping = journal.ByCancel
	case state.Halted:
		s.Stopping = journal.ByHalt
	}
	count(&s, state)
	return s, nil
}

func count(s *runtype.Status, state *journal.State) {
	s.Updated, s.Items, s.Writes = state.Last, len(state.Items), len(state.Writes)
	for _, item := range state.Work() {
		switch p := state.Processes[item.Holder]; {
		case item.Phase == journal.Running && p != nil:
			s.Running = append(s.Running, runtype.Underway{Key: item.Key, Host: p.Host, PID: p.PID})
		case item.Number == journal.After:
		case item.Phase == journal.Waiting:
			s.Waiting++
		case item.Phase == journal.Complete:
			s.Finished++
		default:
			s.Stopped++
		}
	}
	for _, p := range state.Processes {
		if p.Purpose == journal.Work {
			s.Workers++
		}
	}
}
