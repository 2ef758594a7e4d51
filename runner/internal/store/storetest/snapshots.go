package storetest

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/internal/store"
)

// opening has a chunk for each letter, and adds to asked those whose data the store wanted.
func opening(letters string, asked *string) store.Change {
	change := line(1)
	for _, letter := range []byte(letters) {
		change.Snapshot = append(change.Snapshot, store.Chunk{Name: store.ChunkName{letter}, Data: func() ([]byte, error) {
			*asked += string(letter)
			return []byte{letter}, nil
		}})
	}
	return change
}

func dropping(seq int) store.Change {
	change := line(seq)
	change.DropSnapshot = true
	return change
}

func snapshotOf(t *testing.T, s store.Store, run string) (letters string) {
	names, err := s.Snapshot(t.Context(), run)
	assert.NoError(t, err)
	for _, name := range names {
		data, err := s.Chunk(t.Context(), name)
		assert.NoError(t, err)
		letters += string(data)
	}
	return letters
}

func storedChunks(t *testing.T, s store.Store) (letters string) {
	for _, letter := range []byte("abcd") {
		data, err := s.Chunk(t.Context(), store.ChunkName{letter})
		if !errors.Is(err, store.ErrNotFound) {
			require.NoError(t, err)
		}
		letters += string(data)
	}
	return letters
}

func sharedChunks(t *testing.T, open Opener) {
	s, ctx, asked := open(), t.Context(), ""
	require.NoError(t, s.Create(ctx, store.Run{ID: "first"}, opening("abac", &asked)))
	require.NoError(t, s.Create(ctx, store.Run{ID: "second"}, opening("dbaa", &asked)))
	assert.Equal(t, "abcd", asked)
	assert.Equal(t, "abac", snapshotOf(t, s, "first"))

	require.NoError(t, s.Append(ctx, "first", line(2)))
	require.ErrorIs(t, s.Append(ctx, "first", dropping(2)), store.ErrBehind)
	assert.Equal(t, "abac", snapshotOf(t, s, "first"), "a change that fails drops nothing")

	require.NoError(t, s.Append(ctx, "first", dropping(3)))
	require.NoError(t, s.Append(ctx, "first", dropping(4)))
	_, err := s.Snapshot(ctx, "first")
	require.ErrorIs(t, err, store.ErrNotFound)
	assert.Equal(t, "dbaa", snapshotOf(t, s, "second"))
	assert.Equal(t, "abd", storedChunks(t, s))

	appendLine := s.Append
	if queuer, ok := s.(store.Queuer); ok {
		turn, err := queuer.Turn(ctx, "second", 1, func(store.Line) error { return nil })
		require.NoError(t, err)
		defer turn.End()
		appendLine = turn.Append
	}
	require.NoError(t, appendLine(ctx, "second", dropping(2)))
	assert.Empty(t, storedChunks(t, s))
	_, err = open().Facts(ctx)
	assert.NoError(t, err, "a store that holds less has not gone back")
}

func failedSnapshot(t *testing.T, open Opener) {
	s, first := open(), opening("ab", new(string))
	first.Snapshot[1].Data = func() ([]byte, error) { return nil, assert.AnError }
	require.ErrorIs(t, s.Create(t.Context(), store.Run{ID: "run", Nonce: "n"}, first), assert.AnError)
	assert.Empty(t, storedChunks(t, s))
	assert.NoError(t, s.Create(t.Context(), store.Run{ID: "run", Nonce: "n"}, line(1)))
}

func snapshotInBlobs(t *testing.T, open Opener) {
	s, ctx, first := open(), t.Context(), line(1)
	first.Blobs = map[string][]byte{"snapshot/0": {1}, "bundle": {2}}
	require.NoError(t, s.Create(ctx, store.Run{ID: "over"}, first))
	require.NoError(t, s.Create(ctx, store.Run{ID: "stopped"}, first))
	require.NoError(t, s.Append(ctx, "over", dropping(2)))
	_, err := s.Blob(ctx, "over", "snapshot/0")
	assert.ErrorIs(t, err, store.ErrNotFound)
	_, err = s.Blob(ctx, "over", "bundle")
	assert.NoError(t, err)
	_, err = s.Blob(ctx, "stopped", "snapshot/0")
	assert.NoError(t, err)
}

func chunkRace(t *testing.T, open Opener) {
	var group sync.WaitGroup
	for process := range 3 {
		s := open()
		group.Go(func() {
			for i := range 8 {
				run := fmt.Sprint(process, "-", i)
				assert.NoError(t, s.Create(t.Context(), store.Run{ID: run}, opening("abcd", new(string))))
				assert.Equal(t, "abcd", snapshotOf(t, s, run))
				assert.NoError(t, s.Append(t.Context(), run, dropping(2)))
			}
		})
	}
	group.Wait()
	assert.Empty(t, storedChunks(t, open()))
}
