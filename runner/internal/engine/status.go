package engine

import (
	"context"
	"time"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// A Status is how far a run has come.
type Status struct {
	Format   int    `json:"format"`
	Run      string `json:"run"`
	Workflow string `json:"workflow"`
	// State is submitted (to workers), live, ended or dead.
	State string `json:"state"`
	// Outcome and Reason are empty while the run goes on.
	Outcome journal.Outcome `json:"outcome,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	// Stopping says why no further item will start, if that is so: doubt, cancel or halt.
	Stopping journal.Cause `json:"stopping,omitempty"`
	Updated  time.Time     `json:"updated"`

	Items    int        `json:"items"`
	Waiting  int        `json:"waiting"`
	Running  []Underway `json:"running"`
	Finished int        `json:"finished"`
	Stopped  int        `json:"stopped"`
	// Writes counts dispatches, and Workers the worker processes that have joined.
	Writes  int `json:"writes"`
	Workers int `json:"workers"`
}

// Underway is an item, and the process that last started it.
type Underway struct {
	Key  string `json:"key"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// Over reports whether nothing more will happen without a resume.
func (s Status) Over() bool { return s.Outcome != "" }

// Watch calls show with a run's status, at once and then each time that it may
// have changed, until show returns false or the run is over.
func (h *Host) Watch(ctx context.Context, run string, show func(Status) bool) error {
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

func (h *Host) status(ctx context.Context, run string, state *journal.State) (Status, error) {
	live, err := h.followAndProbe(ctx, run, state, func(*journal.Entry) {})
	if err != nil {
		return Status{}, err
	}
	s := Status{Format: journal.Format, Run: run, Workflow: state.Opening.Workflow, State: "submitted", Running: []Underway{}}
	if live {
		s.State = "live"
	}
	switch {
	case !live && !WithWorkers(state):
		if err := h.requireWhole(ctx, run, state); err != nil {
			return Status{}, err
		}
		summary := summarize(state)
		s.State, s.Outcome, s.Reason = summary.State, summary.Outcome, summary.Reason
	case state.InDoubt():
		s.Stopping = journal.ByDoubt
	case state.Canceled:
		s.Stopping = journal.ByCancel
	case state.Halted:
		s.Stopping = journal.ByHalt
	}
	s.count(state)
	return s, nil
}

func (s *Status) count(state *journal.State) {
	s.Updated, s.Items, s.Writes = state.Last, len(state.Items), len(state.Writes)
	for _, item := range state.Work() {
		switch p := state.Processes[item.Holder]; {
		case item.Phase == journal.Running && p != nil:
			s.Running = append(s.Running, Underway{item.Key, p.Host, p.PID})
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

// follow brings a state up to date with a run's journal, without its values.
func (h *Host) follow(ctx context.Context, run string, state *journal.State) error {
	return h.followEntries(ctx, run, state, func(*journal.Entry) {})
}

func (h *Host) followEntries(ctx context.Context, run string, state *journal.State, visit func(*journal.Entry)) error {
	err := h.Store.Lines(ctx, run, state.Seq, func(line store.Line) error {
		e, err := state.Take(line.Text)
		if err != nil {
			return damaged(run, err)
		}
		visit(e)
		return nil
	})
	if err == nil && state.Seq == 0 {
		return h.unknownRun(ctx, run)
	}
	return err
}
