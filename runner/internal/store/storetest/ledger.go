package storetest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/ledger"
	"github.com/countersign/countersign/runner/internal/store"
)

// Record is a change with a real journal line.
func Record(t *testing.T, seq int, kind journal.Kind, purpose journal.Purpose) store.Change {
	text, err := journal.Encode(&journal.Entry{Seq: seq, Kind: kind, Process: &journal.Process{Purpose: purpose}})
	assert.NoError(t, err)
	return store.Change{Line: store.Line{Seq: seq, Text: text}}
}

// rootOf is the tree hash of RFC 6962, by its definition.
func rootOf(leaves [][]byte) [sha256.Size]byte {
	switch len(leaves) {
	case 0:
		return sha256.Sum256(nil)
	case 1:
		return sha256.Sum256(slices.Concat([]byte{0}, leaves[0]))
	}
	split := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := rootOf(leaves[:split]), rootOf(leaves[split:])
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

// Entries describes the ledger's entries, and checks that its checkpoint is theirs.
func Entries(t *testing.T, s store.Store) (told []string) {
	c, err := s.Checkpoint(t.Context())
	assert.NoError(t, err)
	leaves, err := s.Leaves(t.Context(), 0, c.Size)
	assert.NoError(t, err)
	assert.EqualValues(t, rootOf(leaves), c.Root)
	for _, leaf := range leaves {
		var e ledger.Entry
		assert.NoError(t, json.Unmarshal(leaf, &e))
		if e.Migrated {
			e.Event += " (migrated)"
		}
		told = append(told, fmt.Sprint(e.Run, " ", e.Seq, " ", e.Event))
	}
	return told
}

func ledgerEntries(t *testing.T, open Opener) {
	s, ctx := open(), t.Context()
	assert.Empty(t, Entries(t, s))
	require.NoError(t, s.Create(ctx, store.Run{ID: "r", Nonce: "n"}, Record(t, 1, journal.Opened, journal.Run)))
	first, err := s.Checkpoint(ctx)
	require.NoError(t, err)
	require.Error(t, s.Create(ctx, store.Run{ID: "rival", Nonce: "n"}, Record(t, 1, journal.Opened, journal.Run)))
	require.NoError(t, s.Create(ctx, store.Run{ID: "no"}, Record(t, 1, journal.Refused, journal.Run)))
	require.NoError(t, s.Reidentify(ctx))
	for _, change := range []store.Change{
		Record(t, 2, journal.Joined, journal.Work), Record(t, 3, journal.Intent, ""), Record(t, 4, journal.Closed, ""),
		Record(t, 5, journal.Decided, journal.Reconcile), Record(t, 6, journal.Joined, journal.Resume),
	} {
		require.NoError(t, s.Append(ctx, "r", change))
	}
	require.ErrorIs(t, s.Append(ctx, "r", Record(t, 6, journal.Closed, "")), store.ErrBehind)
	appendLine := s.Append
	if queuer, ok := s.(store.Queuer); ok {
		turn, err := queuer.Turn(ctx, "r", 6, nil)
		require.NoError(t, err)
		appendLine = turn.Append
	}
	require.NoError(t, appendLine(ctx, "r", Record(t, 7, journal.Closed, "")))
	assert.Equal(t, []string{"r 1 admitted", "no 1 refused", "r 4 ended", "r 5 decided", "r 6 resumed", "r 7 ended"}, Entries(t, open()))
	last, err := s.Checkpoint(ctx)
	require.NoError(t, err)
	assert.Equal(t, first.Origin, last.Origin, "a new identity must not begin a new ledger")
}

// ledgerRace has each connection begin a run of its own, and race the others for the lines of a shared one.
func ledgerRace(t *testing.T, open Opener) {
	const connections, lastSeq = 6, 5
	ctx := t.Context()
	require.NoError(t, open().Create(ctx, store.Run{ID: "shared"}, Record(t, 1, journal.Opened, journal.Run)))
	want := []string{"shared 1 admitted"}
	for seq := 2; seq <= lastSeq; seq++ {
		want = append(want, fmt.Sprint("shared ", seq, " decided"))
	}
	var seen [connections][]string
	var group sync.WaitGroup
	for i := range connections {
		s, run := open(), fmt.Sprint("r", i)
		want = append(want, run+" 1 admitted", run+" 2 ended")
		group.Go(func() {
			assert.NoError(t, s.Create(ctx, store.Run{ID: run}, Record(t, 1, journal.Opened, journal.Run)))
			for seq := 2; seq <= lastSeq; seq++ {
				if err := s.Append(ctx, "shared", Record(t, seq, journal.Decided, "")); !errors.Is(err, store.ErrBehind) {
					assert.NoError(t, err)
				}
			}
			seen[i] = Entries(t, s)
			assert.NoError(t, s.Append(ctx, run, Record(t, 2, journal.Closed, "")))
		})
	}
	group.Wait()
	all := Entries(t, open())
	require.ElementsMatch(t, want, all)
	for _, earlier := range seen {
		assert.Equal(t, all[:len(earlier)], earlier)
	}
}
