package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

func damaged(run string, err error) error {
	return fmt.Errorf("the store's record of run %s is damaged: %w; restore the store from a backup", run, err)
}

// State folds a run's journal, without its values.
func (h *Host) State(ctx context.Context, run string) (*journal.State, error) {
	state := &journal.State{}
	return state, h.follow(ctx, run, state)
}

// A Refusal is the gate's refusal to go on with a run, which it leaves as it was.
type Refusal struct{ Failures []gate.Failure }

func (r *Refusal) Error() string { return journal.JoinFailures(r.Failures) }

// stored is a run's beginning as the store has it, verified afresh.
type stored struct {
	opening *journal.Opening
	bundle  *gate.Bundle
	inputs  gate.Inputs
	// carried holds the skipped items for which the after steps are due.
	carried []gate.Row
	// redeployed is set if the deployment is no longer the one that the run began under.
	redeployed bool
}

var errFirstLine = errors.New("only the first line is wanted")

// readmit checks the stored bundle, inputs and authorization as admission did,
// so that nobody who can write to the store can give a run other work. The
// authorization's expiry bounds only the run's start.
func (h *Host) readmit(ctx context.Context, run string, acting bool) (*stored, error) {
	var first *journal.Entry
	var values *journal.Values
	err := h.Store.Lines(ctx, run, 0, func(line store.Line) (err error) {
		if first, err = (&journal.State{}).Take(line.Text); err == nil {
			values, err = h.valuesOf(first, line)
		}
		return errors.Join(err, errFirstLine)
	})
	switch {
	case err == nil:
		return nil, h.unknownRun(ctx, run)
	case first == nil || values == nil:
		return nil, damaged(run, err)
	case first.Kind == journal.Refused:
		return nil, &Refusal{first.Failures}
	case acting && first.Opening.Deployment != h.Deployment.Digest():
		return nil, &Refusal{[]gate.Failure{{Check: gate.CheckDeployment, Message: fmt.Sprintf(
			"run %s began under another deployment, or %s has changed since; use the deployment as it was, or abandon and release its items with countersign reconcile", run, h.Deployment.File())}}}
	}
	o := first.Opening
	application, err := h.storedApplication(ctx, first, values)
	if err != nil {
		return nil, damaged(run, err)
	}
	if acting {
		// A store with a new identity is a copy, or was restored: its journal may lack writes.
		facts, err := h.Store.Facts(ctx)
		if err != nil {
			return nil, err
		}
		application.Store, application.StoreInProduction = facts.ID, facts.Production
	}
	s := &stored{opening: o, bundle: application.Bundle, inputs: application.Inputs, redeployed: o.Deployment != h.Deployment.Digest()}
	if failures := gate.Admit(application); failures != nil && !s.redeployed {
		return nil, &Refusal{failures}
	}
	w, done, carried := s.bundle.Workflow(), map[string]bool{}, map[string]bool{}
	for _, d := range o.Done {
		done[d.Key], carried[d.Key] = true, d.Carried
	}
	s.carried = slices.DeleteFunc(slices.Clone(s.inputs.Items), func(item gate.Row) bool { return !carried[w.Items.KeyOf(item)] })
	s.inputs.Items = slices.DeleteFunc(slices.Clone(s.inputs.Items), func(item gate.Row) bool { return done[w.Items.KeyOf(item)] })
	sameKeys := slices.EqualFunc(s.inputs.Items, o.Keys, func(item gate.Row, key string) bool { return w.Items.KeyOf(item) == key })
	sameRigor := s.redeployed || (o.Rigor == journal.Trusting) == (h.Deployment.Profile == gate.Demo)
	if !sameKeys || !sameRigor || o.Run != run || o.Rigor == journal.Readback {
		return nil, damaged(run, errors.New("its first record does not match what was authorized"))
	}
	return s, nil
}

