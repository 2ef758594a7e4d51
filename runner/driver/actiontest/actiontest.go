// Package actiontest is the conformance suite for a kind of action.
package actiontest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/driver"
)

// A Fault is a way for a target to fail.
type Fault string

// The faults.
const (
	Down       Fault = "down"        // it cannot be reached
	Refuse     Fault = "refuse"      // it receives a write, does nothing, and says so
	LoseAnswer Fault = "lose_answer" // it receives a write, and hangs up without an answer
	Hang       Fault = "hang"        // it receives a write, and is silent until the test ends
)

// A System is an actuator on a fresh, healthy target, with the means to watch
// that target and to make it fail.
type System struct {
	Actuator driver.Actuator
	// API is the keys of a step's api other than target, on one line. They must send
	// ${item.id}, as in: custom: {code: "${item.id}"}
	API string

	// Received returns the id of every write that has reached the target, in order and
	// as often as it did so, whatever the target then made of it.
	Received func() []string
	// Contacts counts anything at all that has reached the target, such as connections.
	Contacts func() int
	// Break gives the target a fault from now on. It may skip the test, if the
	// target cannot have that fault.
	Break func(Fault)
}

// Run checks the contract of [driver.Actuator] and [driver.Action]. It calls open
// for each check, and closes the actuator.
func Run(t *testing.T, open func(t *testing.T) System) {
	for _, c := range checks() {
		t.Run(c.name, func(t *testing.T) {
			s := open(t)
			defer func() { assert.NoError(t, s.Actuator.Close()) }()
			c.check(newTrial(t, s))
		})
	}
}

type check struct {
	name  string
	check func(trial)
}

func checks() []check {
	return []check{
		{"a write is delivered once", deliveredOnce},
		{"Prepare does no IO", prepareIsQuiet},
		{"an unreachable target is not_sent", unreachable},
		{"a refusal is refused", refusal},
		{"a lost answer is unknown", lostAnswer},
		{"a hang is unknown within the time-out", hang},
		{"not_sent is true after a cancellation", canceled},
		{"concurrent writes", concurrent},
	}
}

const (
	// timeout is the time-out of a write that is expected to run into it.
	timeout = time.Second
	// patience is how long anything else may take on a busy machine.
	patience = 20 * time.Second
)

// A trial is one check of one system.
type trial struct {
	require.TestingT
	System
	workflow *gate.Workflow
	patience time.Duration
}

func newTrial(t require.TestingT, s System) trial {
	const source = "countersign: 1\nname: conformance\nitems: {key: id, fields: {id: text}}\nsteps: [{id: write, api: {target: it, %s}}]\n"
	w, err := gate.ParseWorkflow(fmt.Appendf(nil, source, s.API), nil)
	require.NoError(t, err, "System.API")
	return trial{t, s, w, patience}
}

func (t trial) write(id string) driver.Write {
	item := gate.Row{"id": {Type: gate.Text, Text: id}}
	return driver.Write{Step: &t.workflow.Steps[0], Scope: t.workflow.NewScope("run", gate.Inputs{}).WithItem(item)}
}

func (t trial) prepare(id string) driver.Action {
	action, err := t.Actuator.Prepare(t.write(id))
	require.NoError(t, err, "Prepare")
	require.NotNil(t, action.Send, "an action needs a Send")
	return action
}

// send gives the action a time-out, as the runner does, and fails if it is overrun.
func (t trial) send(action driver.Action, limit time.Duration) actuate.Report {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	done := make(chan actuate.Report, 1)
	go func() { done <- action.Send(ctx) }()
	select {
	case report := <-done:
		return report
	case <-time.After(limit + t.patience/4):
		assert.Fail(t, "Send must return when its context ends")
		return actuate.Report{Delivery: actuate.Unknown}
	}
}

func (t trial) expect(want actuate.Delivery, report actuate.Report) {
	assert.Equal(t, want, report.Delivery, report.Detail)
	if want != actuate.Acknowledged {
		assert.NotEmpty(t, report.Detail, "a report of %s says why", want)
	}
}

// warmUp makes a healthy write. Libraries resend most readily on a connection that they reuse.
func (t trial) warmUp() {
	t.expect(actuate.Acknowledged, t.send(t.prepare("first"), t.patience))
}

