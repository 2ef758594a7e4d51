package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A settlement is what persisted state showed of a write's own effects.
type settlement struct {
	report     actuate.Report
	observed   []journal.Observed
	unreadable error
	verdict    journal.Verdict
}

// settle polls the oracles until the effects hold or the deadline passes.
func (s *Session) settle(ctx context.Context, p plan, report actuate.Report, deadline time.Time) settlement {
	seen := settlement{report: report}
	if s.rigor == journal.Trusting {
		return s.trust(ctx, p, seen)
	}
	if report.Delivery == actuate.NotSent {
		deadline = time.Time{} // nothing is on its way
	}
	poll(ctx, deadline, func() bool {
		seen.observed, seen.unreadable = s.observe(ctx, p)
		return holds(seen.observed)
	})
	seen.verdict = verdictOf(report.Delivery, seen.observed, seen.unreadable == nil)
	return seen
}

// verdictOf never infers absence from reading alone: the write may yet land.
func verdictOf(delivery actuate.Delivery, observed []journal.Observed, readable bool) journal.Verdict {
	switch {
	case !readable && delivery == actuate.NotSent:
		return journal.Absent
	case !readable:
		return journal.Unknown
	case holds(observed):
		return journal.Confirmed
	case len(changesOf(observed)) > 0:
		return journal.Conflicting
	case delivery == actuate.NotSent || delivery == actuate.Refused:
		return journal.Absent
	}
	return journal.Unknown
}

// trust takes the delivery at its word. It reads only to fetch the records that
// later steps use by name.
func (s *Session) trust(ctx context.Context, p plan, seen settlement) settlement {
	switch seen.report.Delivery {
	case actuate.Acknowledged:
		seen.verdict = journal.Trusted
		named := slices.DeleteFunc(slices.Clone(p), func(e planned) bool { return e.declared.As == "" })
		seen.observed, _ = present(ctx, s.systems.find, named) // a step that needs a missing one halts
	case actuate.NotSent, actuate.Refused:
		seen.verdict = journal.Absent
	default:
		seen.verdict = journal.Unknown
	}
	return seen
}

// observe reads each effect's records once, and compares them with the baseline.
func (s *Session) observe(ctx context.Context, p plan) ([]journal.Observed, error) {
	reads := make([]oracle.Observation, len(p))
	effects := make([]oracle.Effect, len(p))
	observed, err := p.resolve(func(i int, e oracle.Effect) (oracle.Record, error) {
		where := e.Where
		if p[i].Locator != nil {
			where = *p[i].Locator
		}
		after, err := s.systems.find(ctx, e.Surface, where)
		effects[i] = e
		after = shareAmongTwins(after, effects[:i+1], reads[:i], p.hasLaterTwin(i))
		reads[i] = oracle.Observation{Before: p[i].Before, After: after, Surface: s.systems.surfaces[e.Surface], Ignored: s.systems.ignored(e.Surface)}
		if p[i].Wide {
			reads[i].Before = slices.DeleteFunc(slices.Clone(p[i].Before), func(r oracle.Record) bool { return !oracle.Matches(r, e.Where) })
		} else if p[i].late() {
			reads[i].Before = s.lateBaseline(e, after)
		}
		return oracle.Compare(e, reads[i]).Record, err
	})
	for i := range observed {
		o := &observed[i]
		c := oracle.Compare(o.Effect, reads[i])
		if o.Problems == nil {
			o.Problems = c.Problems
		}
		// Its changes hold the record too, unless only unwatched columns changed.
		if o.Name == "" && (c.Changed() || !s.systems.escapesAudit(o.Effect)) {
			o.Record = nil
		}
		for _, change := range pairUp(o.Effect, reads[i].Surface.Key, c) {
			claims := func(earlier journal.Observed) bool {
				return !twins(earlier.Effect, o.Effect) && slices.ContainsFunc(earlier.Changes, func(other journal.Change) bool { return sameChange(change, other) })
			}
			if slices.ContainsFunc(observed[:i], claims) {
				o.Problems = append(o.Problems, "another effect accounts for the same record")
			} else {
				o.Changes = append(o.Changes, change)
			}
		}
	}
	// Columns that may take any value also may keep theirs, but a write that
	// changed nothing at all has not been seen to happen.
	if holds(observed) && len(changesOf(observed)) == 0 {
		observed[0].Problems = []string{"nothing changed"}
	}
	return observed, err
}

