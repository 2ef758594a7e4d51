package store

import "context"

// A Queuer lets the processes that share a run append in turn. Left to race,
// all but one of them must read and try again after every line. A turn is only
// a courtesy: Append's compare-and-set is still what keeps the chain whole.
type Queuer interface {
	// Turn waits briefly for a turn, and then visits the lines after a Seq.
	// Visit may not use the store.
	Turn(ctx context.Context, run string, after int, visit func(Line) error) (Turn, error)
}

// A Turn lasts until its first Append, or End.
type Turn interface {
	// Append is the store's, and may be called again after the turn has ended.
	Append(ctx context.Context, run string, change Change) error
	End()
}
