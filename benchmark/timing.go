package benchmark

import (
	"slices"
	"time"

	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/runner"
)

// timing holds a run's time limits.
//
// A label must not depend on how busy the machine is, yet thousands of runs
// cannot each wait out generous limits. So a limit is short only where it is
// meant to run out, and long where nothing waits for it. Three races remain,
// and [timing.upset] detects each one, so that the cell can run again with
// more patience.
type timing struct {
	// timeout, deadline and quiet go into the deployment.
	timeout, deadline, quiet time.Duration
	// lag is how long after its write a delayed fault lands.
	lag time.Duration
}

func has(faults []fixtures.Fault, classes ...fixtures.Class) bool {
	return slices.ContainsFunc(faults, func(f fixtures.Fault) bool { return slices.Contains(classes, f.Class) })
}

func timingFor(t tier, faults []fixtures.Fault) timing {
	limits := timing{timeout: 5 * time.Minute, deadline: t.deadline, quiet: time.Millisecond, lag: 20 * time.Millisecond}
	if has(faults, fixtures.CommitThenHang) {
		limits.timeout = max(1500*time.Millisecond, t.deadline)
	}
	if has(faults, fixtures.LaggingCommit, fixtures.OracleBlip) {
		limits.deadline += time.Second
	}
	if has(faults, fixtures.LateDuplicate) {
		limits.quiet = 200 * time.Millisecond
	}
	return limits
}

// delay gives each delayed fault its lag. An arm that does not wait for a
// fault would race it, so there the fault lands with the next write or after
// the run: the limit of a lag far longer than the arm's steps.
func (t timing) delay(faults []fixtures.Fault, a arm) []fixtures.Fault {
	faults = slices.Clone(faults)
	for i, f := range faults {
		switch f.Class {
		case fixtures.LaggingCommit, fixtures.OracleBlip:
			if a.settles {
				faults[i].Lag = t.lag
			}
		case fixtures.LateDuplicate:
			if a.audits {
				faults[i].Lag = t.lag
			}
		case fixtures.CommitThenHang:
			if a.foreign {
				faults[i].Lag = longestHang
			}
		}
	}
	return faults
}

// upset reports whether a slow machine may have decided a run, and if so
// returns longer limits. Overdue counts the dispatches that lasted the time-out.
func (t timing) upset(log fixtures.Log, overdue int) (longer timing, upset bool) {
	const more = 4
	longer = t
	hangs := 0
	for _, f := range log.Fired {
		switch {
		case f.Fault.Class == fixtures.CommitThenHang:
			hangs++
		case f.Fault.Lag == 0:
		case f.Fault.Class == fixtures.LateDuplicate:
			if f.Took > t.quiet/2 { // it may have missed the closing audit
				longer.quiet = more * t.quiet
			}
		case f.Took > t.deadline/2: // it may have missed the deadline
			longer.deadline = more * t.deadline
		}
	}
	if overdue > hangs { // a healthy request may have timed out
		longer.timeout = more * t.timeout
	}
	return longer, longer != t
}

// A dispatchClock times each dispatch, from its intent to its delivery.
type dispatchClock struct {
	began   map[string]time.Time // by item
	overdue int
}

func (c *dispatchClock) note(e runner.Event, timeout time.Duration) {
	switch e.Kind {
	case "intent":
		if c.began == nil {
			c.began = map[string]time.Time{}
		}
		c.began[e.Item] = time.Now()
	case "delivered":
		if time.Since(c.began[e.Item]) >= timeout {
			c.overdue++
		}
		delete(c.began, e.Item)
	}
}

// noteAround also calls pause, and keeps that out of the dispatch's time.
func (c *dispatchClock) noteAround(e runner.Event, timeout time.Duration, pause func()) {
	if e.Kind == "intent" {
		pause()
	} else {
		defer pause()
	}
	c.note(e, timeout)
}
