package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A statement is a transaction of one query, as most of an audit's are.
type statement struct {
	query string
	args  []any
	// commits is set on the one statement that is not rolled back. It waits for no standby.
	commits bool
	// constant is set if the query is the same each time, and its columns can never change.
	constant bool
	read     func(pgx.Rows) error
}

func (s statement) ending() []string {
	if s.commits {
		return []string{"SET LOCAL synchronous_commit = local", "COMMIT"}
	}
	return []string{"ROLLBACK"}
}

// isDirect reports whether an earlier transaction has shown that no pooler is in the way.
func isDirect(conn *pgx.Conn) bool {
	return socketOf(conn).pid.Load() != 0 && !behindPooler(conn) && conn.PgConn().TxStatus() == 'I'
}

// inOneTrip sends the whole transaction at once, which needs a direct connection:
// behind a pooler, the watchdog must learn the server's process before the query runs.
// It reports whether the transaction began.
func (s statement) inOneTrip(ctx context.Context, conn *pgx.Conn, settings string) (began bool, err error) {
	const opening = "BEGIN READ ONLY ISOLATION LEVEL READ COMMITTED"
	prepared := append([]string{opening, settings}, s.ending()...)
	if s.constant {
		prepared = append(prepared, s.query)
	}
	for _, sql := range prepared {
		// Only the first call on a connection asks the server.
		if _, err := conn.Prepare(ctx, sql, sql); err != nil {
			return false, err
		}
	}
	var batch pgx.Batch
	batch.Queue(opening)
	batch.Queue(settings)
	batch.Queue(s.query, s.args...)
	for _, sql := range s.ending() {
		batch.Queue(sql)
	}
	results := conn.SendBatch(ctx, &batch)
	if _, err = results.Exec(); err == nil {
		_, err = results.Exec()
	}
	if began = err == nil; began {
		rows, _ := results.Query()
		err = s.readAll(rows)
	}
	if failure := results.Close(); err == nil {
		err = failure
	}
	if err != nil && !conn.IsClosed() {
		_, _ = conn.Exec(ctx, "ROLLBACK") // the server skipped the rest
	}
	return began, err
}

// within runs the query alone, in whatever transaction has begun.
func (s statement) within(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, s.query, s.args...)
	return s.readAll(rows)
}

func (s statement) readAll(rows pgx.Rows) error {
	err := s.read(rows)
	if rows.Close(); err == nil {
		return rows.Err()
	}
	return err
}

// oneRow reads the only row of a query.
func oneRow(into ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		tag, err := pgx.ForEachRow(rows, into, func() error { return nil })
		if err == nil && tag.RowsAffected() != 1 {
			return errors.New("the server did not answer with one row")
		}
		return err
	}
}

// ask runs a statement on a connection of the pool, under read committed.
func (d *database) ask(ctx context.Context, s statement) error {
	return d.withConnection(ctx, func(conn *pgx.Conn) (bool, error) {
		if isDirect(conn) {
			return s.inOneTrip(ctx, conn, d.settings)
		}
		return d.readIn(ctx, conn, pgx.ReadCommitted, func(conn *pgx.Conn) error {
			err := s.within(ctx, conn)
			if err == nil && s.commits {
				// The chain leaves an empty transaction for the rollback.
				_, err = conn.Exec(ctx, strings.Join(s.ending(), "; ")+" AND CHAIN")
			}
			return err
		})
	})
}
