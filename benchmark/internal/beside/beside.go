// Package beside keeps a second run at work beside a first, one journal record at a time.
package beside

import (
	"sync"
	"time"
)

// A Run is work that goes on only as it is given turns.
type Run struct {
	// patience is 0 for a run in lockstep.
	patience         time.Duration
	parked, turns    chan struct{}
	released, ending chan struct{}
	release          func()
}

// InLockstep starts work, which calls pause after each record. It moves only
// within [Run.Advance], so the same turns always give the same order.
func InLockstep(work func(pause func())) *Run {
	r := start(0, work)
	r.awaitPause()
	return r
}

// Overlapping is like [InLockstep], but the last record of each turn is made while the
// caller goes on. Neither side waits long, since each may be waiting for the other's write.
func Overlapping(work func(pause func())) *Run { return start(250*time.Millisecond, work) }

func start(patience time.Duration, work func(pause func())) *Run {
	r := &Run{
		patience: patience, parked: make(chan struct{}), turns: make(chan struct{}),
		released: make(chan struct{}), ending: make(chan struct{}),
	}
	r.release = sync.OnceFunc(func() { close(r.released) })
	go func() {
		defer close(r.ending)
		work(r.pause)
	}()
	return r
}

// limit never fires for a run in lockstep.
func (r *Run) limit() <-chan time.Time {
	if r.patience == 0 {
		return nil
	}
	return time.After(r.patience)
}

func (r *Run) pause() {
	if r.patience == 0 {
		select {
		case r.parked <- struct{}{}:
		case <-r.released:
		}
	}
	select {
	case <-r.turns:
	case <-r.released:
	case <-r.limit():
	}
}

func (r *Run) awaitPause() {
	if r.patience == 0 {
		select {
		case <-r.parked:
		case <-r.ending:
		}
	}
}

// Advance lets the work make so many more records, if it has them.
func (r *Run) Advance(records int) {
	for range records {
		select {
		case r.turns <- struct{}{}:
			r.awaitPause()
		case <-r.ending:
		case <-r.limit():
		}
	}
}

// Finish lets the work run to its end, and waits for that.
func (r *Run) Finish() {
	r.release()
	<-r.ending
}
