package sqlite

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/store/storetest"
)

func mustOpen(t *testing.T, path string) *Store {
	s, err := Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		path := filepath.Join(t.TempDir(), "odd ?#% name.db")
		return func() store.Store { return mustOpen(t, path) }
	})
}

func TestRacingCreatorsShareOneIdentity(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	ids := make([]string, 8)
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() {
			s, err := Open(t.Context(), path)
			if assert.NoError(t, err) {
				defer s.Close()
				facts, err := s.Facts(t.Context())
				assert.NoError(t, err)
				ids[i] = facts.ID
			}
		})
	}
	group.Wait()
	for _, id := range ids {
		assert.Equal(t, ids[0], id)
	}
}

func TestMigration(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "store.db"), t.Context()
	before, err := mustOpen(t, path).Facts(ctx)
	require.NoError(t, err)

	_, err = open(ctx, path, append(migrations(), migration{script: `CREATE TABLE later (x); no such statement`}))
	require.Error(t, err)
	later, err := open(ctx, path, append(migrations(), migration{script: `CREATE TABLE later (x)`}))
	require.NoError(t, err, "a failed migration must leave nothing behind")
	defer later.Close()
	after, err := later.Facts(ctx)
	require.NoError(t, err)
	assert.Equal(t, before, after)

	_, err = Open(ctx, path)
	assert.ErrorContains(t, err, "upgrade Countersign")
}

func TestOnlyDurableChangesAreSynced(t *testing.T) {
	s, ctx := mustOpen(t, filepath.Join(t.TempDir(), "store.db")), t.Context()
	for i, durable := range []bool{false, true, false, true, true} {
		require.NoError(t, s.Append(ctx, "r", store.Change{Line: store.Line{Seq: i + 1, Text: []byte("x")}, Durable: durable}))
		var synchronous int
		require.NoError(t, s.conn.QueryRowContext(ctx, `PRAGMA synchronous`).Scan(&synchronous))
		assert.Equal(t, durable, synchronous == 2)
	}
}

func TestRemovedStoreTakesNoIntent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	s := mustOpen(t, path)
	require.NoError(t, os.Remove(path))
	err := s.Append(t.Context(), "r", store.Change{Line: store.Line{Seq: 1, Text: []byte("x")}, Durable: true})
	assert.ErrorContains(t, err, "removed or replaced")
}

func TestClaimsOfVersion1AreIndexed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	old := &Store{path: path, steps: migrations()[:1]}
	require.NoError(t, old.connect(t.Context(), true))
	for _, c := range storetest.OldClaims() {
		require.NoError(t, old.exec(t.Context(), `INSERT INTO claims VALUES (?, ?, ?, ?, ?)`, c.Scope, c.Key, c.Run, c.Values, true))
	}
	require.NoError(t, old.Close())
	storetest.Migrated(t, mustOpen(t, path))
}

func BenchmarkDurableAppend(b *testing.B) {
	s, err := Open(b.Context(), filepath.Join(b.TempDir(), "store.db"))
	require.NoError(b, err)
	defer s.Close()
	change := store.Change{Line: store.Line{Text: make([]byte, 1000)}, Durable: true}
	for b.Loop() {
		change.Line.Seq++
		require.NoError(b, s.Append(b.Context(), "r", change))
	}
}
