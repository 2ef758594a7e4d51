package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/countersign/countersign/runner/internal/engine"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
)

// forgetAfter is how long a worker keeps a run for which it has had no job.
const forgetAfter = 5 * time.Minute

// runs are a worker's sessions. Loading one verifies the bundle and the
// authorization and opens the systems, so it is done once for each run.
type runs struct {
	host *site.Site
	mu   sync.Mutex
	byID map[string]*run
}

type run struct {
	// loading guards the Session while it is opened or closed.
	loading sync.Mutex
	*engine.Session
	// over is set once the run has left the workers' hands, as it does for good.
	over bool

	// These are under runs.mu.
	users    int
	lastUsed time.Time

	busy sync.Map
}

func newRuns(host *site.Site) *runs { return &runs{host: host, byID: map[string]*run{}} }

// enter returns a run to work on and then leave, or nil if it is over.
func (rs *runs) enter(ctx context.Context, id string) (*run, error) {
	rs.mu.Lock()
	if rs.byID[id] == nil {
		rs.byID[id] = &run{}
	}
	r := rs.byID[id]
	r.users++
	rs.mu.Unlock()

	if loaded, err := r.load(ctx, rs.host, id); !loaded {
		rs.leave(r)
		return nil, err
	}
	return r, nil
}

func (r *run) load(ctx context.Context, host *site.Site, id string) (loaded bool, err error) {
	r.loading.Lock()
	defer r.loading.Unlock()
	if r.Session == nil && !r.over {
		r.Session, err = engine.Load(ctx, host, id, journal.Work)
		if errors.Is(err, engine.ErrOver) {
			r.over, err = true, nil
		}
	}
	return r.Session != nil, err
}

func (rs *runs) leave(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.users--
	r.lastUsed = time.Now()
}

// tidy closes the sessions that have no more use, with their browsers and
// replication slots.
func (rs *runs) tidy(ctx context.Context) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for id, r := range rs.byID {
		if r.users > 0 {
			continue
		}
		if time.Since(r.lastUsed) > forgetAfter {
			r.close()
			delete(rs.byID, id)
		} else if r.Session != nil && r.CatchUp(ctx) == nil && !r.is((*journal.State).WithWorkers) {
			r.close()
			r.over = true
		}
	}
}

func (rs *runs) close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.byID {
		r.close()
	}
}

func (r *run) close() {
	if r.Session != nil {
		r.Close()
		r.Session = nil
	}
}

// begin reports whether this process is not already at the item. The journal
// fences other senders, but a slow item can be redelivered to its own.
func (r *run) begin(item int) bool {
	_, busy := r.busy.LoadOrStore(item, true)
	return !busy
}

func (r *run) end(item int) { r.busy.Delete(item) }

// is tests the run's state, as far as the session has read the journal.
func (r *run) is(test func(*journal.State) bool) (holds bool) {
	r.Inspect(func(state *journal.State) { holds = test(state) })
	return holds
}

// ended reports whether workers have nothing more to do for an item.
func (r *run) ended(number int) bool {
	return r.is(func(state *journal.State) bool {
		item := state.Item(number)
		if number < 1 || item == nil || !state.WithWorkers() {
			return true
		}
		return item.Phase > journal.Running || item.Phase == journal.Waiting && (state.Halted || state.Canceled)
	})
}
