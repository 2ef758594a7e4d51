package store

import "slices"

// A Chunk is a piece of an opening snapshot. The store keeps one copy of it for
// as long as any run's snapshot has a chunk of that name.
type Chunk struct {
	Name ChunkName
	// Data is called only if the store lacks the chunk. It may not use the store.
	Data func() ([]byte, error)
}

// A ChunkName is equal only for chunks that can stand in for each other.
type ChunkName [32]byte

// SnapshotBlobs starts the names of the blobs that hold the snapshot of a run
// that began before the store shared chunks. A number from 0 follows.
const SnapshotBlobs = "snapshot/"

// JoinNames returns the chunks' names as a back end stores them.
func JoinNames(chunks []Chunk) (joined []byte) {
	for _, chunk := range chunks {
		joined = append(joined, chunk.Name[:]...)
	}
	return joined
}

// SplitNames undoes JoinNames.
func SplitNames(joined []byte) (names []ChunkName) {
	for some := range slices.Chunk(joined, len(ChunkName{})) {
		var name ChunkName
		copy(name[:], some)
		names = append(names, name)
	}
	return names
}
