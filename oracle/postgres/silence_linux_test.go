package postgres

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
)

// ends runs a call that must return by itself, however busy the machine is.
func ends(t *testing.T, call func() error) error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-time.After(45 * time.Second):
		require.FailNow(t, "the call hangs")
		return nil
	}
}

func TestFrozenServer(t *testing.T) {
	const silence = 2 * time.Second
	server := startServer(t, "max_replication_slots=50")
	server.OfferTLS(t)
	ctx := context.Background()
	app := start(t, server, "CREATE TABLE t AS SELECT n id, repeat('x', 1000) filler FROM generate_series(1, 30000) n")
	pooled := server.Pooled(t, "auditor", "s3cret", app.database, "ignore_startup_parameters = extra_float_digits")
	find := func(o oracle.Oracle) error { _, err := o.Find(ctx, "t", term("id", oracle.Text, "1")); return err }
	scan := func(o oracle.Oracle, take func(oracle.Record)) error {
		return o.Scan(ctx, func(oracle.Surface) func(oracle.Record) { return take })
	}

	for name, url := range map[string]string{"over TLS": strings.Replace(app.url(), "disable", "require", 1), "pooled": pooled} {
		t.Run("every call ends/"+name, func(t *testing.T) {
			app.t = t
			config := Config{URL: url, Feed: true, MaxSilence: silence}
			calls := map[string]func(oracle.Oracle) error{
				"Find":     find,
				"Scan":     func(o oracle.Oracle) error { return scan(o, nil) },
				"Surfaces": func(o oracle.Oracle) error { _, err := o.Surfaces(ctx); return err },
				"Version":  func(o oracle.Oracle) error { _, err := o.(oracle.Versioner).Version(ctx); return err },
				"Warnings": func(o oracle.Oracle) error { _, err := o.(oracle.Warner).Warnings(ctx); return err },
				"Touched":  func(o oracle.Oracle) error { _, err := o.(oracle.Feed).Touched(ctx); return err },
			}
			oracles := map[string]oracle.Oracle{}
			for name := range calls {
				oracles[name] = app.open(config)
			}
			closing := app.open(config)
			thaw := server.Freeze(t)
			var all sync.WaitGroup
			for name, call := range calls {
				all.Go(func() {
					assert.ErrorIs(t, call(oracles[name]), errSilent, name)
					assert.ErrorIs(t, call(oracles[name]), errSilent, name)
				})
			}
			for range 100 { // more than the pool has connections
				all.Go(func() { assert.ErrorIs(t, find(oracles["Find"]), errSilent) })
			}
			all.Go(func() { assert.NoError(t, closing.Close()) })
			all.Go(func() { _, err := Open(ctx, config); assert.ErrorIs(t, err, errSilent) })
			_ = ends(t, func() error { all.Wait(); return nil })

			thaw()
			for name, call := range calls {
				assert.Eventually(t, func() bool { return call(oracles[name]) == nil }, time.Minute, 10*time.Millisecond, name)
			}
		})
	}

	t.Run("in the middle of a scan", func(t *testing.T) {
		app.t = t
		o, freeze := app.open(Config{MaxSilence: silence}), sync.OnceFunc(func() { server.Freeze(t) })
		assert.ErrorIs(t, ends(t, func() error { return scan(o, func(oracle.Record) { freeze() }) }), errSilent)
		assert.NoError(t, ends(t, o.Close))
	})

	t.Run("canceled before the silence is over", func(t *testing.T) {
		app.t = t
		o := app.open(Config{Feed: true, MaxSilence: time.Hour})
		server.Freeze(t)
		ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, ends(t, func() error { _, err := o.Surfaces(ctx); return err }), context.DeadlineExceeded)
		assert.NoError(t, ends(t, o.Close))
	})

	t.Run("canceled while the feed waits", func(t *testing.T) {
		app.t = t
		o := app.open(Config{Feed: true, MaxSilence: time.Hour})
		server.Freeze(t)
		ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, ends(t, func() error { _, err := o.(oracle.Feed).Touched(ctx); return err }), context.DeadlineExceeded)
	})

	t.Run("one session alone", func(t *testing.T) {
		app.t = t
		o, records := app.open(Config{MaxSilence: silence}), 0
		err := ends(t, func() error {
			return o.Scan(ctx, func(oracle.Surface) func(oracle.Record) {
				server.FreezeSessions(t, "state = 'idle in transaction'")
				return func(oracle.Record) { records++ }
			})
		})
		assert.ErrorIs(t, err, errSilent)
		assert.Zero(t, records)
		assert.Eventually(t, func() bool { return find(o) == nil }, time.Minute, 10*time.Millisecond)
	})

	t.Run("a query that never ends", func(t *testing.T) {
		app.t = t
		o := app.open(Config{MaxSilence: silence / 10, Queries: map[string]oracle.Query{"q": {SQL: "SELECT pg_sleep(600)"}}})
		assert.ErrorIs(t, ends(t, func() error { _, err := o.Find(ctx, "q", nil); return err }), errSilent)
	})

	t.Run("slow is not frozen", func(t *testing.T) {
		app.t = t
		var all sync.WaitGroup
		for _, url := range []string{app.url(), pooled} {
			o := app.open(Config{URL: url, MaxSilence: silence, Queries: map[string]oracle.Query{"q": {SQL: "SELECT 1 FROM pg_sleep(5)"}}})
			all.Go(func() {
				found, err := o.Find(ctx, "q", nil)
				assert.NoError(t, err)
				assert.Len(t, found, 1)
			})
		}
		o, records := app.open(Config{MaxSilence: silence}), 0
		assert.NoError(t, scan(o, func(oracle.Record) {
			if records++; records == 1 {
				time.Sleep(2 * silence) // the reader's own delay is not the server's
			}
		}))
		assert.Equal(t, 30000, records)
		all.Wait()
	})
}
