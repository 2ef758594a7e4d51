package engine

import (
	"context"
	"time"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Up to this many watched records, every write is followed by an audit.
const alwaysAudited = 500

func (s *Session) auditDue() bool {
	if _, scanned := s.watch.Size(); scanned <= alwaysAudited || s.host.Deployment.Audit == "every_write" {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Audits.Affordable(time.Now())
}

// A sighting is how persisted state differed from the journal's account.
type sighting struct {
	// from is the journal's Seq when the reading began.
	from       int
	changes    []journal.Change
	unreadable error
	took       time.Duration
}

// look reads everything watched, and keeps trying an unreadable oracle until
// the deadline. What it cannot explain it reads a second time, since a paged or
// file-by-file read can tear when someone writes during it.
func (s *Session) look(ctx context.Context, whole bool, own *ownWrite) *sighting {
	ctx = context.WithoutCancel(ctx)
	sight, began := &sighting{}, time.Now()
	for range 2 {
		poll(ctx, time.Now().Add(s.host.Deployment.Settle.Deadline), func() bool {
			s.Inspect(func(state *journal.State) { sight.from = state.Seq })
			sight.changes, sight.unreadable = s.watch.Diff(ctx, whole)
			if whole && sight.unreadable == nil {
				var lapses []journal.Change
				lapses, sight.unreadable = s.account.unwatched.unwatchedLapses(ctx)
				sight.changes = append(sight.changes, lapses...)
			}
			return sight.unreadable == nil
		})
		if sight.unreadable != nil || !s.surprising(sight, own) {
			break
		}
		if s.CatchUp(ctx) != nil || !s.surprising(sight, own) {
			break // a failing store fails the entry that follows
		}
	}
	sight.took = time.Since(began)
	return sight
}

func (s *Session) surprising(sight *sighting, own *ownWrite) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.account.judge(s.state, sight, own).unexplained) > 0
}

// audit runs an audit that belongs to no write.
func (s *Session) audit(ctx context.Context, at place) error {
	if s.watch == nil {
		return nil
	}
	sight := s.look(ctx, false, nil)
	return s.recordAudit(ctx, at, func() *judgement { return s.account.judge(s.state, sight, nil) })
}

// auditWhole runs an audit as thorough as the closing one.
func (s *Session) auditWhole(ctx context.Context) error {
	if s.watch == nil {
		return nil
	}
	sight := s.look(ctx, true, nil)
	return s.recordAudit(ctx, place{}, func() *judgement { return s.account.judge(s.state, sight, nil) })
}

// recordAudit journals a judgement, unless it is nil, and stops on a bad one.
func (s *Session) recordAudit(ctx context.Context, at place, judge func() *judgement) error {
	e, err := s.record(ctx, func() (*draft, error) {
		j := judge()
		if j == nil {
			return nil, errNothingToRecord
		}
		d := &draft{Entry: journal.Entry{Kind: journal.Audited, Item: at.item, Step: at.path}}
		j.writeInto(d)
		return d, s.holds(at.item)
	})
	switch {
	case e == nil:
		return err
	case e.Audit.Unexplained > 0:
		return stopAfter(e, journal.ByDoubt)
	case e.Audit.Unreadable:
		return stopAfter(e, journal.ByPlatform)
	}
	return err
}

// rely guards the records that a read is about to depend on. If a change to one
// was excused as someone else's, the excuse ends here.
func (s *Session) rely(ctx context.Context, at place, surface string, where []oracle.Term) error {
	if s.host.Deployment.OracleOf(surface).Foreign == nil {
		return nil
	}
	return s.recordAudit(ctx, at, func() *judgement { return s.account.rely(surface, where) })
}
