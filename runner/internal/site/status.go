package site

import (
	"context"
	"time"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/runtype"
)

// Watch calls show with a run's status, at once and then each time that it may
// have changed, until show returns false or the run is over.
func (s *Site) Watch(ctx context.Context, run string, show func(runtype.Status) bool) error {
	const interval = 200 * time.Millisecond
	state, shown := &journal.State{}, 0
	for {
		status, err := s.status(ctx, run, state)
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

func (s *Site) status(ctx context.Context, run string, state *journal.State) (runtype.Status, error) {
	live, err := s.followAndProbe(ctx, run, state, func(*journal.Entry) {})
	if err != nil {
		return runtype.Status{}, err
	}
	out := runtype.Status{Format: journal.Format, Run: run, Workflow: state.Opening.Workflow, State: "submitted", Running: []runtype.Underway{}}
	if live {
		out.State = "live"
	}
	switch {
	case !live && !state.WithWorkers():
		if err := s.requireWhole(ctx, run, state); err != nil {
			return runtype.Status{}, err
		}
		summary := Summarize(state)
		out.State, out.Outcome, out.Reason = summary.State, summary.Outcome, summary.Reason
	case state.InDoubt():
		out.Stopping = journal.ByDoubt
	case state.Canceled:
		out.Stopping = journal.ByCancel
	case state.Halted:
		out.Stopping = journal.ByHalt
	}
	count(&out, state)
	return out, nil
}

func count(out *runtype.Status, state *journal.State) {
	out.Updated, out.Items, out.Writes = state.Last, len(state.Items), len(state.Writes)
	for _, item := range state.Work() {
		switch p := state.Processes[item.Holder]; {
		case item.Phase == journal.Running && p != nil:
			out.Running = append(out.Running, runtype.Underway{Key: item.Key, Host: p.Host, PID: p.PID})
		case item.Number == journal.After:
		case item.Phase == journal.Waiting:
			out.Waiting++
		case item.Phase == journal.Complete:
			out.Finished++
		default:
			out.Stopped++
		}
	}
	for _, p := range state.Processes {
		if p.Purpose == journal.Work {
			out.Workers++
		}
	}
}
