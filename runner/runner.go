// Package runner executes admitted runs, and believes only persisted state.
//
// A [Runner] is one deployment with its store open. [Runner.Run] does a run,
// [Runner.Export] writes its evidence to a folder, and [Verify] checks such a
// folder offline. The rest recovers a run that stopped or died.
package runner

import (
	"context"
	"crypto/ed25519"
	"errors"

	"filippo.io/age"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/engine"
	"github.com/countersign/countersign/runner/internal/evidence"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// ErrLive is wrapped by the error for a run that another process is working on.
var ErrLive = store.ErrLive

// A Runner is safe for concurrent use.
type Runner struct{ host *engine.Host }

// Open opens the deployment's store, and creates it if it is new.
func Open(ctx context.Context, d *gate.Deployment, options Options) (*Runner, error) {
	host, err := engine.Open(ctx, d, options)
	if err != nil {
		return nil, err
	}
	return &Runner{host}, nil
}

// Close closes the store.
func (r *Runner) Close() error { return r.host.Close() }

// OpenBundle is [gate.OpenBundle] with the deployment's own age identity.
func (r *Runner) OpenBundle(file []byte) (*gate.Bundle, error) {
	return gate.OpenBundle(file, r.host.Identities...)
}

// StoreID returns the random identity that authorizations are bound to.
func (r *Runner) StoreID(ctx context.Context) (string, error) {
	facts, err := r.host.Store.Facts(ctx)
	return facts.ID, err
}

// Reidentify gives the store a new identity, which voids every authorization
// signed so far. A store that was copied or restored needs one, because it has
// forgotten the uses that came later.
func (r *Runner) Reidentify(ctx context.Context) error { return r.host.Store.Reidentify(ctx) }

// Check admits a request, probes the oracles and makes a dry run. It sends
// nothing and uses nothing up. The request may leave out its authorization and items.
func (r *Runner) Check(ctx context.Context, request Request) (*Checked, error) {
	return r.host.Check(ctx, request)
}

// Warnings lists what an approver should weigh before signing a request: keys
// that are like others, and settings that limit what can be promised. It reads
// the store, and no other system.
func (r *Runner) Warnings(ctx context.Context, request Request) ([]string, error) {
	return r.host.Warnings(ctx, request)
}

// Run admits a request and runs it. A refusal is a Result, not an error.
// Canceling ctx stops the run once the writes in flight are settled.
//
// With an error and no Result, nothing was sent and the authorization is
// unused. With both, the store failed during the run, and the Result says what
// is known.
func (r *Runner) Run(ctx context.Context, request Request) (*Result, error) {
	s, err := r.host.Start(ctx, request, journal.Run, r.host.Store.Create)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if result := s.Result(); result.Outcome == RejectedPolicy {
		return result, nil
	}
	err = s.Drive(ctx, request.Parallel)
	return s.Result(), r.host.Scrub(err)
}

// Refuse records a run that is refused before it can be put as a request, as
// when its bundle fails with [gate.ErrSeal].
func (r *Runner) Refuse(ctx context.Context, failure gate.Failure) (*Result, error) {
	s, err := r.host.Refuse(ctx, []gate.Failure{failure})
	if err != nil {
		return nil, err
	}
	return s.Result(), nil
}

// Resume finishes a run from the store alone, under its original authorization.
// It sends again only what is proven absent, or what a decision says to.
// It returns a [*Refusal], and changes nothing, if the run may not go on.
func (r *Runner) Resume(ctx context.Context, run string, parallel int) (*Result, error) {
	return r.recover(ctx, run, journal.Resume, func(s *engine.Session) error { return s.Resume(ctx, parallel) })
}

// Rollback undoes the confirmed writes of a run's unfinished items, latest
// first, through their declared compensations.
func (r *Runner) Rollback(ctx context.Context, run string) (*Result, error) {
	return r.recover(ctx, run, journal.Rollback, func(s *engine.Session) error { return s.Rollback(ctx) })
}

// recover returns a Result with an error only if act got as far as the journal.
func (r *Runner) recover(ctx context.Context, run string, purpose journal.Purpose, act func(*engine.Session) error) (*Result, error) {
	s, err := r.host.Load(ctx, run, purpose)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err = r.host.Scrub(act(s)); err != nil && !s.Joined() {
		return nil, err
	}
	return s.Result(), err
}

// Doubts reads the systems again, and lists what a run cannot settle by itself.
func (r *Runner) Doubts(ctx context.Context, run string) (*Doubts, error) {
	return r.reconcile(ctx, run, func(s *engine.Session) error { return s.Refresh(ctx) })
}

// Decide journals a decision from [gate.SignDecision], and returns the doubts
// that remain. It returns a [*Refusal] for one that is not valid.
func (r *Runner) Decide(ctx context.Context, run string, decision []byte) (*Doubts, error) {
	return r.reconcile(ctx, run, func(s *engine.Session) error { return s.Decide(ctx, decision) })
}

func (r *Runner) reconcile(ctx context.Context, run string, act func(*engine.Session) error) (*Doubts, error) {
	s, err := r.host.Load(ctx, run, journal.Reconcile)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := act(s); err != nil {
		return nil, r.host.Scrub(err)
	}
	return s.Doubts(ctx)
}

// Audit checks that the effects of a run that has ended still hold, once each.
func (r *Runner) Audit(ctx context.Context, run string) (*Recheck, error) {
	return r.host.Recheck(ctx, run)
}

// Runs lists every run in the store, dead and refused ones included, newest first.
func (r *Runner) Runs(ctx context.Context) ([]Summary, error) { return r.host.Runs(ctx) }

// Result returns a run's outcome, as if its journal went no further.
func (r *Runner) Result(ctx context.Context, run string) (*Result, error) {
	return r.host.Result(ctx, run)
}

// Export writes a run's result, journal, report and signed receipt to a folder.
// It wraps [ErrLive] for a run that has neither ended nor died.
// Another run's evidence in that folder is first moved to earlier/RUN.
func (r *Runner) Export(ctx context.Context, run, dir string) error {
	return evidence.Export(context.WithoutCancel(ctx), r.host, run, dir)
}

// Keys are a reviewer's own copies of public keys. Only Runner is required.
type Keys struct {
	Runner ed25519.PublicKey
	// With Sealers, the bundle must be sealed by one of them. With Approvers, the
	// authorization and every decision must be signed by one of them.
	Sealers, Approvers []ed25519.PublicKey
	// Identities let Verify look inside an encrypted bundle and values.
	Identities []age.Identity
}

// Verify checks a run's folder offline: signatures, digests, the journal's
// chain, and the outcome recomputed from the journal. Its error names every
// file or record that fails.
func Verify(dir string, keys Keys) (*Verification, error) {
	if keys.Runner == nil {
		return nil, errors.New("the runner's public key is needed to verify a run")
	}
	return evidence.Verify(dir, evidence.Keys(keys))
}
