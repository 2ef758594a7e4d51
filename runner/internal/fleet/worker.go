package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/driver"
	"github.com/countersign/countersign/runner/internal/builtin"
	"github.com/countersign/countersign/runner/internal/engine"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store/postgres"
	"github.com/countersign/countersign/runner/runtype"
)

// Options are runner.WorkerOptions, which says what each means.
type Options struct {
	Tiers       []gate.Tier
	Parallel    int
	RescueAfter time.Duration
	Listen      string
	Log         *slog.Logger
	Getenv      func(string) string
	Kinds       driver.Kinds
}

// retryPause is the wait before a job that could not go on is offered again.
const retryPause = time.Second

type worker struct {
	river.WorkerDefaults[lane]
	Options
	host    *site.Site
	client  *river.Client[pgx.Tx]
	runs    *runs
	monitor *monitor
	// slots bounds the items of all queues together, where River bounds each queue's.
	slots    chan struct{}
	stopping <-chan struct{}
}

// Work takes items until ctx is canceled, and then finishes those that it has.
func Work(ctx context.Context, d *gate.Deployment, options Options) (err error) {
	w := &worker{Options: options, stopping: ctx.Done()}
	if err := w.setDefaults(); err != nil {
		return err
	}
	w.slots, w.monitor = make(chan struct{}, w.Parallel), newMonitor(w.Log)
	if w.host, err = site.Open(ctx, d, builtin.Env{Getenv: w.Getenv, Kinds: w.Kinds}, w.monitor.journaled); err != nil {
		return err
	}
	defer w.host.Close()
	// A worker that lacks a kind would take items, and keep failing to begin them.
	var targets []gate.Target
	if slices.Contains(w.Tiers, gate.API) {
		targets = d.Targets
	}
	if err := w.host.CheckKinds(targets); err != nil {
		return err
	}
	w.runs = newRuns(w.host)
	defer w.runs.close()
	return w.host.ScrubError(w.serve(ctx))
}

func (o *Options) setDefaults() error {
	o.Parallel, o.RescueAfter, o.Log = cmp.Or(o.Parallel, 1), cmp.Or(o.RescueAfter, 5*time.Minute), cmp.Or(o.Log, slog.Default())
	if o.Tiers = slices.Compact(slices.Sorted(slices.Values(o.Tiers))); len(o.Tiers) == 0 {
		o.Tiers = []gate.Tier{gate.API}
	}
	for _, tier := range o.Tiers {
		if !slices.Contains(gate.Tiers(), tier) {
			return fmt.Errorf("there is no tier %q; choose from %s", tier, tierNames())
		}
	}
	if o.Parallel < 1 || o.RescueAfter < 0 {
		return errors.New("a worker's parallel items and rescue time must be more than zero")
	}
	return nil
}

