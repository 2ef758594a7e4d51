package storetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/internal/store"
)

func heldBy(run, key string) store.Claim {
	return store.Claim{Scope: "s", Key: key, Values: "v" + key, Run: run}
}

func sameLooks(t *testing.T, open Opener) {
	s, ctx := open(), t.Context()
	const spelled = "Cafe\u0301\u00a01"
	require.NoError(t, s.Create(ctx, store.Run{ID: "one"}, claiming(1, spelled)))
	require.NoError(t, s.Create(ctx, store.Run{ID: "two"}, claiming(1, "café 1")))
	want := &store.Conflict{Held: []store.Claim{heldBy("one", spelled)}}
	for _, key := range []string{"Café 1", "Ca\u200bfé 1", spelled} {
		conflict, err := s.Conflicts(ctx, "", claiming(0, key).Claim)
		require.NoError(t, err)
		assert.Equal(t, want, conflict)
		assert.Equal(t, want, s.Create(ctx, store.Run{ID: "three"}, claiming(1, key)))
		assert.Equal(t, want, s.Append(ctx, "two", claiming(2, key)))
	}
	require.NoError(t, s.Append(ctx, "one", claiming(2, "Café 1")), "a run is not in its own way")

	closing := line(3)
	closing.Free = claiming(0, spelled, "Café 1").Claim
	require.NoError(t, s.Append(ctx, "one", closing))
	assert.NoError(t, s.Append(ctx, "two", claiming(2, "Café 1")))
}

func appearanceRace(t *testing.T, open Opener) {
	race(t, open, func(s store.Store, i int) error {
		return s.Create(t.Context(), store.Run{ID: fmt.Sprint("r", i)}, claiming(1, "A"+strings.Repeat("\u200b", i)))
	}, func(err error) { assert.ErrorAs(t, err, new(*store.Conflict)) })
}

func alike(t *testing.T, open Opener) {
	s, ctx := open(), t.Context()
	require.NoError(t, s.Create(ctx, store.Run{ID: "one"}, claiming(1, "INV-001", "INV-10", "1/11", "same", "2026001")))
	asked := append(claiming(0, "inv 1", "11/1", "sa\u200bme", "new", "2026-001").Claim, store.Claim{Scope: "other", Key: "inv 10"})
	found, err := s.Alike(ctx, asked)
	require.NoError(t, err)
	assert.Equal(t, []store.Resemblance{
		{Key: "inv 1", Held: heldBy("one", "INV-001")}, {Key: "2026-001", Held: heldBy("one", "2026001")},
	}, found)
}

// OldClaims are claims that schema version 1 could hold: two of them look the same.
func OldClaims() []store.Claim {
	return []store.Claim{heldBy("one", "A-1"), heldBy("two", "A\u200b-1"), heldBy("one", "B\u00a02")}
}

// Migrated checks a store that had OldClaims before it was migrated.
func Migrated(t *testing.T, s store.Store) {
	err := s.Create(t.Context(), store.Run{ID: "new"}, claiming(1, "A-1\u2060", "B 2"))
	assert.Equal(t, &store.Conflict{Held: OldClaims()}, err)
	found, err := s.Alike(t.Context(), claiming(0, "b02").Claim)
	require.NoError(t, err)
	assert.Equal(t, []store.Resemblance{{Key: "b02", Held: OldClaims()[2]}}, found)
}
