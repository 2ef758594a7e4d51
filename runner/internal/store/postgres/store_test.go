package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/store/storetest"
)

func mustOpen(t *testing.T, url string) *Store {
	s, err := Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func line(seq int, text string) store.Change {
	return store.Change{Line: store.Line{Seq: seq, Text: []byte(text)}}
}

func TestStore(t *testing.T) {
	server := pgtest.Start(t, "synchronous_commit=off")
	fresh := func(t *testing.T) string { return server.URL(server.NewDatabase(t)) }

	t.Run("conformance", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) storetest.Opener {
			url := fresh(t)
			return func() store.Store { return mustOpen(t, url) }
		})
	})

	t.Run("racing creators share one identity", func(t *testing.T) {
		url := fresh(t)
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() {
				if s, err := Open(t.Context(), url); assert.NoError(t, err) {
					s.Close()
				}
			})
		}
		group.Wait()
		var identities int
		require.NoError(t, mustOpen(t, url).pool.QueryRow(t.Context(), "SELECT count(*) FROM store").Scan(&identities))
		assert.Equal(t, 1, identities)
	})

	t.Run("version 1", func(t *testing.T) {
		sample, err := os.ReadFile("testdata/store-1.sql")
		require.NoError(t, err)
		database := server.NewDatabase(t)
		server.Exec(t, database, string(sample))
		s := mustOpen(t, server.URL(database))
		conflict, err := s.Conflicts(t.Context(), "n", []store.Claim{{Scope: "refunds", Key: "A-1"}})
		require.NoError(t, err)
		assert.Equal(t, &store.Conflict{UsedBy: "r", Held: []store.Claim{{Scope: "refunds", Key: "A-1", Values: "values", Run: "r"}}}, conflict)
		assert.NoError(t, s.Append(t.Context(), "r", line(2, "second")))
	})

	t.Run("runs of version 3 are entered in the ledger", func(t *testing.T) {
		url := fresh(t)
		old, err := open(t.Context(), url, migrations()[:3])
		require.NoError(t, err)
		defer old.Close()
		for _, run := range []string{"z", "a"} {
			_, err := old.pool.Exec(t.Context(), `INSERT INTO runs (id) VALUES ($1)`, run)
			require.NoError(t, err)
			for i, kind := range []journal.Kind{journal.Opened, journal.Intent, journal.Closed} {
				require.NoError(t, change(t.Context(), old.pool, run, storetest.Record(t, i+1, kind, "")))
			}
		}
		s := mustOpen(t, url)
		require.NoError(t, s.Append(t.Context(), "z", storetest.Record(t, 4, journal.Decided, "")))
		assert.Equal(t, []string{
			"z 1 admitted (migrated)", "z 3 ended (migrated)", "a 1 admitted (migrated)", "a 3 ended (migrated)", "z 4 decided",
		}, storetest.Entries(t, s))
	})

	t.Run("claims of version 1 are indexed", func(t *testing.T) {
		url := fresh(t)
		old, err := open(t.Context(), url, migrations()[:1])
		require.NoError(t, err)
		defer old.Close()
		insert := func(c store.Claim) error {
			_, err := old.pool.Exec(t.Context(), `INSERT INTO claims VALUES ($1, $2, $3, $4, $5, $6)`,
				claimIDs([]store.Claim{c})[0], c.Scope, c.Key, c.Run, c.Values, true)
			return err
		}
		for _, c := range storetest.OldClaims() {
			require.NoError(t, insert(c))
		}
		storetest.Migrated(t, mustOpen(t, url))
		assert.Error(t, insert(store.Claim{Scope: "s", Key: "unindexed"}), "no other run would see this claim")
	})

	t.Run("migration", func(t *testing.T) {
		url := fresh(t)
		mustOpen(t, url)
		_, err := open(t.Context(), url, append(migrations(), migration{script: "CREATE TABLE later (); no such statement"}))
		require.Error(t, err)
		later, err := open(t.Context(), url, append(migrations(), migration{script: "CREATE TABLE later ()"}))
		require.NoError(t, err, "a failed migration must leave nothing behind")
		later.Close()
		_, err = Open(t.Context(), url)
		assert.ErrorContains(t, err, "upgrade Countersign")
	})

	t.Run("what goes with a run goes with its authorization", func(t *testing.T) {
		s, first := mustOpen(t, fresh(t)), line(1, "first")
		var long string
		for range 400 {
			long += rand.Text()
		}
		first.Claim = []store.Claim{{Scope: "s", Key: long}}
		full := errors.New("the queue is full")
		failing := s.OnCreate(func(context.Context, pgx.Tx, string) error { return full })
		require.ErrorIs(t, failing.Create(t.Context(), store.Run{ID: "r", Nonce: "n"}, first), full)
		assert.NoError(t, s.Create(t.Context(), store.Run{ID: "r", Nonce: "n"}, first))
	})

	t.Run("a commit whose answer is lost is made once", func(t *testing.T) {
		s := mustOpen(t, fresh(t))
		require.NoError(t, s.Create(t.Context(), store.Run{ID: "r"}, line(1, "first")))
		cutOffAfter := func(landed, mine store.Change) error {
			lost := false
			return s.write(t.Context(), "r", mine, func(ctx context.Context) error {
				if lost {
					return change(ctx, s.pool, "r", mine)
				}
				lost = true
				require.NoError(t, change(ctx, s.pool, "r", landed))
				return io.ErrUnexpectedEOF
			})
		}
		assert.NoError(t, cutOffAfter(line(2, "mine"), line(2, "mine")))
		assert.ErrorIs(t, cutOffAfter(line(3, "theirs"), line(3, "mine")), store.ErrBehind)
		assert.ErrorContains(t, s.Append(t.Context(), "r", line(5, "after a gap")), "record 4 of run r is gone")
	})

	t.Run("a process that outlives a restore stops all others", func(t *testing.T) {
		database := server.NewDatabase(t)
		url, backup := server.URL(database), database+"_backup"
		first := mustOpen(t, url)
		storetest.Begin(t, first)
		first.Close()
		server.Exec(t, "postgres", "CREATE DATABASE "+backup+" TEMPLATE "+database)
		worker := mustOpen(t, url)
		require.NoError(t, storetest.Intend(t, worker, 2))
		server.Exec(t, "postgres", "DROP DATABASE "+database+" WITH (FORCE)")
		server.Exec(t, "postgres", "ALTER DATABASE "+backup+" RENAME TO "+database)

		require.ErrorIs(t, storetest.Intend(t, worker, 2), store.ErrWentBack, "it read the journal anew, and would send the write again")
		storetest.WentBack(t, func() store.Store { return mustOpen(t, url) })
		worker.pool.Reset()
		_, err := worker.Facts(t.Context())
		assert.NoError(t, err, "it does not raise the alarm twice")
	})

	t.Run("a gap in a journal stops all processes", func(t *testing.T) {
		url := fresh(t)
		s := mustOpen(t, url)
		storetest.Begin(t, s)
		require.ErrorIs(t, storetest.Intend(t, s, 3), store.ErrWentBack)
		storetest.WentBack(t, func() store.Store { return mustOpen(t, url) })
	})

	t.Run("turns", func(t *testing.T) {
		s := mustOpen(t, fresh(t))
		require.NoError(t, s.Create(t.Context(), store.Run{ID: "r"}, line(1, "first")))
		take := func() (store.Turn, int) {
			head := 0
			turn, err := s.Turn(t.Context(), "r", 0, func(l store.Line) error { head = l.Seq; return nil })
			assert.NoError(t, err)
			return turn, head
		}
		// One that stalls in its turn holds the others up only briefly, and is then behind.
		stalled, head := take()
		other, _ := take()
		require.NoError(t, other.Append(t.Context(), "r", line(head+1, "other")))
		assert.ErrorIs(t, stalled.Append(t.Context(), "r", line(head+1, "stalled")), store.ErrBehind)

		unused, _ := take()
		unused.End()
		cutOff, head := take()
		require.NoError(t, cutOff.(*turn).conn.Conn().PgConn().Conn().Close())
		assert.NoError(t, cutOff.Append(t.Context(), "r", line(head+1, "cut off")))
		last, head := take()
		assert.NotNil(t, last.(*turn).conn, "every turn has let go of the lock")
		assert.NoError(t, last.Append(t.Context(), "r", line(head+1, "last")))
		assert.Equal(t, 3, head)
	})

	t.Run("a crash of the server loses nothing and is waited out", func(t *testing.T) {
		s := mustOpen(t, fresh(t))
		require.NoError(t, s.Create(t.Context(), store.Run{ID: "r"}, line(1, "first")))
		require.NoError(t, s.Append(t.Context(), "r", line(2, "not marked durable")))
		server.Stop()
		impatient := *s
		impatient.patience = 0
		_, err := impatient.Facts(t.Context())
		require.ErrorContains(t, err, "check that the server is up")
		assert.NotContains(t, err.Error(), server.Password)

		appended := make(chan error)
		go func() { appended <- s.Append(t.Context(), "r", line(3, "third")) }()
		server.Restart(t)
		assert.NoError(t, <-appended)
	})
}
