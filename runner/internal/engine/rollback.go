package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/walk"
)

// Rollback undoes the confirmed writes of unfinished items, latest first. It
// sends nothing unless every one of them has a compensation.
func Rollback(ctx context.Context, h *site.Site, run string) (*journal.Result, error) {
	result, err := takeOver(ctx, h, run, journal.Rollback, func(s *Session) error { return rollback{s}.run(ctx) })
	if errors.Is(err, ErrOver) {
		return nil, nothingToUndo(run)
	}
	return result, err
}

func nothingToUndo(run string) error {
	return fmt.Errorf("run %s has no confirmed write of an unfinished item, so there is nothing to roll back", run)
}

type rollback struct{ *Session }

func (r rollback) run(ctx context.Context) error {
	if len(r.state.Open) == 0 {
		if undo, err := r.toUndo(); err != nil {
			return err
		} else if len(undo) == 0 && r.state.Closing.Clean() {
			return nothingToUndo(r.Run())
		}
	}
	if _, err := r.record(ctx, func() (*draft, error) { return r.joining(), nil }); err != nil {
		return err
	}
	clear, err := r.recover(ctx)
	if err == nil && clear {
		err = r.undoAll(ctx)
	}
	return errors.Join(err, r.close(ctx))
}

func (r rollback) undoAll(ctx context.Context) error {
	undo, err := r.toUndo()
	if err != nil {
		return err
	}
	for _, p := range undo {
		at, scope := p.undo()
		if _, err = r.writer.write(ctx, at, scope, p.write.Seq); err != nil {
			if stopped, ok := errors.AsType[*walk.Stop](err); ok {
				stopped.Path = at.Path
			}
			err = r.end(ctx, at.Item, journal.RolledBack, err)
			break
		}
	}
	for _, item := range r.state.Work() {
		standing := slices.ContainsFunc(item.Current(), func(w *journal.Write) bool { return w.Standing() || w.InDoubt() })
		if err == nil && item.Undoing() && item.Phase != journal.Undone && !standing {
			err = r.end(ctx, item.Number, journal.RolledBack, nil)
		}
	}
	return err
}

func (r rollback) toUndo() (undo []pastWrite, err error) {
	for _, item := range r.state.Work() {
		if item.Phase == journal.Complete || len(item.Writes) == 0 || (item.Phase == journal.Abandoned && item.Freed) {
			continue
		}
		for _, p := range r.memos.pastWrites(item.Number) {
			// A compensation that was abandoned may yet land, or has done something else.
			givenUp := p.write.UndoneBy != nil && p.write.UndoneBy.Ruling == gate.Abandon
			if !p.write.Standing() || givenUp {
				continue
			}
			if p.at.Step.Compensate == nil {
				return nil, fmt.Errorf("the write %s of %q declares no compensate, so nothing was undone; "+
					"resume the run, or undo it by hand and reconcile", p.at.Path, item.Key)
			}
			undo = append(undo, p)
		}
	}
	slices.SortFunc(undo, func(a, b pastWrite) int { return b.seq - a.seq })
	return undo, nil
}
