package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// Resume settles each open intent, audits against the opening snapshot and, if
// nothing is in doubt, does the remaining work. It returns a *Refusal if
// another run has claimed a key that this one had freed.
func (s *Session) Resume(ctx context.Context, parallel int) error {
	if outcome := s.Result().Outcome; outcome == journal.Verified || outcome == journal.CompletedUnverified {
		return nil
	}
	if slices.ContainsFunc(s.state.Work(), func(i *journal.Item) bool { return i.Undoing() && i.Unfinished() }) {
		return fmt.Errorf("a rollback of run %s has begun; finish it with countersign rollback", s.run)
	}
	_, err := s.record(ctx, func() (*draft, error) {
		d := s.joining()
		d.with.Durable = true
		for _, item := range s.state.Items {
			if item.Freed && item.Unfinished() {
				d.Claimed, d.with.Claim = append(d.Claimed, item.Number), append(d.with.Claim, s.claim(item))
			}
		}
		return d, nil
	})
	if conflict, ok := errors.AsType[*store.Conflict](err); ok {
		return &Refusal{failuresOf(conflict, "have an approver abandon them in this run with countersign reconcile, and resume again")}
	} else if err != nil {
		return err
	}
	if clear, err := s.recover(ctx); err != nil {
		return err
	} else if !clear {
		return s.close(ctx)
	}
	return s.Drive(ctx, parallel)
}

// recover settles what was left open and audits. It reports whether writes may go out.
func (s *Session) recover(ctx context.Context) (clear bool, err error) {
	if err := s.settleAll(ctx); err != nil {
		return false, err
	}
	if err = s.auditWhole(ctx); errors.As(err, new(*stop)) {
		return false, nil
	}
	return err == nil && len(s.state.Open) == 0 && !s.state.InDoubt(), err
}

func (s *Session) settleAll(ctx context.Context) error {
	// These come first, as the next audit uses up what was accepted.
	for _, item := range s.state.Work() {
		accepted := len(s.account.tolerated) > 0 || item.Marked(journal.Landed)
		if accepted && item.Phase != journal.Complete && !item.Freed && len(item.Writes) > 0 {
			if err := s.settleRefused(ctx, item.Number); err != nil {
				return err
			}
		}
	}
	for _, item := range s.state.Work() {
		if item.Phase != journal.Complete && len(item.Writes) > 0 {
			if err := s.settleOpen(ctx, item.Number); err != nil {
				return err
			}
		}
	}
	return nil
}

// Rollback undoes the confirmed writes of unfinished items, latest first. It
// sends nothing unless every one of them has a compensation.
func (s *Session) Rollback(ctx context.Context) error {
	if len(s.state.Open) == 0 {
		if undo, err := s.toUndo(); err != nil {
			return err
		} else if len(undo) == 0 && s.state.Closing.Clean() {
			return fmt.Errorf("run %s has no confirmed write of an unfinished item, so there is nothing to roll back", s.run)
		}
	}
	if _, err := s.record(ctx, func() (*draft, error) { return s.joining(), nil }); err != nil {
		return err
	}
	clear, err := s.recover(ctx)
	if err == nil && clear {
		err = s.undoAll(ctx)
	}
	return errors.Join(err, s.close(ctx))
}

func (s *Session) undoAll(ctx context.Context) error {
	undo, err := s.toUndo()
	if err != nil {
		return err
	}
	for _, p := range undo {
		at, scope := p.undo()
		if _, err = s.write(ctx, at, scope, p.write.Seq); err != nil {
			if stopped, ok := errors.AsType[*stop](err); ok {
				stopped.path = at.path
			}
			err = s.end(ctx, at.item, journal.RolledBack, err)
			break
		}
	}
	for _, item := range s.state.Work() {
		standing := slices.ContainsFunc(item.Current(), func(w *journal.Write) bool { return w.Standing() || w.InDoubt() })
		if err == nil && item.Undoing() && item.Phase != journal.Undone && !standing {
			err = s.end(ctx, item.Number, journal.RolledBack, nil)
		}
	}
	return err
}

func (s *Session) toUndo() (undo []pastWrite, err error) {
	for _, item := range s.state.Work() {
		if item.Phase == journal.Complete || len(item.Writes) == 0 || (item.Phase == journal.Abandoned && item.Freed) {
			continue
		}
		for _, p := range s.pastWrites(item.Number) {
			if !p.write.Standing() {
				continue
			}
			// A compensation that was abandoned may yet land, or has done something else.
			if last := p.write.UndoneBy; last != nil && last.Ruling == gate.Abandon {
				continue
			}
			if undo = append(undo, p); p.at.step.Compensate == nil {
				return nil, fmt.Errorf("the write %s of %q declares no compensate, so nothing was undone; resume the run, or undo it by hand and reconcile", p.at.path, item.Key)
			}
		}
	}
	slices.SortFunc(undo, func(a, b pastWrite) int { return b.seq - a.seq })
	return undo, nil
}
