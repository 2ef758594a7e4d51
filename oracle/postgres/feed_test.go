package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/oracle"
)

// touched describes each touch as its surface and the values of its key.
func touched(t *testing.T, o oracle.Oracle) []string {
	t.Helper()
	touches, err := o.(oracle.Feed).Touched(t.Context())
	require.NoError(t, err)
	var described []string
	for _, touch := range touches {
		text := touch.Surface
		if touch.Everything {
			text = "everything"
		}
		for _, term := range touch.Key {
			text += " " + term.Text
		}
		described = append(described, text)
	}
	return described
}

func (a application) count(query string) (n int) {
	assert.NoError(a.t, a.conn.QueryRow(context.Background(), "SELECT count(*) FROM "+query).Scan(&n))
	return n
}

func feedNamesRecords(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `CREATE TABLE orders (note text, id int PRIMARY KEY);
		CREATE TABLE "a: b, c" (tags text[], "k[""1]:" text, at timestamptz, ok bool, f float8, c char(4), PRIMARY KEY ("k[""1]:", at, ok, f, c))`)
	o := app.open(Config{Feed: true})
	assert.Empty(t, touched(t, o))

	app.exec(`BEGIN; INSERT INTO orders VALUES (' id[integer]:9 ''', 1); SAVEPOINT s;
		INSERT INTO "a: b, c" VALUES ('{"x y"}', E'it''s \\ new-tuple: \n"', now(), true, 1e21, 'ab'); COMMIT`)
	app.exec("INSERT INTO orders VALUES (NULL, 2)")
	app.exec("BEGIN; INSERT INTO orders VALUES (NULL, 3); ROLLBACK")
	touches, err := o.(oracle.Feed).Touched(t.Context())
	require.NoError(t, err)
	require.Len(t, touches, 3)
	for _, touch := range touches {
		found, err := o.Find(t.Context(), touch.Surface, touch.Key)
		require.NoError(t, err)
		assert.NotEmpty(t, touch.Key)
		assert.Len(t, found, 1, touch)
	}
	assert.Equal(t, touches[0].Transaction, touches[1].Transaction)
	assert.NotEqual(t, touches[0].Transaction, touches[2].Transaction)
	assert.Empty(t, touched(t, o))
}

func feedCoversItsGaps(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `
		CREATE TABLE t (id int PRIMARY KEY, n int, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
		CREATE TABLE whole (id int PRIMARY KEY, n int); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE mute (id int PRIMARY KEY); ALTER TABLE mute REPLICA IDENTITY NOTHING;
		CREATE TABLE late (id int PRIMARY KEY DEFERRABLE);
		CREATE TABLE keyless (n int);
		CREATE TABLE secret (key text PRIMARY KEY); REVOKE SELECT ON secret FROM auditor;
		CREATE TABLE split (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF split FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF split DEFAULT;
		INSERT INTO t VALUES (1, 0, repeat('x', 9000)); INSERT INTO whole VALUES (1, 0); INSERT INTO mute VALUES (1);
		INSERT INTO late VALUES (1); INSERT INTO keyless VALUES (1); INSERT INTO split VALUES (1)`)
	o := app.open(Config{Feed: true})
	for _, c := range []struct {
		change string
		want   []string
	}{
		{"UPDATE t SET n = 1", []string{"t 1"}},
		{"UPDATE t SET id = 2", []string{"t 1", "t 2"}},
		{"BEGIN; SET LOCAL synchronous_commit = off; DELETE FROM t; COMMIT", []string{"t 2"}},
		{"UPDATE whole SET n = 1", []string{"whole 1"}},
		{"UPDATE mute SET id = 2", []string{"mute"}},
		{"UPDATE late SET id = 2", []string{"late"}},
		{"UPDATE keyless SET n = 2; DELETE FROM keyless", []string{"keyless"}},
		{"UPDATE split SET id = 11", []string{"split 1", "split 11"}},
		{"INSERT INTO secret VALUES ('token')", nil},
		{"CREATE TEMPORARY TABLE scratch AS SELECT 1", nil},
		{"ALTER TABLE whole ALTER n TYPE int USING n + 1", []string{"everything"}},
		{"TRUNCATE whole, split", []string{"everything", "whole", "split"}},
		{"ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (3); ALTER TABLE u RENAME TO t", []string{"everything"}},
		{"CREATE UNLOGGED TABLE cache (id int PRIMARY KEY)", []string{"everything", "cache"}},
		{"INSERT INTO cache VALUES (1)", []string{"cache"}},
	} {
		app.exec(c.change)
		assert.Equal(t, c.want, touched(t, o), c.change)
	}
	app.exec("INSERT INTO t SELECT generate_series(10, $1::int + 100)", maxKeys)
	assert.Equal(t, []string{"t", "cache"}, touched(t, o)[maxKeys:], "a bulk load is one touch")
	assert.Zero(t, app.count("pg_publication"))
}

