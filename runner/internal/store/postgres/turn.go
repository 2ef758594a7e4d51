package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/countersign/countersign/runner/internal/ledger"
	"github.com/countersign/countersign/runner/internal/store"
)

// A turn is a transaction that holds the run's append lock. It costs two round
// trips: one to lock and read, one to write and commit.
type turn struct {
	*Store
	// conn is nil once the turn has ended, or if it was never had.
	conn *pgxpool.Conn
}

// Turn implements store.Queuer. If the lock stays taken, as by a process that
// froze, or anything else goes wrong, it goes on without.
func (s *Store) Turn(ctx context.Context, run string, after int, visit func(store.Line) error) (store.Turn, error) {
	t := &turn{Store: s}
	page, err := t.begin(ctx, run, after)
	if err != nil || len(page) == pageSize {
		t.End()
		return t, s.Lines(ctx, run, after, visit)
	}
	for _, line := range page {
		if err := visit(line); err != nil {
			t.End()
			return t, err
		}
	}
	return t, nil
}

func (t *turn) begin(ctx context.Context, run string, after int) (page []store.Line, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if t.conn, err = t.pool.Acquire(ctx); err != nil {
		return nil, err
	}
	batch := &pgx.Batch{}
	batch.Queue(`BEGIN`)
	batch.Queue(`SET LOCAL lock_timeout = '1s'`)
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('countersign turn ' || $1, 0))`, run)
	batch.Queue(selectLines, run, after, pageSize).Query(func(rows pgx.Rows) (err error) {
		page, err = pgx.CollectRows(rows, scanLine)
		return err
	})
	err = t.conn.SendBatch(ctx, batch).Close()
	return page, err
}

// Append implements store.Turn.
func (t *turn) Append(ctx context.Context, run string, c store.Change) error {
	if t.conn == nil || !isOneStatement(c, ledger.EntryOf(run, c.Line.Text)) {
		t.End()
		return t.Store.Append(ctx, run, c)
	}
	return t.write(ctx, run, c, func(ctx context.Context) error {
		if t.conn == nil {
			return change(ctx, t.pool, run, c)
		}
		defer t.End()
		statement, args := changeStatement(run, c)
		batch := &pgx.Batch{}
		batch.Queue(statement, args...).QueryRow(func(row pgx.Row) error { return changeOutcome(row, run, c) })
		batch.Queue(`COMMIT`)
		return t.conn.SendBatch(ctx, batch).Close()
	})
}

// End implements store.Turn.
func (t *turn) End() {
	if t.conn == nil {
		return
	}
	if conn := t.conn.Conn().PgConn(); !conn.IsClosed() && conn.TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = t.conn.Exec(ctx, `ROLLBACK`) // if it fails, the pool drops the connection
	}
	t.conn.Release()
	t.conn = nil
}
