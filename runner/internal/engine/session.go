package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Session is one process's part in one run. It is safe for concurrent use.
type Session struct {
	host    *Host
	run     string
	sender  string
	purpose journal.Purpose
	rigor   journal.Rigor
	bundle  *gate.Bundle
	inputs  gate.Inputs
	// carried holds the skipped items for which the after steps are due.
	carried []gate.Row
	scope   gate.Scope
	// systems is nil for a run that is reconciled under another deployment.
	systems *systems
	// watch is nil unless the run is governed.
	watch   *watch.Watch
	release func()

	// mu guards all that is derived from the journal.
	mu       sync.Mutex
	state    *journal.State
	memos    map[int]map[string]*memo
	account  *account
	redactor *redactor
}

func (h *Host) newSession(run string, purpose journal.Purpose) *Session {
	return &Session{
		host: h, run: run, sender: strings.ToLower(rand.Text()[:10]), purpose: purpose,
		state: &journal.State{}, memos: map[int]map[string]*memo{},
	}
}

// equip gives the session what it works on, once that is verified.
func (s *Session) equip(b *gate.Bundle, inputs gate.Inputs, carried []gate.Row, rigor journal.Rigor, sys *systems) {
	s.bundle, s.inputs, s.carried, s.rigor, s.systems = b, inputs, carried, rigor, sys
	s.scope = b.Workflow().NewScope(s.run, inputs)
	s.redactor = newRedactor(s.host, b.Workflow(), gate.Inputs{Params: inputs.Params, Items: slices.Concat(inputs.Items, carried)})
	if rigor == journal.Governed && sys != nil {
		s.watch = watch.New(s.host.Deployment, sys.oracles)
	}
	s.account = newAccount(s.host.Deployment, sys, s.watch)
}

// Run returns the run's id.
func (s *Session) Run() string { return s.run }

// Result returns the outcome as far as the session has read the journal.
func (s *Session) Result() *journal.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Result()
}

// Joined reports whether the session has added to the journal.
func (s *Session) Joined() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Processes[s.sender] != nil
}

// Inspect calls look with the run's state, which it must not keep or change.
func (s *Session) Inspect(look func(*journal.State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	look(s.state)
}

// Close lets go of the run and its systems.
func (s *Session) Close() {
	if s.systems != nil {
		s.systems.close()
	}
	if s.release != nil {
		s.release()
	}
}

// ErrLost means that another process has taken over the run or the item.
var ErrLost = errors.New("another process has taken over this work")

// errNothingToRecord ends a record call with no entry and no error.
var errNothingToRecord = errors.New("nothing to record")

// A draft is an entry that is yet to be chained.
type draft struct {
	journal.Entry
	values journal.Values
	// with is what must be stored in the same transaction.
	with store.Change
}

// record journals what build drafts. Build runs under the session's lock, and
// again if another process appended first, so what it checks is true of the
// very head that the entry follows.
func (s *Session) record(ctx context.Context, build func() (*draft, error)) (*journal.Entry, error) {
	ctx = context.WithoutCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	appendLine := s.host.Store.Append
	if queuer, ok := s.host.Store.(store.Queuer); ok && s.purpose == journal.Work {
		turn, err := queuer.Turn(ctx, s.run, s.state.Seq, s.takeLine)
		if err != nil {
			return nil, err
		}
		defer turn.End()
		appendLine = turn.Append
	}
	for {
		d, err := build()
		if errors.Is(err, errNothingToRecord) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		joining := d.Process == nil && s.state.Processes[s.sender] == nil
		if joining {
			d = s.joining()
		}
		if err = s.chain(d); err == nil {
			err = appendLine(ctx, s.run, d.with)
		}
		switch {
		case errors.Is(err, store.ErrBehind):
			err = s.catchUp(ctx)
		case err == nil:
			if err = s.took(d); !joining {
				return &d.Entry, err
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *Session) joining() *draft {
	return &draft{Entry: journal.Entry{Kind: journal.Joined, Process: thisProcess(s.purpose)}}
}

// note journals an entry about an item that this session still holds.
func (s *Session) note(ctx context.Context, d draft) error {
	_, err := s.record(ctx, func() (*draft, error) { return new(d), s.holds(d.Item) })
	return err
}

// drives reports whether the session may still act on the run. Before its
// first entry nothing can have displaced it.
func (s *Session) drives() error {
	switch {
	case s.purpose == journal.Work && s.state.Driver == "" && !s.state.Closed:
	case s.purpose != journal.Work && (s.state.Driver == s.sender || s.state.Processes[s.sender] == nil):
	default:
		return ErrLost
	}
	return nil
}

// holds reports whether the session may still act for an item. One that drives
// the run alone holds them all.
func (s *Session) holds(item int) error {
	if s.purpose == journal.Work && item != 0 && s.state.Item(item).Holder != s.sender {
		return ErrLost
	}
	return s.drives()
}

// chain makes the draft the journal's next line.
func (s *Session) chain(d *draft) (err error) {
	d.Seq, d.Prev, d.Time, d.Sender = s.state.Seq+1, s.state.Head, time.Now().UTC(), s.sender
	d.with.Line = store.Line{Seq: d.Seq}
	if s.redactor != nil {
		if d.with.Line.Private, err = s.redactor.fill(&d.Entry, d.values); err != nil {
			return err
		}
	}
	d.with.Line.Text, err = journal.Encode(&d.Entry)
	return err
}

// took applies a draft that the store has taken.
func (s *Session) took(d *draft) error {
	if err := s.state.Apply(&d.Entry); err != nil {
		return err
	}
	s.absorb(&d.Entry, &d.values)
	if progress := s.host.options.Progress; progress != nil {
		event := Event{Run: s.run, Seq: d.Seq, Kind: string(d.Kind), Items: len(s.state.Items), Step: d.Step, Reason: d.Reason}
		if item := s.state.Item(d.Item); item != nil {
			event.Item, event.Number = item.Key, max(0, item.Number)
		}
		progress(event)
	}
	return nil
}

// CatchUp reads what other processes have journaled.
func (s *Session) CatchUp(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catchUp(context.WithoutCancel(ctx))
}

func (s *Session) catchUp(ctx context.Context) error {
	return s.host.Store.Lines(ctx, s.run, s.state.Seq, s.takeLine)
}

func (s *Session) takeLine(line store.Line) error {
	e, err := s.state.Take(line.Text)
	if err != nil {
		return damaged(s.run, err)
	}
	values, err := s.host.valuesOf(e, line)
	if err == nil {
		s.absorb(e, values)
		s.redactor.learn(e.Item, *values)
	}
	return err
}

// valuesOf returns an entry's whole values, unmasked.
func (h *Host) valuesOf(e *journal.Entry, line store.Line) (*journal.Values, error) {
	stored := []byte(e.Values)
	if len(line.Private) > 0 {
		stored = line.Private
	} else if e.Encrypted != nil {
		stored = e.Encrypted
	}
	data, err := h.reveal(stored)
	values := &journal.Values{}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, values)
	}
	return values, err
}

// absorb brings what depends on values up to date with an applied entry.
func (s *Session) absorb(e *journal.Entry, v *journal.Values) {
	if s.account == nil {
		return // a refused run
	}
	s.remember(e, v)
	s.account.take(s.state, e, v)
	if e.Kind == journal.Finished {
		s.redactor.forget(e.Item)
	}
}
