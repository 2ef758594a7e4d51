package engine

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A memo is what the journal holds of one place of an unfinished item.
type memo struct {
	seq      int
	found    []journal.Found
	planned  []journal.Planned
	observed []journal.Observed
	// write is nil for a read, or a write that was skipped.
	write *journal.Write
}

func (s *Session) remember(e *journal.Entry, v *journal.Values) {
	switch e.Kind {
	case journal.Read, journal.Skipped, journal.Intent:
		if s.memos[e.Item] == nil {
			s.memos[e.Item] = map[string]*memo{}
		}
		s.memos[e.Item][e.Step] = &memo{e.Seq, v.Found, v.Planned, v.Observed, s.state.Writes[e.Seq]}
	case journal.Settled:
		if m := s.memos[e.Item][e.Step]; m != nil && m.seq == e.Write {
			m.observed = v.Observed
		}
	case journal.Finished, journal.RolledBack:
		delete(s.memos, e.Item)
	case journal.Started:
		// Reads that a write rests on must be replayed, so that the item takes the
		// same path. Later ones are read afresh: what halted it may be mended.
		last := 0
		for _, w := range s.state.Item(e.Item).Current() {
			if w.Verdict != journal.Absent {
				last = w.Seq
			}
		}
		maps.DeleteFunc(s.memos[e.Item], func(_ string, m *memo) bool { return m.seq > last })
	}
}

// recall returns a copy of a place's memo, or nil.
func (s *Session) recall(at place) *memo {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.memos[at.item][at.path]
	if m == nil {
		return nil
	}
	copied := *m
	if m.write != nil {
		copied.write = new(*m.write)
	}
	return &copied
}

func (m *memo) done() bool { return m != nil && (m.write == nil || m.write.Done()) }

func (m *memo) bindFound(at place, scope gate.Scope) gate.Scope {
	for i, l := range lookupsOf(at.step) {
		scope = bindFound(scope, l, m.found[i])
	}
	return scope
}

// walkItem walks an item's steps, or the after steps.
func (s *Session) walkItem(item int, visit visitor) error {
	w := s.bundle.Workflow()
	if item != journal.After {
		return walk(item, "", w.Steps, s.scope.WithItem(s.inputs.Items[item-1]), visit)
	}
	scope, hasItems := s.afterScope()
	if !hasItems {
		return nil
	}
	return walk(item, "", w.After, scope, visit)
}

// A pastWrite is a journaled write, with the scope in which it was planned.
type pastWrite struct {
	at    place
	scope gate.Scope
	*memo
}

// undo returns the place and scope of the write's compensation.
func (p pastWrite) undo() (place, gate.Scope) {
	prefix := strings.TrimSuffix(p.at.path, p.at.step.ID)
	return place{p.at.item, prefix + p.at.step.Compensate.ID, p.at.step.Compensate}, bindObserved(p.scope, p.observed)
}

var errEndOfJournal = errors.New("the journal goes no further")

// pastWrites replays an item from the journal alone, and returns its writes and
// their compensations.
func (s *Session) pastWrites(item int) (past []pastWrite) {
	// The walk ends where the journal does, or where the item halted; either way
	// it has passed every write.
	_ = s.walkItem(item, func(at place, scope gate.Scope) (gate.Scope, error) {
		m := s.recall(at)
		if m == nil {
			return scope, errEndOfJournal
		}
		p := pastWrite{at, m.bindFound(at, scope), m}
		if m.write != nil {
			past = append(past, p)
		}
		if !m.done() {
			return scope, errEndOfJournal
		}
		if at.step.Compensate != nil {
			if at, scope := p.undo(); s.recall(at) != nil {
				past = append(past, pastWrite{at, s.recall(at).bindFound(at, scope), s.recall(at)})
			}
		}
		return bindObserved(p.scope, m.observed), nil
	})
	return past
}

// settleOpen looks again at each of an item's writes that may yet have landed.
// It sends nothing, and journals only news.
func (s *Session) settleOpen(ctx context.Context, item int) error {
	ctx = context.WithoutCancel(ctx)
	for _, p := range s.pastWrites(item) {
		w := p.write
		if w.Done() || w.Verdict == journal.Absent || (w.Ruling == gate.Abandon && w.Verdict == journal.Conflicting) {
			continue
		}
		seen, err := s.settleAgain(ctx, p)
		if err != nil {
			return err
		}
		if s.isNews(p, seen) {
			err = s.conclude(ctx, p.at, w.Seq, seen)
		}
		if _, stopped := errors.AsType[*stop](err); err != nil && !stopped {
			return err
		}
	}
	return nil
}

// settleRefused confirms an item's write that was refused, if exactly its
// effects have appeared since and an approver has accepted them.
func (s *Session) settleRefused(ctx context.Context, item int) error {
	for _, p := range s.pastWrites(item) {
		if p.write.Verdict != journal.Absent || !p.write.Sent() {
			continue
		}
		seen, err := s.settleAgain(context.WithoutCancel(ctx), p)
		if err != nil {
			return err
		}
		if seen.verdict == journal.Confirmed && s.account.acceptsLanding(s.state.Item(item), changesOf(seen.observed)) {
			settled := journal.Entry{Kind: journal.Settled, Item: item, Step: p.at.path, Write: p.write.Seq, Verdict: journal.Confirmed}
			return s.note(ctx, draft{Entry: settled, values: journal.Values{Observed: seen.observed}})
		}
	}
	return nil
}

func (s *Session) settleAgain(ctx context.Context, p pastWrite) (settlement, error) {
	effects, err := makePlan(p.at.step, p.scope)
	if err != nil || len(effects) != len(p.planned) {
		return settlement{}, damaged(s.run, errors.New("an intent does not match the workflow"))
	}
	for i := range effects {
		effects[i].Planned = p.planned[i]
	}
	report := actuate.Report{Delivery: p.write.Delivery}
	if report.Delivery == "" {
		report.Delivery = actuate.Unknown
	}
	// A write that has had its time to land gets one look; an unreadable oracle
	// gets the whole deadline.
	var since time.Time
	s.Inspect(func(state *journal.State) { since = state.LastWrite })
	if p.write.Verdict != "" {
		since = time.Time{}
	}
	deadline := s.host.Deployment.Settle.Deadline
	seen := s.settle(ctx, effects, report, since.Add(deadline))
	if seen.unreadable != nil {
		seen = s.settle(ctx, effects, report, time.Now().Add(deadline))
	}
	if seen.verdict != journal.Confirmed {
		return seen, nil
	}
	_, rival, err := s.insertClaims(ctx, p.at, effects)
	if rival != "" {
		seen.verdict = journal.Conflicting
		seen.observed[0].Problems = []string{"another item, in run " + rival + ", declares the same record, so it may be that one's"}
	}
	return seen, err
}

func (s *Session) isNews(p pastWrite, seen settlement) bool {
	now, before := changesOf(seen.observed), changesOf(p.observed)
	switch {
	case seen.verdict == journal.Confirmed || seen.verdict == journal.Trusted || seen.verdict == journal.Absent:
		return true
	case p.write.Ruling != "":
		return len(now) > 0 // it did happen after all, and not as declared
	case p.write.Verdict == "":
		return true
	case seen.unreadable != nil || s.watch == nil:
		return false
	}
	return p.observed == nil || !maps.Equal(s.account.tallyOf(now), s.account.tallyOf(before))
}
