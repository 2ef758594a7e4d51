package storetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/internal/store"
)

// Begin stores a run that has ended, and the beginning of another.
func Begin(t *testing.T, s store.Store) {
	ended := line(1)
	ended.Summary = []byte("ended")
	require.NoError(t, s.Create(t.Context(), store.Run{ID: "ended"}, ended))
	require.NoError(t, s.Create(t.Context(), store.Run{ID: "r"}, line(1)))
}

// Intend adds a durable line to the run that Begin left open.
func Intend(t *testing.T, s store.Store, seq int) error {
	change := line(seq)
	change.Durable = true
	return s.Append(t.Context(), "r", change)
}

// WentBack checks a store that has what Begin stored, and has lost what Intend added.
func WentBack(t *testing.T, open Opener) {
	s, ctx := open(), t.Context()
	_, factsErr := s.Facts(ctx)
	_, holdErr := s.Hold(ctx, "r")
	for _, err := range []error{factsErr, holdErr, Intend(t, s, 2), s.Create(ctx, store.Run{ID: "new"}, line(1))} {
		require.ErrorIs(t, err, store.ErrWentBack)
		assert.ErrorContains(t, err, "--new-identity")
	}
	assertIncomplete := func(ended bool) {
		listed, err := s.Runs(ctx)
		require.NoError(t, err)
		require.Equal(t, []store.Listed{{ID: "r", Incomplete: true}, {ID: "ended", Summary: []byte("ended"), Incomplete: ended}}, listed)
		for _, run := range listed {
			incomplete, err := s.Incomplete(ctx, run.ID)
			require.NoError(t, err)
			assert.Equal(t, run.Incomplete, incomplete)
		}
	}
	assertIncomplete(true)
	require.NoError(t, open().Reidentify(ctx))
	assertIncomplete(false)
	assert.NoError(t, s.Create(ctx, store.Run{ID: "new"}, line(1)))
}
