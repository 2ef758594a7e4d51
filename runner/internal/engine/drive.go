package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// Drive does the run's remaining work, on up to parallel items at a time, and
// closes the run. Canceling ctx stops it once the writes in flight are settled.
// An error means that the store failed, or that the run was taken over.
func (s *Session) Drive(ctx context.Context, parallel int) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(max(1, parallel))
	for _, queue := range s.queues(parallel) {
		group.Go(func() error {
			for _, item := range queue {
				if err := s.RunItem(working, item); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		// If the store has recovered, the closing audit can still vouch for what was done.
		_ = s.close(ctx)
		return err
	}
	return s.Finish(ctx)
}

// queues puts the items that may not overlap in one queue, in worklist order.
func (s *Session) queues(parallel int) (queues [][]int) {
	byLock := map[string]int{}
	for item := 1; item <= len(s.inputs.Items); item++ {
		lock := "all"
		if parallel > 1 {
			lock, _ = s.lockOf(item) // RunItem reports the error
		}
		if i, ok := byLock[lock]; ok && lock != "" {
			queues[i] = append(queues[i], item)
		} else {
			byLock[lock], queues = len(queues), append(queues, []int{item})
		}
	}
	return queues
}

// Finish runs the after steps, unless the run has stopped, and then the closing
// audit. No item may be running.
func (s *Session) Finish(ctx context.Context) error {
	if err := s.runAfter(ctx); err != nil {
		return err
	}
	return s.close(ctx)
}

// Cancel journals that the run is to send nothing more.
func (s *Session) Cancel(ctx context.Context) error {
	_, err := s.record(ctx, func() (*draft, error) {
		if s.state.Canceled || s.state.Closed {
			return nil, errNothingToRecord
		}
		return &draft{Entry: journal.Entry{Kind: journal.Canceled}, with: store.Change{Durable: true}}, nil
	})
	return err
}

// close runs the closing audit, and settles the claims on item keys with it.
func (s *Session) close(ctx context.Context) error {
	if ctx.Err() != nil {
		if err := s.Cancel(ctx); err != nil {
			return err
		}
	}
	for {
		var sight *sighting
		writes := 0
		if s.watch != nil {
			var last time.Time
			s.Inspect(func(state *journal.State) { last, writes = state.LastWrite, len(state.Writes) })
			quiet := s.host.Deployment.Settle.Quiet
			time.Sleep(min(quiet, time.Until(last.Add(quiet))))
			sight = s.look(ctx, true, nil)
		}
		_, err := s.record(ctx, func() (*draft, error) {
			if err := s.drives(); err != nil {
				return nil, err
			} else if sight != nil && len(s.state.Writes) != writes {
				return nil, errOvertaken
			}
			return s.closing(sight)
		})
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

var errOvertaken = errors.New("a write went out during the closing audit")

func (s *Session) closing(sight *sighting) (*draft, error) {
	d := &draft{Entry: journal.Entry{Kind: journal.Closed}, with: store.Change{Durable: true}}
	if sight != nil {
		s.account.judge(s.state, sight, nil).writeInto(d)
	}
	clean := d.Audit.Clean() && len(s.state.Unexplained) == 0
	marked := map[int]bool{}
	for _, m := range d.Marks {
		marked[m.Item] = true
	}
	for _, item := range s.state.Items {
		switch {
		case item.Freed || marked[item.Number]:
		case item.Harmless(clean || sight == nil):
			d.Freed, d.with.Free = append(d.Freed, item.Number), append(d.with.Free, s.claim(item))
		case clean && item.Phase == journal.Complete && !item.Lost():
			d.with.Verify = append(d.with.Verify, s.claim(item))
		}
	}
	var err error
	if sight == nil || (clean && len(d.values.Accepted) == 0) {
		// Then closing is all that the entry changes, and a copy can show the result.
		closed := *s.state
		closed.Closing, closed.Closed, closed.Last = d.Audit, true, time.Now().UTC()
		d.with.Summary, err = json.Marshal(summarize(&closed))
	}
	return d, err
}

func (s *Session) claim(item *journal.Item) store.Claim {
	return store.Claim{Scope: s.state.Opening.Scope, Key: item.Key + s.state.Opening.KeySuffix, Values: s.inputs.Items[item.Number-1].Digest()}
}
