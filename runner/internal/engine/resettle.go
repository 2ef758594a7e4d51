package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
)

// settleOpen looks again at each of an item's writes that may yet have landed.
// It sends nothing, and journals only news.
func (w *writer) settleOpen(ctx context.Context, past []pastWrite) error {
	ctx = context.WithoutCancel(ctx)
	for _, p := range past {
		leftAsItIs := p.write.Ruling == gate.Abandon && p.write.Verdict == journal.Conflicting
		if p.write.Done() || p.write.Verdict == journal.Absent || leftAsItIs {
			continue
		}
		seen, err := w.settleAgain(ctx, p)
		if err == nil && w.isNews(p, seen) {
			err = unlessStop(w.conclude(ctx, p.at, p.write.Seq, seen))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settleRefused confirms an item's write that was refused, if exactly its
// effects have appeared since and an approver has accepted them.
func (w *writer) settleRefused(ctx context.Context, item *journal.Item, past []pastWrite) (err error) {
	i := slices.IndexFunc(past, func(p pastWrite) bool { return p.write.Verdict == journal.Absent && p.write.Sent() })
	if i < 0 {
		return nil
	}
	p, seen := past[i], settlement{}
	landed := w.auditor.landedLate(item, func() ([]journal.Change, bool) {
		seen, err = w.settleAgain(context.WithoutCancel(ctx), p)
		return journal.ChangesOf(seen.observed), err == nil && seen.verdict == journal.Confirmed
	})
	if !landed {
		return err
	}
	settled := journal.Entry{Kind: journal.Settled, Item: item.Number, Step: p.at.Path, Write: p.write.Seq, Verdict: journal.Confirmed}
	return w.log.note(ctx, draft{Entry: settled, values: journal.Values{Observed: seen.observed}})
}

func (w *writer) settleAgain(ctx context.Context, p pastWrite) (settlement, error) {
	w = w.asOf(p.write.Seq)
	effects, err := effect.MakePlan(p.at.Step, p.scope)
	if err != nil || !effects.Restore(p.planned) {
		return settlement{}, site.Damaged(w.log.run, errors.New("an intent does not match the workflow"))
	}
	report := actuate.Report{Delivery: cmp.Or(p.write.Delivery, actuate.Unknown)}
	// A write that has had its time to land gets one look; an unreadable oracle
	// gets the whole deadline.
	var deadline time.Time
	if p.write.Verdict == "" {
		w.log.Inspect(func(state *journal.State) { deadline = state.LastWrite.Add(w.systems.Deployment.Settle.Deadline) })
	}
	seen := w.settle(ctx, effects, report, deadline)
	if seen.unreadable != nil {
		seen = w.settle(ctx, effects, report, w.deadline())
	}
	if seen.verdict != journal.Confirmed {
		return seen, nil
	}
	_, rival, err := w.insertClaims(ctx, p.at, effects)
	if rival != "" {
		seen.verdict = journal.Conflicting
		seen.observed[0].Problems = []string{"another item, in run " + rival + ", declares the same record, so it may be that one's"}
	}
	return seen, err
}

func (w *writer) isNews(p pastWrite, seen settlement) bool {
	now := journal.ChangesOf(seen.observed)
	switch {
	case seen.verdict == journal.Confirmed || seen.verdict == journal.Trusted || seen.verdict == journal.Absent:
		return true
	case p.write.Ruling != "":
		return len(now) > 0 // it did happen after all, and not as declared
	case p.write.Verdict == "" || p.write.Passed && p.write.Stirred:
		return true
	case seen.unreadable != nil || w.rigor != journal.Governed:
		return false
	}
	return p.observed == nil || w.auditor.differ(now, journal.ChangesOf(p.observed))
}
