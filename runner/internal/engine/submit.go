package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// Lanes returns the items of a run that is being created, by number. Those with
// the same lock key share a lane, in worklist order.
func (h *Host) Lanes(r Request, first store.Change) ([][]int, error) {
	opened, err := journal.Decode(first.Line.Text)
	if err != nil {
		return nil, err
	}
	done := map[string]bool{}
	for _, d := range opened.Opening.Done {
		done[d.Key] = true
	}
	s, w := h.newSession(opened.Opening.Run, journal.Submit), r.Bundle.Workflow()
	s.bundle, s.inputs = r.Bundle, r.Inputs
	s.inputs.Items = slices.DeleteFunc(slices.Clone(r.Inputs.Items), func(item gate.Row) bool { return done[w.Items.KeyOf(item)] })
	s.scope = w.NewScope(s.run, s.inputs)
	const sideBySide = 2
	return s.queues(sideBySide), nil
}

// Cancel journals that a run is to send nothing more, whoever is running it. It
// needs the store alone, so that it works when a system is unreachable.
func (h *Host) Cancel(ctx context.Context, run string) error {
	s := h.newSession(run, journal.Work)
	for {
		if err := h.follow(ctx, run, s.state); err != nil || s.state.Canceled || s.state.Closed {
			return err
		}
		d := &draft{Entry: journal.Entry{Kind: journal.Canceled, Process: thisProcess(s.purpose)}, with: store.Change{Durable: true}}
		if err := s.chain(d); err != nil {
			return err
		}
		if err := h.Store.Append(ctx, run, d.with); !errors.Is(err, store.ErrBehind) {
			return err
		}
	}
}

// CloseCanceled does the closing audit of a canceled run in a worker's stead,
// unless an item is running, whose worker will see to it.
func (h *Host) CloseCanceled(ctx context.Context, run string) error {
	state, err := h.State(ctx, run)
	if err != nil || !state.Canceled || !WithWorkers(state) || anyRunning(state.Work()) {
		return err
	}
	if state.Opening.Deployment != h.Deployment.Digest() {
		return errors.New("it began under another deployment")
	}
	// Loaded as for reconciling it opens no actuator; as a worker it shuts out no other.
	s, err := h.Load(ctx, run, journal.Reconcile)
	if err != nil {
		return err
	}
	defer s.Close()
	s.purpose = journal.Work
	if err := s.close(ctx); !errors.Is(err, ErrLost) {
		return err
	}
	return nil
}

// WithWorkers reports whether a run is submitted, and neither closed nor taken over.
func WithWorkers(state *journal.State) bool {
	return state.Driver == "" && !state.Closed
}

// Drained reports whether a submitted run has only its after steps and closing
// audit left: no item is running, and none can start.
func Drained(state *journal.State) bool {
	stopping := state.Halted || state.Canceled || state.InDoubt()
	// Items end roughly in order, so the last ones decide soonest.
	for _, item := range slices.Backward(state.Items) {
		if item.Phase == journal.Running || item.Phase == journal.Waiting && !stopping {
			return false
		}
	}
	return true
}

func anyRunning(items []*journal.Item) bool {
	return slices.ContainsFunc(items, func(item *journal.Item) bool { return item.Phase == journal.Running })
}