func feedLeavesNoSlot(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE t (id int)")
	const slots = "pg_replication_slots WHERE database = current_database()"
	o := app.open(Config{Feed: true})
	assert.Equal(t, 1, app.count(slots))
	require.NoError(t, o.Close())
	assert.Zero(t, app.count(slots))

	gone := func() bool { return app.count(slots) == 0 }
	require.NoError(t, app.open(Config{Feed: true}).(*feed).conn.PgConn().Conn().Close())
	assert.Eventually(t, gone, time.Minute, 10*time.Millisecond, "after a crash of the runner")

	// An open write transaction keeps the slot from being ready.
	_, err := server.Connect(t, app.database).Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (1)")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err = Open(ctx, Config{URL: app.url(), Feed: true})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Eventually(t, gone, time.Minute, 10*time.Millisecond, "after giving up")
}

func feedWaitsForVisibility(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE t (id int PRIMARY KEY)")
	o := app.open(Config{Feed: true})
	setStandby := func(name string) {
		app.exec("ALTER SYSTEM SET synchronous_standby_names = '" + name + "'")
		app.exec("SELECT pg_reload_conf()")
	}
	setStandby("absent")
	defer setStandby("")

	// The setting takes a moment to arrive, so commit until a commit hangs.
	ctx, cancel := context.WithCancel(t.Context())
	writer, done := server.Connect(t, app.database), make(chan int)
	go func() {
		id := 0
		for ctx.Err() == nil {
			id++
			_, err := writer.Exec(t.Context(), "INSERT INTO t VALUES ($1)", id)
			assert.NoError(t, err)
			time.Sleep(time.Millisecond)
		}
		done <- id
	}()
	assert.Eventually(t, func() bool { return app.count("pg_stat_activity WHERE wait_event = 'SyncRep'") > 0 }, time.Minute, 10*time.Millisecond)
	cancel()
	before := touched(t, o)
	setStandby("")
	last := fmt.Sprint("t ", <-done)
	assert.NotContains(t, before, last)
	assert.Equal(t, []string{last}, touched(t, o))
}

// The test is of how much log a call reads again, which its time follows.
func feedMovesItsRestartPoint(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE t (id serial PRIMARY KEY, filler text); ALTER TABLE t ALTER filler SET STORAGE EXTERNAL")
	o := app.open(Config{Feed: true})
	assert.Empty(t, touched(t, o))
	write := func() {
		app.exec("INSERT INTO t (filler) VALUES (repeat('x', $1))", 2*rereadLimit)
		o.(*feed).restart.at = time.Time{}
		assert.Len(t, touched(t, o), 1)
	}
	const slots = "pg_replication_slots WHERE database = current_database()"
	for range 8 {
		write()
	}
	assert.Equal(t, 1, app.count(fmt.Sprint(slots, " AND confirmed_flush_lsn - restart_lsn < ", 7*rereadLimit)))

	// An open transaction makes the request fail, which must cost neither the feed nor a slot.
	open := server.Connect(t, app.database)
	_, err := open.Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (-1)")
	require.NoError(t, err)
	write()
	assert.Equal(t, 1, app.count(slots))
	_, err = open.Exec(t.Context(), "COMMIT")
	require.NoError(t, err)
	assert.Equal(t, []string{"t -1"}, touched(t, o))
}

// BenchmarkFeedAudit times what the audit of one write asks of the oracle: the
// touches, and a read of each touched record. The write itself is not timed.
func BenchmarkFeedAudit(b *testing.B) {
	const rows = 1_000_000
	app := start(b, startServer(b, "fsync=on"), fmt.Sprintf(`
		CREATE TABLE orders AS SELECT n AS id, 'Customer ' || n AS customer, n / 100.0 AS total, 0 AS refunds FROM generate_series(1, %d) n;
		ALTER TABLE orders ADD PRIMARY KEY (id); CREATE TABLE refunds (id serial PRIMARY KEY, order_id int)`, rows))
	app.exec("VACUUM ANALYZE")
	app.exec("CHECKPOINT")
	o := app.open(Config{Feed: true})
	random := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		b.StopTimer()
		app.exec(`WITH o AS (UPDATE orders SET refunds = refunds + 1 WHERE id = $1 RETURNING id) INSERT INTO refunds (order_id) SELECT id FROM o`, 1+random.IntN(rows))
		b.StartTimer()
		touches, err := o.(oracle.Feed).Touched(b.Context())
		require.NoError(b, err)
		require.Len(b, touches, 2)
		for _, touch := range touches {
			found, err := o.Find(b.Context(), touch.Surface, touch.Key)
			require.NoError(b, err)
			require.Len(b, found, 1)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/write")
}