// shareAmongTwins returns the records that fall to the last of effects: those
// that no earlier twin took, or just one of them if another twin is to come.
func shareAmongTwins(found []oracle.Record, effects []oracle.Effect, earlier []oracle.Observation, more bool) []oracle.Record {
	e := effects[len(earlier)]
	for i, read := range earlier {
		for j := 0; j < len(read.After) && twins(effects[i], e); j++ {
			if k := slices.IndexFunc(found, func(r oracle.Record) bool { return oracle.Same(r, read.After[j], read.Ignored) }); k >= 0 {
				found = slices.Delete(found, k, k+1)
			}
		}
	}
	if !more {
		return found
	}
	if k := slices.IndexFunc(found, func(r oracle.Record) bool { return oracle.Matches(r, e.Has) }); k >= 0 {
		return found[k : k+1]
	}
	return nil
}

// lateBaseline stands in for the baseline of a record that could not be named
// before the write.
func (s *Session) lateBaseline(e oracle.Effect, after []oracle.Record) []oracle.Record {
	switch {
	case s.watch != nil && !s.systems.surfaces[e.Surface].Derived:
		return s.watch.Expected(e.Surface, after)
	case e.Op == oracle.Update:
		return after
	}
	return nil
}

func pairUp(e oracle.Effect, key []string, c oracle.Comparison) []journal.Change {
	if e.Op == oracle.Update && len(c.Gone) == 1 && len(c.Came) == 1 {
		return []journal.Change{{Surface: e.Surface, Key: key, Before: c.Gone[0], After: c.Came[0]}}
	}
	return watch.Pair(e.Surface, key, c.Gone, c.Came)
}

func sameChange(a, b journal.Change) bool {
	return a.Surface == b.Surface && a.Op() == b.Op() && oracle.Same(a.Before, b.Before, nil) && oracle.Same(a.After, b.After, nil)
}

// conclude audits if an audit is due, journals the verdict, and returns the
// stop that it calls for, if any.
func (s *Session) conclude(ctx context.Context, at place, write int, seen settlement) error {
	own := &ownWrite{seq: write, observed: seen.observed, confirmed: seen.verdict == journal.Confirmed}
	var sight *sighting
	if s.watch != nil && seen.unreadable == nil && (!own.confirmed || s.auditDue()) {
		sight = s.look(ctx, false, own)
	}
	e, err := s.record(ctx, func() (*draft, error) {
		d := &draft{Entry: journal.Entry{Kind: journal.Settled, Item: at.item, Step: at.path, Write: write, Verdict: seen.verdict}}
		d.values.Observed = seen.observed
		if sight != nil {
			s.account.judge(s.state, sight, own).writeInto(d)
		}
		reason, detail := seen.explain()
		if len(d.values.Unexplained) > 0 {
			d.Verdict, d.Held = journal.Conflicting, own.confirmed
		}
		switch {
		case reason != "":
			d.Reason, d.values.Detail = at.path+": "+reason, strings.Trim(detail+"; "+d.values.Detail, "; ")
		case d.Reason != "":
			d.Reason = "after " + at.path + ", " + d.Reason
		}
		return d, s.holds(at.item)
	})
	switch {
	case err != nil:
		return err
	case e.Verdict == journal.Unknown || e.Verdict == journal.Conflicting:
		return stopAfter(e, journal.ByDoubt)
	case e.Verdict == journal.Absent && seen.report.Delivery == actuate.NotSent && s.host.Deployment.TierOf(at.step) == gate.API,
		e.Audit != nil && e.Audit.Unreadable:
		return stopAfter(e, journal.ByPlatform)
	case e.Verdict == journal.Absent:
		return stopAfter(e, journal.ByHalt)
	}
	return nil
}

// stopAfter stops an item for the reason of an entry that is already journaled.
func stopAfter(e *journal.Entry, cause journal.Cause) *stop {
	return &stop{cause: cause, path: e.Step, reason: e.Reason, told: true}
}

// explain words a verdict other than success.
func (seen settlement) explain() (reason, detail string) {
	delivery := map[actuate.Delivery]string{
		actuate.Acknowledged: "the target acknowledged the write", actuate.Refused: "the target refused the write",
		actuate.NotSent: "the write was not sent", actuate.Unknown: "the write may have reached the target",
	}[seen.report.Delivery]
	switch {
	case seen.verdict == journal.Confirmed || seen.verdict == journal.Trusted:
		return "", ""
	case seen.verdict == journal.Absent || (seen.observed == nil && seen.unreadable == nil):
		return delivery, seen.report.Detail
	case seen.unreadable != nil:
		return delivery + ", but its effects cannot be read", seen.unreadable.Error()
	}
	var problems []string
	for _, o := range seen.observed {
		if len(o.Problems) > 0 {
			problems = append(problems, fmt.Sprintf("in %s where %s, %s", o.Surface, oracle.Describe(o.Where), strings.Join(o.Problems, ", ")))
		}
	}
	if seen.verdict == journal.Unknown {
		return delivery + ", but its effects are not there", strings.Join(problems, "; ")
	}
	return delivery + ", but what was saved differs from its effects", strings.Join(problems, "; ")
}
