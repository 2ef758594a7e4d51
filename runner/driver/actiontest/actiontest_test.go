package actiontest

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/runner/driver"
)

// A model is a target in memory, and an actuator on it that has at most one flaw.
type model struct {
	flaw string
	over <-chan struct{}

	mu       sync.Mutex
	fault    Fault
	received []string
	contacts int
	latest   string
}

func (m *model) system() System {
	return System{
		Actuator: m, API: `custom: {id: "${item.id}"}`,
		Received: func() (ids []string) { m.locked(func() { ids = slices.Clone(m.received) }); return ids },
		Contacts: func() (n int) { m.locked(func() { n = m.contacts }); return n },
		Break:    func(f Fault) { m.locked(func() { m.fault = f }) },
	}
}

func (m *model) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *model) Close() error { return nil }

func (m *model) Prepare(w driver.Write) (driver.Action, error) {
	var values struct {
		ID string `yaml:"id"`
	}
	err := w.Decode(&values)
	m.locked(func() {
		m.latest = values.ID
		if m.flaw == "connects in Prepare" {
			m.contacts++
		}
	})
	return driver.Action{Summary: "write", Send: func(ctx context.Context) actuate.Report {
		return actuate.Report{Delivery: m.send(ctx, values.ID), Detail: "because"}
	}}, err
}

func (m *model) send(ctx context.Context, id string) actuate.Delivery {
	var fault Fault
	m.locked(func() {
		if m.flaw == "shares its values" {
			id = m.latest
		}
		if fault = m.fault; fault != Down {
			m.contacts++
			m.received = append(m.received, id)
		}
		if fault == LoseAnswer && m.flaw == "retries" {
			m.received = append(m.received, id)
		}
	})
	switch {
	case fault == Hang && m.flaw == "ignores its context":
		<-m.over
	case fault == Hang:
		<-ctx.Done()
	}
	switch {
	case fault == Down, m.flaw == "takes a time-out for not_sent" && ctx.Err() != nil:
		return actuate.NotSent
	case fault == Refuse, m.flaw == "takes any error for a refusal" && fault != "":
		return actuate.Refused
	case fault != "":
		return actuate.Unknown
	}
	return actuate.Acknowledged
}

func TestASoundActionPasses(t *testing.T) {
	t.Parallel()
	Run(t, func(*testing.T) System { return new(model).system() })
}

type verdict struct{ failed bool }

func (v *verdict) Errorf(string, ...any) { v.failed = true }
func (v *verdict) FailNow()              { runtime.Goexit() }

func TestEachFlawIsCaught(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flaw  string
		check func(trial)
	}{
		{"shares its values", deliveredOnce},
		{"connects in Prepare", prepareIsQuiet},
		{"retries", lostAnswer},
		{"takes any error for a refusal", lostAnswer},
		{"ignores its context", hang},
		{"takes a time-out for not_sent", hang},
		{"takes a time-out for not_sent", canceled},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			t.Parallel()
			var v verdict
			trial := newTrial(&v, (&model{flaw: c.flaw, over: t.Context().Done()}).system())
			trial.patience = 2 * time.Second
			var checker sync.WaitGroup
			checker.Go(func() { c.check(trial) })
			checker.Wait()
			assert.True(t, v.failed)
		})
	}
}
