package sqlite

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/store/storetest"
)

// copyOf copies a store's folder as a kill would leave it, and returns the copy's store.
func copyOf(t *testing.T, s *Store) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Dir(s.path))))
	return filepath.Join(dir, filepath.Base(s.path))
}

func begun(t *testing.T) *Store {
	s := mustOpen(t, filepath.Join(t.TempDir(), "store.db"))
	storetest.Begin(t, s)
	require.NoError(t, s.exec(t.Context(), `PRAGMA wal_checkpoint(TRUNCATE)`))
	return s
}

func factsErr(t *testing.T, path string) error {
	s, err := Open(t.Context(), path)
	if err == nil {
		defer s.Close()
		_, err = s.Facts(t.Context())
	}
	return err
}

func TestGoingBack(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"log lost": func(path string) error { return os.Remove(path + "-wal") },
		"log cut":  func(path string) error { return os.Truncate(path+"-wal", 5000) },
		"bit flipped": func(path string) error {
			data, err := os.ReadFile(path + "-wal")
			data[100] ^= 1
			return errors.Join(err, os.WriteFile(path+"-wal", data, 0o600))
		},
		"file copied alone": func(path string) error { return errors.Join(os.Remove(path+"-wal"), os.Remove(path+".witness")) },
		"witness emptied":   func(path string) error { return errors.Join(os.Remove(path+"-wal"), os.Truncate(path+".witness", 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begun(t)
			require.NoError(t, storetest.Intend(t, s, 2))
			path := copyOf(t, s)
			require.NoError(t, damage(path))
			storetest.WentBack(t, func() store.Store { return mustOpen(t, path) })
		})
	}
}

func TestFilesThatArePutBackAreAccepted(t *testing.T) {
	s := begun(t)
	require.NoError(t, storetest.Intend(t, s, 2))
	for _, suffix := range []string{"", "-wal", ".witness"} {
		path := copyOf(t, s)
		require.NoError(t, os.Rename(path+suffix, path+".away"))
		require.ErrorIs(t, factsErr(t, path), store.ErrWentBack, suffix)
		require.NoError(t, os.Rename(path+".away", path+suffix))
		assert.NoError(t, factsErr(t, path), suffix)
	}
}

// The log has the last line, and the file lacks the claims that came before it.
func TestAnOldFileUnderANewLog(t *testing.T) {
	for name, size := range map[string]int{"the log adds no page": 1, "the log adds pages": 20000} {
		t.Run(name, func(t *testing.T) {
			s, ctx := begun(t), t.Context()
			older := copyOf(t, s)
			var claims []store.Claim
			for i := range 500 {
				claims = append(claims, store.Claim{Scope: "s", Key: fmt.Sprint(i)})
			}
			require.NoError(t, s.Append(ctx, "r", store.Change{Line: store.Line{Seq: 2, Text: []byte("x")}, Claim: claims}))
			require.NoError(t, s.exec(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`))
			require.NoError(t, s.Append(ctx, "r", store.Change{Line: store.Line{Seq: 3, Text: make([]byte, size)}, Durable: true}))
			path := copyOf(t, s)
			require.NoError(t, os.Rename(older, path))
			for range 2 {
				require.ErrorContains(t, factsErr(t, path), "--new-identity")
			}
			if size > 1 {
				damaged := mustOpen(t, path)
				require.ErrorContains(t, damaged.Reidentify(ctx), "move the file away")
				require.NoError(t, errors.Join(damaged.Close(), os.Remove(path)))
			}
			require.NoError(t, mustOpen(t, path).Reidentify(ctx))
			assert.NoError(t, factsErr(t, path))
		})
	}
}

func TestACutFileSaysWhatToDo(t *testing.T) {
	for _, size := range []int64{1, 50, 4096, 10000} {
		path := copyOf(t, begun(t))
		require.NoError(t, os.Truncate(path, size))
		assert.ErrorContains(t, factsErr(t, path), "--new-identity", size)
	}
}

func TestACopyFromBeforeANewIdentity(t *testing.T) {
	s := begun(t)
	older := copyOf(t, s)
	require.NoError(t, s.Reidentify(t.Context()))
	require.NoError(t, os.Rename(s.witnessPath(), older+".witness"))
	assert.ErrorIs(t, factsErr(t, older), store.ErrWentBack)
}

func TestNoFalseAlarm(t *testing.T) {
	ctx := t.Context()
	t.Run("a crash between a commit and its witness", func(t *testing.T) {
		s := begun(t)
		before := copyOf(t, s)
		require.NoError(t, storetest.Intend(t, s, 2))
		path := copyOf(t, s)
		require.NoError(t, os.Rename(before+".witness", path+".witness"))
		assert.NoError(t, factsErr(t, path))
	})
	t.Run("a power cut that takes only what was not durable", func(t *testing.T) {
		s := begun(t)
		require.NoError(t, s.Append(ctx, "r", store.Change{Line: store.Line{Seq: 2, Text: []byte("x")}}))
		path := copyOf(t, s)
		require.NoError(t, os.Remove(path+"-wal"))
		assert.NoError(t, factsErr(t, path))
	})
	t.Run("a crash on either side of a new identity", func(t *testing.T) {
		s := begun(t)
		before := copyOf(t, s)
		w, err := s.compareWitness(ctx)
		require.NoError(t, err)
		require.NoError(t, s.Reidentify(ctx))
		facts, err := s.Facts(ctx)
		require.NoError(t, err)
		w.Next = facts.ID
		for _, path := range []string{before, copyOf(t, s)} {
			require.NoError(t, os.WriteFile(path+".witness", w.encode(), 0o600))
			assert.NoError(t, factsErr(t, path))
		}
	})
	t.Run("a vacuum", func(t *testing.T) {
		s := begun(t)
		require.NoError(t, s.exec(ctx, `CREATE TABLE ballast AS SELECT zeroblob(100000); DROP TABLE ballast; PRAGMA wal_checkpoint`))
		require.NoError(t, storetest.Intend(t, s, 2))
		require.NoError(t, s.exec(ctx, `VACUUM`))
		require.NoError(t, s.Close())
		assert.NoError(t, factsErr(t, s.path))
	})
	t.Run("several writers and readers", func(t *testing.T) {
		path := begun(t).path
		var group sync.WaitGroup
		for i := range 4 {
			s := mustOpen(t, path)
			group.Go(func() {
				for seq := 1; seq <= 20; seq++ {
					assert.NoError(t, s.Append(ctx, fmt.Sprint(i), store.Change{Line: store.Line{Seq: seq, Text: []byte("x")}, Durable: true}))
					assert.NoError(t, factsErr(t, path))
				}
			})
		}
		group.Wait()
	})
}

func TestWitnessOfFormat1(t *testing.T) {
	s := begun(t)
	require.NoError(t, s.exec(t.Context(), `UPDATE store SET id = 'SAMPLE'`))
	sample, err := os.ReadFile("testdata/witness-1.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.witnessPath(), sample, 0o600))
	require.ErrorContains(t, factsErr(t, s.path), "before record 2 of run r")
	require.NoError(t, s.Append(t.Context(), "r", store.Change{Line: store.Line{Seq: 2, Text: []byte("line 2")}}))
	assert.NoError(t, factsErr(t, s.path))
}
