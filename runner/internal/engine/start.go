package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/internal/readback"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// The names of a run's blobs. The first two are also files of its folder.
const (
	BundleBlob        = "bundle.json"
	AuthorizationBlob = "authorization.json"
	inputsBlob        = "inputs"
	snapshotBlob      = "snapshot/%d"
)

// A Request asks for a run.
type Request struct {
	Bundle *gate.Bundle
	Inputs gate.Inputs
	// Authorization is the signed file, which only the demo profile can do without.
	Authorization []byte
	// SkipDone leaves out items that an earlier run verified with the same values.
	SkipDone bool
	// Parallel is how many items may run at once; one by default.
	Parallel int
}

// A Creator stores a new run. It is the store's Create, or one that adds to its transaction.
type Creator func(ctx context.Context, run store.Run, first store.Change) error

func newRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
}

// Start admits a request, reads the opening snapshot and creates the run. If
// the gate refuses, the session's result says so. After an error nothing is
// used up. The caller closes the session.
func (h *Host) Start(ctx context.Context, r Request, purpose journal.Purpose, create Creator) (*Session, error) {
	a, err := h.admit(ctx, r)
	if err != nil {
		return nil, err
	}
	if a.failures != nil {
		return h.refuse(ctx, a)
	}
	h.latestBundle.Store(r.Bundle)
	s := h.newSession(newRunID(), purpose)
	if err = s.open(ctx, a, create); err == nil {
		return s, nil
	}
	s.Close()
	if conflict, ok := errors.AsType[*store.Conflict](err); ok {
		a.failures = failuresOf(conflict, "wait for that run to end, and try again")
		return h.refuse(ctx, a)
	}
	// A rival that won the authorization may be why the systems were unreadable.
	if again, _ := h.admit(ctx, r); again != nil && again.failures != nil {
		return h.refuse(ctx, again)
	}
	return nil, h.Scrub(err)
}

// Refuse records a run that was refused before it had a bundle to admit.
func (h *Host) Refuse(ctx context.Context, failures []gate.Failure) (*Session, error) {
	facts, err := h.Store.Facts(ctx)
	if err != nil {
		return nil, err
	}
	return h.refuse(ctx, &admission{facts: facts, failures: failures})
}

func (h *Host) refuse(ctx context.Context, a *admission) (*Session, error) {
	s := h.newSession(newRunID(), journal.Run)
	if a.Bundle != nil {
		s.redactor = newRedactor(h, a.Bundle.Workflow(), a.remaining)
	}
	d, err := s.opening(a)
	if err != nil {
		return nil, err
	}
	d.Kind, d.Failures = journal.Refused, a.failures
	return s, s.create(ctx, h.Store.Create, store.Run{ID: s.run}, d)
}

func (s *Session) create(ctx context.Context, create Creator, run store.Run, d *draft) error {
	if err := s.chain(d); err != nil {
		return err
	}
	if err := create(context.WithoutCancel(ctx), run, d.with); err != nil {
		return err
	}
	return s.took(d)
}

func (s *Session) open(ctx context.Context, a *admission, create Creator) error {
	h, rigor := s.host, journal.Governed
	if h.Deployment.Profile == gate.Demo {
		rigor = journal.Trusting
	} else if readback.In(ctx) {
		rigor = journal.Readback
	}
	sys, err := h.openSystems(ctx, a.Bundle.Workflow(), s.purpose != journal.Submit)
	if err != nil {
		return err
	}
	s.equip(a.Bundle, a.remaining, a.carried, rigor, sys)
	d, err := s.opening(a)
	if err != nil {
		return err
	}
	if a.done != nil {
		// The authorization binds the whole worklist, so a resume needs all of it.
		whole, err := json.Marshal(a.Inputs)
		if err != nil {
			return err
		}
		if d.with.Blobs[inputsBlob], err = h.conceal(whole); err != nil {
			return err
		}
	}
	if err := s.snapshot(ctx, d); err != nil {
		return err
	}
	warnings, err := h.inputWarnings(ctx, a.Request)
	if err != nil {
		return err
	}
	d.Opening.Warnings = append(d.Opening.Warnings, warnings...)
	if s.release, err = h.Store.Hold(ctx, s.run); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("canceled before the run began; nothing was sent, and the authorization is unused")
	}
	if a.auth != nil && !time.Now().Before(a.auth.Expires) {
		return errors.New("the authorization expired while the opening snapshot was read; ask for a new one")
	}
	d.with.Claim = a.claims
	demo := h.Deployment.Profile == gate.Demo
	return s.create(ctx, create, store.Run{ID: s.run, Nonce: a.nonce(), Production: !demo, Demo: demo}, d)
}

// snapshot reads the opening snapshot into the first entry.
func (s *Session) snapshot(ctx context.Context, d *draft) (err error) {
	if s.watch == nil {
		return nil
	}
	began := time.Now()
	poll(ctx, began.Add(min(s.host.Deployment.Settle.Deadline, 2*time.Second)), func() bool {
		err = s.watch.Snapshot(ctx)
		return err == nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was sent, and the authorization is unused", s.host.Deployment.File(), err)
	}
	d.Audit = &journal.Audit{Took: time.Since(began)}
	d.Audit.Records, _ = s.watch.Size()
	d.Opening.Watched, d.Opening.Waivers = s.watch.Watched(), s.systems.waivers()
	d.Opening.Warnings = mapped(s.systems.warnings(ctx, s.watch), s.host.scrub)
	chunks, err := s.watch.Encode()
	for i := 0; err == nil && i < len(chunks); i++ {
		d.with.Blobs[fmt.Sprintf(snapshotBlob, i)], err = s.host.conceal(chunks[i])
	}
	d.Opening.Snapshot = digestOfChunks(chunks)
	return err
}

func digestOfChunks(chunks [][]byte) string {
	var digests []byte
	for _, chunk := range chunks {
		digests = append(digests, attest.Sum(chunk)...)
	}
	return attest.Sum(digests)
}
