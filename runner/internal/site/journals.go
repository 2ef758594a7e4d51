package site

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/suggest"
	"github.com/countersign/countersign/runner/internal/effect"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// The names of a run's blobs. The first two are also files of its folder.
const (
	BundleBlob        = "bundle.json"
	AuthorizationBlob = "authorization.json"
	InputsBlob        = "inputs"
)

// Damaged is the error for a run whose record does not add up.
func Damaged(run string, err error) error {
	return fmt.Errorf("the store's record of run %s is damaged: %w; restore the store from a backup", run, err)
}

// State folds a run's journal, without its values.
func (h *Site) State(ctx context.Context, run string) (*journal.State, error) {
	state := &journal.State{}
	return state, h.Follow(ctx, run, state)
}

// Follow brings a state up to date with a run's journal, without its values.
func (h *Site) Follow(ctx context.Context, run string, state *journal.State) error {
	return h.followEntries(ctx, run, state, func(*journal.Entry) {})
}

func (h *Site) followEntries(ctx context.Context, run string, state *journal.State, visit func(*journal.Entry)) error {
	err := h.Store.Lines(ctx, run, state.Seq, func(line store.Line) error {
		e, err := state.Take(line.Text)
		if err != nil {
			return Damaged(run, err)
		}
		visit(e)
		return nil
	})
	if err == nil && state.Seq == 0 {
		return h.UnknownRun(ctx, run)
	}
	return err
}

// Values returns an entry's whole values, unmasked.
func (h *Site) Values(e *journal.Entry, line store.Line) (*journal.Values, error) {
	stored := []byte(e.Values)
	if len(line.Private) > 0 {
		stored = line.Private
	} else if e.Encrypted != nil {
		stored = e.Encrypted
	}
	data, err := h.Reveal(stored)
	values := &journal.Values{}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, values)
	}
	return values, err
}

// Expect says that a bundle is about to be stored, so that Bundle need not compile it again.
func (h *Site) Expect(b *gate.Bundle) { h.latestBundle.Store(b) }

// Bundle opens a run's bundle. Compiling one is most of the cost of
// loading a small run, so the latest is kept.
func (h *Site) Bundle(ctx context.Context, o *journal.Opening) (*gate.Bundle, error) {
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

// Blob returns one of a run's blobs, decrypted.
func (h *Site) Blob(ctx context.Context, run, name string) ([]byte, error) {
	data, err := h.Store.Blob(ctx, run, name)
	if err != nil {
		return nil, err
	}
	return h.Reveal(data)
}

// UnknownRun is the error for an id that the store does not have.
func (h *Site) UnknownRun(ctx context.Context, run string) error {
	listed, err := h.Store.Runs(ctx)
	if err != nil {
		return err
	}
	var known []string
	for _, l := range listed {
		known = append(known, l.ID)
	}
	return fmt.Errorf("the run %q is %w of %s; %s", run, store.ErrNotFound, h.Deployment.File(), suggest.Instead(run, known))
}

// Effects calls take with the effects of each write of a run that counts as made, or was skipped as done.
func (h *Site) Effects(ctx context.Context, run string, take func(effect.Visit, journal.Observed)) (*journal.State, error) {
	type step struct {
		effect.Visit
		observed []journal.Observed
	}
	state, bySeq := &journal.State{}, map[int]step{}
	err := h.Store.Lines(ctx, run, 0, func(line store.Line) error {
		e, err := state.Take(line.Text)
		if err != nil || e.Kind != journal.Settled && e.Kind != journal.Skipped {
			return err
		}
		values, err := h.Values(e, line)
		bySeq[cmp.Or(e.Write, e.Seq)] = step{effect.Visit{Item: e.Item, Path: e.Step}, values.Observed}
		return err
	})
	for seq := 1; err == nil && seq <= state.Seq; seq++ {
		if w := state.Writes[seq]; w == nil || w.Done() {
			for _, o := range bySeq[seq].observed {
				take(bySeq[seq].Visit, o)
			}
		}
	}
	return state, err
}
