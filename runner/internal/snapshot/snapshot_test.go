package snapshot_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/snapshot"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/store/sqlite"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A table is an oracle that can only scan its one surface.
type table struct {
	oracle.Oracle
	rows []oracle.Record
}

func (t *table) Scan(_ context.Context, visit oracle.Visitor) error {
	take := visit(oracle.Surface{Name: "t", Key: []string{"id"}})
	for _, r := range t.rows {
		take(r)
	}
	return nil
}

func row(id int, body string) oracle.Record {
	return oracle.Record{{Column: "id", Text: fmt.Sprint(id)}, {Column: "body", Text: body}, {Column: "note", Null: id%2 == 0}}
}

func rows(n int) *table {
	t := &table{}
	for i := range n {
		t.rows = append(t.rows, row(i, fmt.Sprintf("the body of row %080d", i)))
	}
	return t
}

func newWatch(t *testing.T, db *table) *watch.Watch {
	w := watch.New(&gate.Deployment{Oracles: []gate.Oracle{{Name: "db"}}}, map[string]oracle.Oracle{"db": db})
	t.Cleanup(w.Close)
	return w
}

func pack(t *testing.T, db *table, keys snapshot.Keys) *snapshot.Packed {
	w := newWatch(t, db)
	require.NoError(t, w.Snapshot(t.Context()))
	packed, err := snapshot.Pack(w, keys)
	require.NoError(t, err)
	t.Cleanup(packed.Close)
	return packed
}

func openStore(t *testing.T, dir string) store.Store {
	s, err := sqlite.Open(t.Context(), filepath.Join(dir, "store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func create(t *testing.T, s store.Store, run string, chunks []store.Chunk) {
	require.NoError(t, s.Create(t.Context(), store.Run{ID: run}, store.Change{Line: store.Line{Seq: 1, Text: []byte("x")}, Snapshot: chunks}))
}

func drop(t *testing.T, s store.Store, run string) {
	require.NoError(t, s.Append(t.Context(), run, store.Change{Line: store.Line{Seq: 2, Text: []byte("x")}, DropSnapshot: true}))
}

func newKeys(t *testing.T) snapshot.Keys {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return snapshot.Keys{Identities: []age.Identity{identity}, Recipients: []age.Recipient{identity.Recipient()}}
}

func loadsAs(t *testing.T, s store.Store, run, digest string, keys snapshot.Keys, db *table) {
	w := newWatch(t, db)
	require.NoError(t, snapshot.Load(t.Context(), s, run, digest, keys, w))
	changes, err := w.Diff(t.Context(), true)
	require.NoError(t, err)
	require.Empty(t, changes)
	require.True(t, slices.EqualFunc(db.rows, w.Expected("db.t", db.rows), slices.Equal))
}

func TestAStoredSnapshotLoadsAsItWas(t *testing.T) {
	s, random := openStore(t, t.TempDir()), rand.New(rand.NewPCG(1, 1))
	for seed := range 24 {
		db, keys := &table{}, []snapshot.Keys{{}, newKeys(t)}[seed%2]
		for id := range random.IntN(1 << random.IntN(10)) {
			db.rows = append(db.rows, row(id, strings.Repeat("é\x00\xff", random.IntN(1<<random.IntN(15)))))
		}
		packed := pack(t, db, keys)
		create(t, s, fmt.Sprint(seed), packed.Chunks)
		loadsAs(t, s, fmt.Sprint(seed), packed.Digest, keys, db)
	}
}

func namesNotIn(old, p *snapshot.Packed) (n int) {
	for _, chunk := range p.Chunks {
		if !slices.ContainsFunc(old.Chunks, func(other store.Chunk) bool { return other.Name == chunk.Name }) {
			n++
		}
	}
	return n
}

func TestAFewChangesCostAFewChunks(t *testing.T) {
	db := rows(30_000)
	first := pack(t, db, snapshot.Keys{})
	require.Greater(t, len(first.Chunks), 80)
	db.rows = slices.Insert(db.rows, 5000, row(-1, "new"))
	db.rows = slices.Delete(db.rows, 15_000, 15_003)
	db.rows[25_000] = row(25_000, "changed")
	assert.LessOrEqual(t, namesNotIn(first, pack(t, db, snapshot.Keys{})), 8)
}

func TestEncryptedChunksAreSharedOnlyUnderTheSameKeys(t *testing.T) {
	db, keys := rows(2000), newKeys(t)
	packed := pack(t, db, keys)
	assert.Zero(t, namesNotIn(packed, pack(t, db, keys)))
	for _, chunk := range packed.Chunks {
		data, err := chunk.Data()
		require.NoError(t, err)
		assert.True(t, agefile.Is(data))
	}
	// One short chunk is cut alike under any keys, so its name alone must differ.
	short, stranger := pack(t, rows(3), keys), newKeys(t)
	for name, other := range map[string]snapshot.Keys{
		"none":                  {},
		"one more recipient":    {Identities: keys.Identities, Recipients: slices.Concat(keys.Recipients, stranger.Recipients)},
		"the public keys alone": {Identities: stranger.Identities, Recipients: keys.Recipients},
	} {
		assert.Equal(t, 1, namesNotIn(short, pack(t, rows(3), other)), name)
	}
}

// midway runs something before it gives a chunk.
type midway struct {
	store.Store
	before func()
}

func (m *midway) Chunk(ctx context.Context, name store.ChunkName) ([]byte, error) {
	m.before()
	return m.Store.Chunk(ctx, name)
}

func TestADroppedSnapshotIsNotFoundAndADamagedOneIsDamaged(t *testing.T) {
	db := rows(2000)
	packed := pack(t, db, snapshot.Keys{})
	load := func(s store.Store) error {
		return snapshot.Load(t.Context(), s, "run", packed.Digest, snapshot.Keys{}, newWatch(t, db))
	}
	s := openStore(t, t.TempDir())
	create(t, s, "run", packed.Chunks)
	assert.ErrorIs(t, load(&midway{s, func() { drop(t, s, "run") }}), store.ErrNotFound)
	assert.ErrorIs(t, load(s), store.ErrNotFound)

	last := len(packed.Chunks) - 1
	garbled := func(i int) []store.Chunk {
		chunks := slices.Clone(packed.Chunks)
		chunks[i].Data = func() ([]byte, error) {
			data, err := packed.Chunks[i].Data()
			data[len(data)/2]++
			return data, err
		}
		return chunks
	}
	for _, chunks := range [][]store.Chunk{packed.Chunks[:last], packed.Chunks[1:], garbled(0), garbled(last), pack(t, rows(5), snapshot.Keys{}).Chunks} {
		s := openStore(t, t.TempDir())
		create(t, s, "run", chunks)
		assert.ErrorIs(t, load(s), snapshot.ErrDamaged)
	}
}

// The sample is a store of schema version 3, with two runs that share chunks. Never regenerate it.
func TestTheSampleOfSharedChunksStillLoads(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v3")))
	s, db := openStore(t, dir), rows(1200)
	loadsAs(t, s, "first", "ac8827c0a305eccee717bd30453b37db3bc901a302be93fbd07ada607410c139", snapshot.Keys{}, db)
	drop(t, s, "first")
	db.rows = append(db.rows, row(-1, strings.Repeat("large ", 1000)))
	loadsAs(t, s, "second", "384a21b5c4789b8d0803b71eb89ed48248ae44635a04e3040b38191594ccdf11", snapshot.Keys{}, db)
}