func deliveredOnce(t trial) {
	first, second := t.prepare("A-1"), t.prepare("A-2")
	assert.NotEmpty(t, first.Summary, "an action needs a Summary")
	assert.False(t, strings.ContainsAny(first.Summary, "\r\n"), "a Summary is one line")
	t.expect(actuate.Acknowledged, t.send(first, t.patience))
	assert.Equal(t, []string{"A-1"}, t.Received(), "an action keeps its own values")
	t.expect(actuate.Acknowledged, t.send(second, t.patience))
	assert.Equal(t, []string{"A-1", "A-2"}, t.Received())
}

func prepareIsQuiet(t trial) {
	// A write first, so that whatever the opening set off has arrived.
	t.warmUp()
	before := t.Contacts()
	assert.Positive(t, before, "System.Contacts must count a write")
	t.prepare("never-sent")
	assert.Never(t, func() bool { return t.Contacts() != before }, 100*time.Millisecond, 10*time.Millisecond, "Prepare reached the target")
	t.expect(actuate.Acknowledged, t.send(t.prepare("A-1"), t.patience))
	assert.Equal(t, []string{"first", "A-1"}, t.Received(), "only Send delivers")
	t.Break(Down)
	t.prepare("A-2")
}

func unreachable(t trial) {
	t.Break(Down)
	t.expect(actuate.NotSent, t.send(t.prepare("A-1"), t.patience))
	assert.Empty(t, t.Received())
}

func refusal(t trial) {
	t.Break(Refuse)
	t.expect(actuate.Refused, t.send(t.prepare("A-1"), t.patience))
	assert.Equal(t, []string{"A-1"}, t.Received(), "a refused write is not tried again")
}

func lostAnswer(t trial) {
	t.warmUp()
	t.Break(LoseAnswer)
	t.expect(actuate.Unknown, t.send(t.prepare("A-1"), t.patience))
	assert.Equal(t, []string{"first", "A-1"}, t.Received(), "a write whose answer is lost is not tried again")
}

func hang(t trial) {
	t.warmUp()
	t.Break(Hang)
	// On a busy machine a time-out can pass before the write is out, which shows nothing.
	for limit := timeout; limit < t.patience; limit *= 3 {
		id := fmt.Sprint("A-", limit)
		report := t.send(t.prepare(id), limit)
		if arrivals := t.arrivals(id); arrivals > 0 {
			t.expect(actuate.Unknown, report)
			assert.Equal(t, 1, arrivals, "a write that hangs is not tried again")
			return
		}
	}
	assert.Fail(t, "no write reached the target that hangs")
}

// canceled ends the context at moments from before a write until after it.
func canceled(t trial) {
	deliveries := map[string]actuate.Delivery{}
	for limit := time.Duration(0); limit < 20*time.Millisecond; limit += limit/2 + 20*time.Microsecond {
		id := fmt.Sprint("A-", int64(limit))
		deliveries[id] = t.send(t.prepare(id), limit).Delivery
	}
	t.warmUp() // an actuator stays usable, and stragglers have time to arrive
	for id, delivery := range deliveries {
		switch arrivals := t.arrivals(id); delivery {
		case actuate.NotSent:
			assert.Zero(t, arrivals, "%s was not_sent, but reached the target", id)
		case actuate.Acknowledged:
			assert.Equal(t, 1, arrivals, "%s was acknowledged", id)
		default:
			assert.Equal(t, actuate.Unknown, delivery, "a healthy target refused nothing")
			assert.LessOrEqual(t, arrivals, 1, "%s was sent again", id)
		}
	}
}

func (t trial) arrivals(id string) int {
	return len(slices.DeleteFunc(slices.Clone(t.Received()), func(other string) bool { return other != id }))
}

func concurrent(t trial) {
	var ids []string
	var writers sync.WaitGroup
	for i := range 16 {
		id := fmt.Sprint("A-", i)
		ids = append(ids, id)
		writers.Go(func() {
			if action, err := t.Actuator.Prepare(t.write(id)); assert.NoError(t, err) {
				t.expect(actuate.Acknowledged, t.send(action, t.patience))
			}
		})
	}
	writers.Wait()
	assert.ElementsMatch(t, ids, t.Received())
}
