package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/countersign/countersign/runner/internal/store"
)

func code(err error) int {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code()
	}
	return codes.SQLITE_OK
}

func isBusy(err error) bool { return code(err)&0xff == codes.SQLITE_BUSY }

func isDamaged(err error) bool {
	return code(err)&0xff == codes.SQLITE_CORRUPT || code(err) == codes.SQLITE_NOTADB
}

const afterDamage = "move the file away or restore it from a backup, " + store.Renewal

func (s *Store) failure(err error) error {
	if _, conflict := errors.AsType[*store.Conflict](err); err == nil || conflict || errors.Is(err, store.ErrBehind) {
		return err
	} else if errors.Is(err, store.ErrWentBack) {
		return fmt.Errorf("the store %s: %w", s.path, err)
	} else if isDamaged(err) {
		return fmt.Errorf("the store %s: %w; %s", s.path, err, afterDamage)
	}
	return fmt.Errorf("the store %s: %w; check that its disk has room and is writable", s.path, err)
}

func (s *Store) prepared(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = s.statements[query]; statement == nil {
		if statement, err = s.conn.PrepareContext(ctx, query); err == nil {
			s.statements[query] = statement
		}
	}
	return statement, err
}

// Statements are short, so none is interrupted: a canceled run still has to
// journal how it stopped.
func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	ctx = context.WithoutCancel(ctx)
	statement, err := s.prepared(ctx, query)
	if err == nil {
		_, err = statement.ExecContext(ctx, args...)
	}
	return err
}

// query calls row after scanning each row into dest.
func (s *Store) query(ctx context.Context, query string, args, dest []any, row func()) error {
	ctx = context.WithoutCancel(ctx)
	statement, err := s.prepared(ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		row()
	}
	return rows.Err()
}

func (s *Store) locked(body func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.connected {
		return s.failure(s.emptied())
	}
	return s.failure(body())
}

// prepareWrite picks whether the next commit is synced. A synced commit syncs
// the whole log, and so all commits before it.
func (s *Store) prepareWrite(ctx context.Context, durable bool) error {
	if durable {
		// SQLite would go on writing to a deleted file, where no resume could find it.
		if now, err := os.Stat(s.path); err != nil || !os.SameFile(now, s.file) {
			return errors.New("its file was removed or replaced")
		}
	}
	if durable == s.durable {
		return nil
	}
	setting := `PRAGMA synchronous=NORMAL`
	if durable {
		setting = `PRAGMA synchronous=FULL`
	}
	// This pragma acts when it is prepared, so it cannot be kept for reuse.
	_, err := s.conn.ExecContext(context.WithoutCancel(ctx), setting)
	if err == nil {
		s.durable = durable
	}
	return err
}

func (s *Store) transact(ctx context.Context, durable bool, body func() error) error {
	err := s.prepareWrite(ctx, durable)
	if err == nil {
		err = s.exec(ctx, `BEGIN IMMEDIATE`)
	}
	if err != nil {
		return err
	}
	if err = body(); err == nil {
		err = s.exec(ctx, `COMMIT`)
	}
	if err != nil {
		_ = s.exec(ctx, `ROLLBACK`) // some errors have rolled back already
	}
	return err
}
