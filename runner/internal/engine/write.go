package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// write is the life of a write. Undoes is set on a compensation.
func (s *Session) write(ctx context.Context, at place, scope gate.Scope, undoes int) (gate.Scope, error) {
	// 1. Require.
	identity, scope, err := lookUp(ctx, s.readExplained(at), at.step, scope)
	if err != nil {
		return scope, err
	}
	// 2. Baseline.
	effects, done, err := s.baseline(ctx, at, scope)
	if err != nil {
		return scope, err
	}
	if done != nil {
		// A compensation is never skipped: a rollback must not take credit for it.
		if !skips(at.step) || undoes != 0 {
			return scope, alreadyDone()
		}
		return bindObserved(scope, done), s.skip(ctx, at, effects, identity, done)
	}
	if s.mayHaveLanded(at) {
		return scope, halt("an accepted change may be this very write, so it is not sent again", "have an approver abandon the item, and release it if it is still wanted")
	}
	action, err := s.systems.actuators[at.step].Prepare(at.step, scope)
	if err != nil {
		return scope, halt("the action cannot be made", "%v", err)
	}
	if at.step.Audit == "before" {
		if err := s.audit(ctx, at); err != nil {
			return scope, err
		}
	}
	// 3. Intend.
	write, err := s.intend(ctx, at, undoes, effects, journal.Values{Action: action.Summary, Found: identity, Planned: effects.journaled()})
	if err != nil {
		return scope, err
	}
	// 4. Dispatch, once. From here on, a cancellation waits for the verdict.
	ctx = context.WithoutCancel(ctx)
	report := action.Send(ctx)
	if err := s.delivered(ctx, at, write, report); err != nil {
		return scope, err
	}
	// 5 and 6. Settle, audit, and journal the verdict.
	seen := s.settle(ctx, effects, report, time.Now().Add(s.host.Deployment.Settle.Deadline))
	return bindObserved(scope, seen.observed), s.conclude(ctx, at, write, seen)
}

func (s *Session) baseline(ctx context.Context, at place, scope gate.Scope) (effects plan, done []journal.Observed, err error) {
	if effects, err = makePlan(at.step, scope); err != nil || s.rigor == journal.Trusting {
		return effects, nil, err
	}
	done, err = s.systems.baseline(ctx, s.readExplained(at), effects)
	return effects, done, err
}

func (s *Session) mayHaveLanded(at place) (landed bool) {
	s.Inspect(func(state *journal.State) {
		landed = slices.Contains(state.Item(at.item).Marks, journal.Mark{Item: at.item, Step: at.path, Kind: journal.Landed})
	})
	return landed
}

// interruption says why no further write may go out, if that is so.
func (s *Session) interruption(ctx context.Context) error {
	switch {
	case ctx.Err() != nil || s.state.Canceled:
		return &stop{cause: journal.ByCancel, reason: "the run was canceled"}
	case s.state.InDoubt():
		return &stop{cause: journal.ByCancel, reason: "the run stopped, because something else is in doubt"}
	}
	return nil
}

// intend makes the intent durable, and returns its Seq. This is the fence: a
// session that has lost its item, or a run in doubt, gets no further.
func (s *Session) intend(ctx context.Context, at place, undoes int, effects plan, values journal.Values) (int, error) {
	d := s.host.Deployment
	for {
		claims, _, err := s.insertClaims(ctx, at, effects)
		if err != nil {
			return 0, err
		}
		e, err := s.record(ctx, func() (*draft, error) {
			intent := &draft{values: values, with: store.Change{Durable: true, Claim: claims}, Entry: journal.Entry{
				Kind: journal.Intent, Item: at.item, Step: at.path, Undoes: undoes, Tier: d.TierOf(at.step), Target: d.TargetOf(at.step).Name,
			}}
			if err := s.holds(at.item); err != nil {
				return nil, err
			}
			return intent, s.interruption(ctx)
		})
		if err == nil {
			return e.Seq, nil
		} else if !errors.As(err, new(*store.Conflict)) {
			return 0, err
		}
	}
}

// delivered journals the tier's report. Even a session that has lost the item
// does so, since only it knows.
func (s *Session) delivered(ctx context.Context, at place, write int, report actuate.Report) error {
	d := draft{
		Entry:  journal.Entry{Kind: journal.Delivered, Item: at.item, Step: at.path, Write: write, Delivery: report.Delivery},
		values: journal.Values{Detail: report.Detail, Steps: report.Steps, Heals: report.Heals},
	}
	encrypted := s.host.recipients != nil
	// Pixels cannot be masked, so a deployment that masks keeps them only encrypted.
	if len(report.Images) > 0 && (encrypted || len(s.host.Deployment.Mask) == 0) {
		d.with.Blobs = map[string][]byte{}
		for _, shot := range report.Images {
			data, err := s.host.conceal(shot.PNG)
			if err != nil {
				return err
			}
			image := journal.Image{Name: shot.Name, Digest: attest.Sum(data), Encrypted: encrypted}
			d.Images, d.with.Blobs[image.File()] = append(d.Images, image), data
		}
	}
	_, err := s.record(ctx, func() (*draft, error) { return new(d), nil })
	return err
}

// readExplained returns the reader for steps 1 and 2. It gives only records
// that the journal explains, and all of those: anything else is for an audit to judge.
func (s *Session) readExplained(at place) finder {
	return func(ctx context.Context, surface string, where []oracle.Term) (records []oracle.Record, err error) {
		governed := s.watch != nil && !s.systems.surfaces[surface].Derived
		read, complete := where, false
		if governed {
			if err := s.rely(ctx, at, surface, where); err != nil {
				return nil, err
			}
			read, complete = s.watch.Checkable(surface, where)
		}
		poll(ctx, time.Now().Add(s.host.Deployment.Settle.Deadline), func() bool {
			if records, err = s.systems.find(ctx, surface, read); err != nil {
				err = &stop{cause: journal.ByPlatform, reason: "a system could not be read", detail: err.Error()}
				return false
			}
			// Whatever stops the item may quote what was read.
			s.Inspect(func(*journal.State) {
				s.redactor.learn(at.item, journal.Values{Found: []journal.Found{{Surface: surface, Where: where, Records: records}}})
			})
			if governed {
				err = s.explain(ctx, at, func() bool {
					return s.watch.Explains(surface, records) && (!complete || !s.watch.Lacks(surface, read, len(records)))
				})
			}
			return !errors.Is(err, errInMotion)
		})
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, &stop{cause: journal.ByCancel, reason: "the run was canceled"}
		case errors.Is(err, errInMotion):
			return nil, &stop{cause: journal.ByPlatform, reason: "a record of " + surface + " keeps changing; if items share it, give them the same items.lock"}
		}
		return slices.DeleteFunc(records, func(r oracle.Record) bool { return !oracle.Matches(r, where) }), err
	}
}

var errInMotion = errors.New("the record is being written")

func (s *Session) explain(ctx context.Context, at place, explained func() bool) error {
	if explained() {
		return nil
	}
	if err := s.CatchUp(ctx); err != nil || explained() {
		return err
	}
	if err := s.audit(ctx, at); err != nil || explained() {
		return err
	}
	return errInMotion
}

// poll calls try until it is done. The last call starts after the deadline, so
// that a slow machine never turns a write that landed in time into a doubt.
func poll(ctx context.Context, deadline time.Time, try func() (done bool)) {
	for wait := time.Millisecond; ; wait = min(2*wait, 200*time.Millisecond) {
		last := !time.Now().Before(deadline)
		if try() || last || ctx.Err() != nil {
			return
		}
		time.Sleep(min(wait, time.Until(deadline)))
	}
}
