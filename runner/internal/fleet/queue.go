// Package fleet spreads a run's items over worker processes, through River.
//
// River only says who should look at an item next, and says so at least once.
// What may be sent is decided by the journal alone, so a job that is delivered
// twice, late, or to two workers at once repeats no write.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/engine"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/store/postgres"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/runtype"
)

// A lane is a job of items, to be done in order. With no items it is the run's
// last job: its after steps and closing audit.
type lane struct {
	Run   string `json:"run"`
	Items []int  `json:"items,omitempty"`
}

// Kind carries the version of the job's format.
func (lane) Kind() string { return "countersign_lane_1" }

// InsertOpts keeps River from ever discarding a job, which would leave its run open.
func (lane) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: math.MaxInt16} }

// queueName names the queue for runs of one deployment that need these tiers.
// A worker with another deployment would only refuse them.
func queueName(d *gate.Deployment, tiers []gate.Tier) string {
	name := d.Digest()[:16]
	for _, tier := range gate.Tiers() {
		if slices.Contains(tiers, tier) {
			name += "_" + string(tier)
		}
	}
	return name
}

// queueNames returns the queue for each combination of a worker's tiers.
func queueNames(d *gate.Deployment, tiers []gate.Tier) (names []string) {
	combinations := [][]gate.Tier{nil}
	for _, tier := range tiers {
		for _, without := range combinations {
			with := append(slices.Clone(without), tier)
			combinations, names = append(combinations, with), append(names, queueName(d, with))
		}
	}
	return names
}

// TiersOf returns the tiers that a worker needs for a workflow.
func TiersOf(d *gate.Deployment, w *gate.Workflow) (tiers []gate.Tier) {
	for step := range w.AllSteps() {
		if step.IsWrite() && !slices.Contains(tiers, d.TierOf(step)) {
			tiers = append(tiers, d.TierOf(step))
		}
	}
	if tiers == nil {
		return []gate.Tier{gate.API}
	}
	slices.Sort(tiers)
	return tiers
}

// sharedStore returns the host's store, with River's tables in it.
func sharedStore(ctx context.Context, host *site.Site) (*postgres.Store, error) {
	shared, ok := host.Store.(*postgres.Store)
	if !ok {
		return nil, host.Deployment.Store.At.Errorf("workers need a store that they can share; give store a postgres:// address, or use countersign run --parallel")
	}
	if err := migrate(ctx, shared); err != nil {
		return nil, fmt.Errorf("prepare the store's queue: %w", err)
	}
	return shared, nil
}

func migrate(ctx context.Context, shared *postgres.Store) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(shared.Pool()), &rivermigrate.Config{Schema: postgres.Schema, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	// Workers that start together take turns. Closing the connection unlocks.
	turn, err := pgx.ConnectConfig(ctx, shared.Pool().Config().ConnConfig)
	if err != nil {
		return err
	}
	defer turn.Close(context.WithoutCancel(ctx))
	if _, err := turn.Exec(ctx, `SELECT pg_advisory_lock(hashtextextended('countersign queue', 0))`); err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

// Submit admits a request, and enqueues its items in the transaction that
// consumes its authorization. The result names the run, or is a refusal.
func Submit(ctx context.Context, host *site.Site, request runtype.Request) (*journal.Result, error) {
	// Only the workers open the targets, and by then the authorization is used.
	if err := host.CheckKinds(systems.TargetsOf(host.Deployment, request.Bundle.Workflow())); err != nil {
		return nil, err
	}
	shared, err := sharedStore(ctx, host)
	if err != nil {
		return nil, err
	}
	client, err := river.NewClient(riverpgxv5.New(shared.Pool()), &river.Config{Schema: postgres.Schema, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	options := &river.InsertOpts{Queue: queueName(host.Deployment, TiersOf(host.Deployment, request.Bundle.Workflow()))}
	return engine.Submit(ctx, host, request, func(ctx context.Context, run store.Run, first store.Change) error {
		lanes, err := engine.Lanes(request, first)
		if err != nil {
			return err
		}
		if len(lanes) == 0 {
			lanes = [][]int{nil} // every item was done before, so only the last job is left
		}
		jobs := make([]river.InsertManyParams, len(lanes))
		for i, items := range lanes {
			jobs[i] = river.InsertManyParams{Args: lane{Run: run.ID, Items: items}, InsertOpts: options}
		}
		return shared.OnCreate(func(ctx context.Context, tx pgx.Tx, _ string) error {
			for batch := range slices.Chunk(jobs, 1000) {
				if _, err := client.InsertManyTx(ctx, tx, batch); err != nil {
					return err
				}
			}
			return nil
		}).Create(ctx, run, first)
	})
}