func (h *Host) storedApplication(ctx context.Context, first *journal.Entry, values *journal.Values) (gate.Application, error) {
	o := first.Opening
	a := gate.Application{Deployment: h.Deployment, Store: o.Store, Now: o.Approved}
	var err error
	a.Bundle, err = h.storedBundle(ctx, o)
	if err == nil && o.Authorization != "" {
		a.Authorization, err = h.Store.Blob(ctx, o.Run, AuthorizationBlob)
	}
	if values.Inputs != nil && o.Done == nil {
		a.Inputs = *values.Inputs
	} else if err == nil {
		var whole []byte
		if whole, err = h.openBlob(ctx, o.Run, inputsBlob); err == nil {
			err = json.Unmarshal(whole, &a.Inputs)
		}
	}
	return a, err
}

// storedBundle opens a run's bundle. Compiling one is most of the cost of
// loading a small run, so the latest is kept.
func (h *Host) storedBundle(ctx context.Context, o *journal.Opening) (*gate.Bundle, error) {
	sealed, err := h.Store.Blob(ctx, o.Run, BundleBlob)
	if err != nil {
		return nil, err
	}
	if latest := h.latestBundle.Load(); latest != nil && bytes.Equal(latest.Bytes(), sealed) {
		return latest, nil
	}
	bundle, err := gate.OpenBundle(sealed, h.Identities...)
	if err == nil {
		h.latestBundle.Store(bundle)
	}
	return bundle, err
}

func (h *Host) openBlob(ctx context.Context, run, name string) ([]byte, error) {
	data, err := h.Store.Blob(ctx, run, name)
	if err != nil {
		return nil, err
	}
	return h.reveal(data)
}

// Load rebuilds a run from the store alone. It returns a *Refusal if the gate
// would not admit it now. Unless the purpose is to work among others, it holds
// the run, and returns store.ErrLive if another process does. The caller closes
// the session.
func (h *Host) Load(ctx context.Context, run string, purpose journal.Purpose) (*Session, error) {
	s := h.newSession(run, purpose)
	if err := s.load(ctx); err != nil {
		s.Close()
		return nil, h.Scrub(err)
	}
	return s, nil
}

func (s *Session) load(ctx context.Context) error {
	h, acting := s.host, s.purpose != journal.Reconcile
	begun, err := h.readmit(ctx, s.run, acting)
	if err != nil {
		return err
	}
	if s.purpose != journal.Work {
		if s.release, err = h.Store.Hold(ctx, s.run); errors.Is(err, store.ErrLive) {
			return fmt.Errorf("run %s is live: %w; wait for it to end, or stop it", s.run, err)
		} else if err != nil {
			return err
		}
	}
	// Under another deployment the systems may be others too, so none is read.
	var sys *systems
	if !begun.redeployed {
		if sys, err = h.openSystems(ctx, begun.bundle.Workflow(), acting); err != nil {
			return err
		}
	}
	if s.equip(begun.bundle, begun.inputs, begun.carried, begun.opening.Rigor, sys); s.watch != nil {
		if err := s.loadSnapshot(ctx, begun.opening.Snapshot); err != nil {
			return err
		}
	}
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	if stopping := s.state.Canceled || s.state.Halted || s.state.InDoubt(); s.purpose != journal.Work && WithWorkers(s.state) && !stopping {
		return fmt.Errorf("run %s is live on workers: %w; wait for it to end, or stop it with countersign cancel", s.run, store.ErrLive)
	}
	return nil
}

func (s *Session) loadSnapshot(ctx context.Context, digest string) error {
	var chunks [][]byte
	for {
		chunk, err := s.host.openBlob(ctx, s.run, fmt.Sprintf(snapshotBlob, len(chunks)))
		if errors.Is(err, store.ErrNotFound) {
			break
		} else if err != nil {
			return err
		}
		chunks = append(chunks, chunk)
	}
	if digestOfChunks(chunks) != digest {
		return damaged(s.run, errors.New("its opening snapshot does not match its digest"))
	}
	return s.watch.Decode(chunks)
}
