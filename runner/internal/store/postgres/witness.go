package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/countersign/countersign/runner/internal/store"
)

var (
	errGap    = fmt.Errorf("as after a restore from a backup: %w", store.ErrWentBack)
	errMarked = fmt.Errorf("it has lost records, as after a restore or a failover: %w", store.ErrWentBack)
)

// A witness is this process's memory of its last durable line. A database that is
// restored takes all its own records back with it, so only a process that was running
// at the time can tell. That process marks the store, which stops the others too.
type witness struct{ last atomic.Pointer[seenLine] }

type seenLine struct {
	run    string
	seq    int
	digest [sha256.Size]byte
}

func (w *witness) saw(run string, line store.Line) {
	w.last.Store(&seenLine{run, line.Seq, sha256.Sum256(line.Text)})
}

// check is for each new connection: a restore or a failover has ended the old ones.
func (w *witness) check(ctx context.Context, conn *pgx.Conn) error {
	last := w.last.Load()
	if last == nil {
		return nil
	}
	marked, err := conn.Exec(ctx, `UPDATE store SET went_back = true
		WHERE NOT EXISTS (SELECT FROM lines WHERE run = $1 AND seq = $2 AND sha256(text) = $3)`, last.run, last.seq, last.digest[:])
	if err != nil || marked.RowsAffected() == 0 {
		return err
	}
	if _, err = conn.Exec(ctx, `UPDATE runs SET incomplete = true WHERE id = $1`, last.run); err == nil {
		w.last.CompareAndSwap(last, nil) // the store remembers now, until it is renewed
	}
	return err
}

// Reidentify implements store.Store.
func (s *Store) Reidentify(ctx context.Context) error {
	return s.persist(ctx, func(ctx context.Context, _ bool) error {
		_, err := s.pool.Exec(ctx, `WITH marked AS (UPDATE runs SET incomplete = true FROM store WHERE went_back AND NOT `+hasSummary+`)
			UPDATE store SET id = $1, went_back = false`, rand.Text())
		return err
	})
}

// Incomplete implements store.Store.
func (s *Store) Incomplete(ctx context.Context, run string) (incomplete bool, err error) {
	err = s.persist(ctx, func(ctx context.Context, _ bool) error {
		const query = `SELECT went_back OR EXISTS (SELECT FROM runs WHERE id = $1 AND incomplete) FROM store`
		return s.pool.QueryRow(ctx, query, run).Scan(&incomplete)
	})
	return incomplete, err
}
