package engine

import (
	"context"
	"errors"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner/internal/journal"
)

// ErrLocked means that another item with the same lock key is running.
var ErrLocked = errors.New("another item holds the lock key")

// RunItem does what is left of an item, numbered from 1. If another sender had
// begun it, RunItem takes it over and first settles that sender's open intent.
// It does nothing if the item has ended, or if the run is stopping and the item
// has not begun. An item that stops is no error: the journal says why.
func (s *Session) RunItem(ctx context.Context, item int) error {
	lock, badLock := s.lockOf(item)
	if taken, err := s.start(ctx, draft{Entry: journal.Entry{Item: item, Lock: lock}}); err != nil || !taken {
		return err
	}
	return s.finishItem(ctx, item, badLock)
}

// finishItem does what is left of a started item, unless it is unfit to go on.
func (s *Session) finishItem(ctx context.Context, item int, unfit error) error {
	err := errors.Join(s.settleOpen(ctx, item), unfit)
	if err == nil {
		err = s.walkItem(item, func(at place, scope gate.Scope) (gate.Scope, error) { return s.step(ctx, at, scope) })
	}
	return s.end(ctx, item, journal.Finished, err)
}

// lockOf returns the digest of an item's lock key, or "" if it has none.
func (s *Session) lockOf(item int) (string, error) {
	lock := s.bundle.Workflow().Items.Lock
	if lock == nil {
		return "", nil
	}
	key, err := lock.Text(s.scope.WithItem(s.inputs.Items[item-1]))
	if err != nil {
		return "", badExpression(err)
	}
	return attest.Sum([]byte(s.run + key))[:16], nil
}

// start journals that an item is taken, and reports whether it may be.
func (s *Session) start(ctx context.Context, started draft) (bool, error) {
	number, lock := started.Item, started.Lock
	started.Kind = journal.Started
	e, err := s.record(ctx, func() (*draft, error) {
		item := s.state.Item(number)
		// A worker gets each item one try; a resume gives a halted item another.
		again := number == journal.After && item.Phase == journal.Complete && s.state.Late() > 0
		ended := !item.Unfinished() && !again || item.Undoing() || (item.Phase == journal.Halted && s.purpose == journal.Work)
		stopping := s.state.Halted || s.interruption(ctx) != nil
		if ended || (stopping && (item.Phase != journal.Running || s.purpose != journal.Work)) {
			return nil, errNothingToRecord
		}
		if other, locked := s.state.Locks[lock]; locked && other != number {
			return nil, ErrLocked
		}
		return new(started), s.drives()
	})
	return e != nil, err
}

// step does a read or a write, unless the journal has it done.
func (s *Session) step(ctx context.Context, at place, scope gate.Scope) (gate.Scope, error) {
	m := s.recall(at)
	switch {
	case m.done():
		return bindObserved(m.bindFound(at, scope), m.observed), nil
	case m != nil && m.write.Verdict != journal.Absent && m.write.Ruling != gate.Resend:
		return scope, &stop{cause: journal.ByDoubt, reason: "the write is still in doubt"}
	case at.step.IsWrite():
		return s.write(ctx, at, scope, 0)
	}
	found, scope, err := lookUp(ctx, s.readExplained(at), at.step, scope)
	if err != nil {
		return scope, err
	}
	return scope, s.note(ctx, draft{Entry: journal.Entry{Kind: journal.Read, Item: at.item, Step: at.path}, values: journal.Values{Found: found}})
}

// end journals how an item ended: with success if err is nil, or else stopped.
func (s *Session) end(ctx context.Context, item int, success journal.Kind, err error) error {
	d := draft{Entry: journal.Entry{Kind: success, Item: item}}
	if stopped, ok := errors.AsType[*stop](err); ok {
		d.Kind, d.Cause, d.Step, d.Reason = journal.Stopped, stopped.cause, stopped.path, stopped.reason
		d.values = journal.Values{Detail: stopped.detail, Found: stopped.found}
		if !stopped.told && stopped.path != "" && stopped.path[0] != '#' {
			d.Reason = stopped.path + ": " + d.Reason
		}
	} else if err != nil {
		return err
	}
	return s.note(ctx, d)
}