// tierNames lists the tiers as a sentence does.
func tierNames() string {
	var names []string
	for _, tier := range gate.Tiers() {
		names = append(names, string(tier))
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

func (w *worker) serve(ctx context.Context) error {
	shared, err := sharedStore(ctx, w.host)
	if err != nil {
		return err
	}
	config := &river.Config{
		Schema: postgres.Schema, Logger: slog.New(warningsOnly{w.Log.Handler()}),
		Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{},
		JobTimeout: w.RescueAfter, RescueStuckJobsAfter: w.RescueAfter,
		FetchCooldown: time.Millisecond, FetchPollInterval: 250 * time.Millisecond,
	}
	river.AddWorker(config.Workers, w)
	for _, name := range queueNames(w.host.Deployment, w.Tiers) {
		config.Queues[name] = river.QueueConfig{MaxWorkers: w.Parallel}
	}
	if w.client, err = river.NewClient(riverpgxv5.New(shared.Pool()), config); err != nil {
		return err
	}
	address, stopServing, err := w.monitor.serve(ctx, w.Listen, shared.Pool().Ping)
	if err != nil {
		return err
	}
	defer stopServing()
	// To River, a canceled context would mean that running jobs are to be dropped.
	steady := context.WithoutCancel(ctx)
	if err := w.client.Start(steady); err != nil {
		return fmt.Errorf("start taking jobs: %w", err)
	}
	w.Log.Info("worker started", "tiers", w.Tiers, "parallel", w.Parallel, "listen", address)
	for tick := time.Tick(2 * time.Second); ctx.Err() == nil; {
		select {
		case <-tick:
			w.runs.tidy(steady)
		case <-ctx.Done():
		}
	}
	w.Log.Info("worker stopping")
	if err := w.client.Stop(steady); err != nil {
		return err
	}
	w.Log.Info("worker stopped")
	return nil
}

// NextRetry implements river.Worker. River's own pauses grow to days.
func (w *worker) NextRetry(*river.Job[lane]) time.Time { return time.Now().Add(retryPause) }

// Work implements river.Worker.
func (w *worker) Work(ctx context.Context, j *river.Job[lane]) error {
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-ctx.Done():
		return river.JobSnooze(0)
	case <-w.stopping:
		return river.JobSnooze(0)
	}
	// The time-out lets another worker take over; it must not cancel the item.
	err := w.do(context.WithoutCancel(ctx), j)
	if errors.Is(err, engine.ErrLost) {
		// The job is now another worker's attempt, and River cannot tell the two
		// apart. Completing it would leave nothing to rescue if that worker dies;
		// offering it at once would take the item from that worker.
		return river.JobSnooze(w.RescueAfter)
	}
	if err == nil || errors.As(err, new(*river.JobSnoozeError)) {
		return err
	}
	err = w.host.ScrubError(err)
	w.monitor.failed(j.Args.Run, err)
	if errors.As(err, new(*runtype.Refusal)) {
		return river.JobCancel(err)
	}
	// Whatever is wrong may be wrong only here. Pausing leaves the jobs to others.
	select {
	case <-time.After(retryPause):
	case <-w.stopping:
	}
	return river.JobSnooze(retryPause)
}

func (w *worker) do(ctx context.Context, j *river.Job[lane]) error {
	r, err := w.runs.enter(ctx, j.Args.Run)
	if err != nil || r == nil {
		return err
	}
	defer w.runs.leave(r)
	if len(j.Args.Items) == 0 {
		return w.finish(ctx, r)
	}
	began := time.Now()
	for _, item := range j.Args.Items {
		if r.ended(item) {
			continue
		}
		// A long lane goes back to the queue, so that each item has its full time.
		if w.isStopping() || time.Since(began) > w.RescueAfter/10 {
			return river.JobSnooze(0)
		}
		if err := w.runItem(ctx, r, item); err != nil {
			return err
		}
	}
	if !r.is((*journal.State).WithWorkers) || !r.is((*journal.State).Drained) {
		return nil
	}
	// Several workers may see that the run has drained, and River keeps one job.
	_, err = w.client.Insert(ctx, lane{Run: j.Args.Run}, &river.InsertOpts{Queue: j.Queue, UniqueOpts: river.UniqueOpts{ByArgs: true}})
	return err
}

func (w *worker) runItem(ctx context.Context, r *run, item int) error {
	if !r.begin(item) {
		return river.JobSnooze(retryPause)
	}
	defer r.end(item)
	done := w.monitor.working()
	err := r.RunItem(ctx, item)
	done()
	switch {
	case errors.Is(err, engine.ErrLost):
		w.monitor.lost(r.Run(), item)
		return engine.ErrLost
	case err != nil && !errors.Is(err, engine.ErrLocked):
		return err
	case r.ended(item) || r.is((*journal.State).Drained):
		return nil
	}
	// Its lock is held, or a doubt that may yet clear keeps it from starting.
	return cmp.Or(r.CatchUp(ctx), river.JobSnooze(retryPause))
}

func (w *worker) finish(ctx context.Context, r *run) error {
	if err := r.CatchUp(ctx); err != nil || !r.is((*journal.State).WithWorkers) {
		return err
	}
	if !r.is((*journal.State).Drained) || !r.begin(journal.After) {
		return river.JobSnooze(retryPause)
	}
	defer r.end(journal.After)
	if err := r.Finish(ctx); errors.Is(err, engine.ErrLost) {
		w.monitor.lost(r.Run(), journal.After)
		return engine.ErrLost
	} else if err != nil {
		return err
	}
	w.monitor.ended(r.Result())
	return nil
}

func (w *worker) isStopping() bool {
	select {
	case <-w.stopping:
		return true
	default:
		return false
	}
}
