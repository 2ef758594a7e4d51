package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/countersign/countersign/oracle"
)

// A reader keeps a connection to whichever file is at the path now. SQLite
// alone would go on reading a file that was deleted or replaced.
type reader struct {
	path    string
	catalog *catalog

	mu     sync.Mutex
	conn   *connection
	closed bool
	// generation counts the changes that data_version may not show.
	generation int
	// tables describes the schema whose text is definitions.
	tables      []*table
	definitions string
	cookie      string
}

// snapshot calls read inside a read transaction, with the tables it holds.
func (r *reader) snapshot(ctx context.Context, read func(*connection, []*table) error) error {
	return r.use(ctx, func(c *connection) error {
		if err := c.begin(); err != nil {
			return err
		}
		err := r.describe(ctx)
		if err == nil {
			err = read(c, r.tables)
		}
		return errors.Join(err, c.end())
	})
}

func (r *reader) use(ctx context.Context, read func(*connection) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.connect(ctx)
	if err == nil {
		err = read(r.conn)
	}
	if err == nil {
		return nil
	}
	if !errors.Is(err, oracle.ErrUnknown) {
		_ = r.disconnect() // the next read starts afresh
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("read %s: %w", r.path, err)
}

func (r *reader) connect(ctx context.Context) error {
	if r.closed {
		return fs.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Only stat the file: closing a descriptor on it would drop every POSIX
	// lock that this process holds on it.
	file, err := os.Stat(r.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; check the path, and that the application has made its database", fs.ErrNotExist)
	case err != nil:
		return err
	case !file.Mode().IsRegular():
		return errors.New("not a file; give the path of the database file")
	case file.Size() == 0:
		return errors.New("the file is empty; check the path, and that the application has made its tables")
	}
	if r.conn != nil && !os.SameFile(file, r.conn.file) {
		_ = r.disconnect()
	}
	if r.conn == nil {
		r.generation++
		r.conn, err = connect(r.path, file)
		return err
	}
	if file.Size() == r.conn.file.Size() && file.ModTime().Equal(r.conn.file.ModTime()) {
		return nil
	}
	// A backup copied over the file need not move any of SQLite's counters.
	r.generation++
	r.conn.file, r.cookie = file, ""
	return r.conn.forgetPages(ctx)
}

// describe brings tables up to date with the open transaction.
func (r *reader) describe(ctx context.Context) error {
	cookie, err := r.conn.text(ctx, "PRAGMA schema_version")
	if err != nil || cookie == r.cookie {
		return err
	}
	definitions, err := r.conn.text(ctx, "SELECT group_concat(sql, ';') FROM sqlite_schema")
	if err != nil {
		return err
	}
	if r.tables == nil || definitions != r.definitions {
		if r.tables != nil {
			if err := r.conn.forgetSchema(ctx); err != nil {
				return err
			}
		}
		if r.tables, err = r.catalog.tablesOf(ctx, r.conn, definitions); err != nil {
			return err
		}
	}
	r.cookie, r.definitions = cookie, definitions
	return nil
}

func (r *reader) disconnect() error {
	if r.conn == nil {
		return nil
	}
	err := r.conn.close()
	r.conn, r.tables, r.cookie = nil, nil, ""
	return err
}

func (r *reader) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return r.disconnect()
}
