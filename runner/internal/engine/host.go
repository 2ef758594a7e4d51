// Package engine is the life of a write, an item and a run.
//
// All of a run's state is a fold of its journal, and an entry is appended only
// to the head that it was decided on. So a first run, a resume and a fleet of
// workers are the same code: each is a [Session] that reads the journal and
// adds to it.
package engine

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"filippo.io/age"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/internal/suggest"
	"github.com/countersign/countersign/internal/web"
	"github.com/countersign/countersign/runner/internal/connect"
	"github.com/countersign/countersign/runner/internal/store"
)

// Options adjust a Host. The zero Options will do.
type Options struct {
	// Getenv gives secrets their values. It is os.Getenv by default.
	Getenv func(string) string
	// Progress is told of each entry once it is journaled, one at a time. The
	// run waits for it.
	Progress func(Event)
	// VisionOnly works every screen by screenshots, coordinates and keys alone.
	VisionOnly bool
}

// An Event is one journal entry, as evidence shows it.
type Event struct {
	Run string
	Seq int
	// Kind is the entry's kind, such as intent, settled or finished.
	Kind string
	// Item is the item's key, and Number its place among Items, from 1.
	Item          string
	Number, Items int
	Step          string
	Reason        string
}

// A Host is a deployment with its store open.
type Host struct {
	Deployment *gate.Deployment
	Store      store.Store
	// Identities is empty unless the deployment encrypts.
	Identities []age.Identity
	recipients []age.Recipient
	options    Options

	latestBundle atomic.Pointer[gate.Bundle]

	mu      sync.Mutex
	secrets []string
}

// Open opens the deployment's store.
func Open(ctx context.Context, d *gate.Deployment, options Options) (*Host, error) {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	h := &Host{Deployment: d, options: options}
	err := h.loadEncryption()
	if err == nil {
		h.Store, err = connect.Store(ctx, d, h.env())
	}
	if err != nil {
		return nil, h.Scrub(err)
	}
	return h, nil
}

func (h *Host) loadEncryption() (err error) {
	e := h.Deployment.Encryption
	if e == nil {
		return nil
	}
	if h.Identities, err = agefile.LoadIdentities(string(e.Identity)); err != nil {
		return e.At.Errorf("encryption.identity: %w", err)
	}
	switch own := h.Identities[0].(type) {
	case *age.X25519Identity:
		h.recipients = append(h.recipients, own.Recipient())
	case *age.HybridIdentity:
		h.recipients = append(h.recipients, own.Recipient())
	}
	for _, path := range e.Recipients {
		others, err := agefile.LoadRecipients(string(path))
		if err != nil {
			return e.At.Errorf("encryption.recipients: %w", err)
		}
		h.recipients = append(h.recipients, others...)
	}
	return nil
}

// Close closes the store.
func (h *Host) Close() error { return h.Store.Close() }

// Key reads the runner's private key.
func (h *Host) Key() (ed25519.PrivateKey, error) {
	key, err := gate.LoadPrivateKey(string(h.Deployment.Key))
	if err != nil {
		return nil, fmt.Errorf("%s: key: %w", h.Deployment.File(), err)
	}
	return key, nil
}

func (h *Host) env() connect.Env {
	env := connect.Env{Getenv: h.options.Getenv, VisionOnly: h.options.VisionOnly, SettleDeadline: h.Deployment.Settle.Deadline}
	env.OnSecret = func(secret string) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if !slices.Contains(h.secrets, secret) {
			h.secrets = append(h.secrets, secret)
		}
	}
	return env
}

func (h *Host) scrub(text string) string {
	h.mu.Lock()
	secrets := h.secrets
	h.mu.Unlock()
	return web.Redact(text, secrets...)
}

// conceal encrypts data for the store, if the deployment encrypts.
func (h *Host) conceal(data []byte) ([]byte, error) {
	if h.recipients == nil || data == nil {
		return data, nil
	}
	return agefile.Encrypt(data, h.recipients)
}

func (h *Host) reveal(data []byte) ([]byte, error) {
	if !agefile.Is(data) {
		return data, nil
	}
	if h.Identities == nil {
		return nil, errors.New("the run's values are encrypted; use the deployment that it ran under")
	}
	return agefile.Decrypt(data, h.Identities)
}

func (h *Host) unknownRun(ctx context.Context, run string) error {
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
