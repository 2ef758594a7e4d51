package sqlite

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"modernc.org/sqlite"

	"github.com/countersign/countersign/oracle"
)

const (
	maxStatements = 256
	// Below either size, reading in place takes only a few milliseconds.
	smallFile  = 1 << 20
	smallTable = 10_000
)

// A connection is the driver's own, without database/sql: data_version means
// something only on one pinned connection, and a scan saves a copy of each cell.
type connection struct {
	driver     driver.Conn
	file       fs.FileInfo
	statements map[string]driver.Stmt
	reading    bool
}

func connect(path string, file fs.FileInfo) (*connection, error) {
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=ro&_pragma=busy_timeout(5000)&_pragma=query_only(1)",
	}
	conn, err := new(sqlite.Driver).Open(address.String())
	if err != nil {
		return nil, fmt.Errorf("%w; check that it is a SQLite database and that this user may read it", err)
	}
	return &connection{driver: conn, file: file, statements: map[string]driver.Stmt{}}, nil
}

// each calls row for each row of a query. The slice is reused.
func (c *connection) each(ctx context.Context, query string, args []any, row func([]driver.Value)) (err error) {
	rows, err := c.query(ctx, query, args)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	values := make([]driver.Value, len(rows.Columns()))
	for n := 1; ; n++ {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		row(values)
		if n%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (c *connection) prepare(ctx context.Context, query string) (statement driver.Stmt, err error) {
	if statement, ok := c.statements[query]; ok {
		return statement, nil
	}
	if len(c.statements) >= maxStatements {
		c.forgetStatements()
	}
	if statement, err = c.driver.(driver.ConnPrepareContext).PrepareContext(ctx, query); err == nil {
		c.statements[query] = statement
	}
	return statement, err
}

func (c *connection) query(ctx context.Context, query string, args []any) (driver.Rows, error) {
	statement, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	bound := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		bound[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return statement.(driver.StmtQueryContext).QueryContext(ctx, bound)
}

// text returns the first value of a query's last row.
func (c *connection) text(ctx context.Context, query string) (text string, err error) {
	err = c.each(ctx, query, nil, func(row []driver.Value) { text = spell(row[0]) })
	return text, err
}

// exec runs a statement that never waits, and so needs no way to be canceled.
func (c *connection) exec(query string) error {
	statement, err := c.prepare(context.Background(), query)
	if err == nil {
		_, err = statement.(driver.StmtExecContext).ExecContext(context.Background(), nil)
	}
	return err
}

func (c *connection) records(ctx context.Context, t *table, query string, args []any, take func(oracle.Record)) error {
	record := make(oracle.Record, len(t.Columns))
	err := c.each(ctx, query, args, func(row []driver.Value) {
		for i, value := range row {
			record[i] = oracle.Cell{Column: t.Columns[i], Text: spell(value), Null: value == nil}
		}
		take(record)
	})
	if err != nil {
		return fmt.Errorf("table %q: %w", t.Name, err)
	}
	return nil
}

// spell writes a value so that two different values of one type never read alike.
func spell(value driver.Value) string {
	switch v := value.(type) {
	case string:
		if utf8.ValidString(v) {
			return v
		}
		return `\x` + hex.EncodeToString([]byte(v))
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []byte:
		return `\x` + hex.EncodeToString(v)
	default:
		return ""
	}
}

func (c *connection) begin() error {
	c.reading = true
	return c.exec("BEGIN")
}

func (c *connection) end() error {
	if !c.reading {
		return nil
	}
	c.reading = false
	return c.exec("COMMIT")
}

// wouldStallWriters reports whether reading t would hold up the application:
// outside WAL mode, nobody can commit while a read transaction is open.
func (c *connection) wouldStallWriters(ctx context.Context, t *table) bool {
	if c.file.Size() < smallFile {
		return false
	}
	if mode, err := c.text(ctx, "PRAGMA journal_mode"); err != nil || mode == "wal" {
		return false
	}
	if t.Derived {
		return true
	}
	beyond, _ := c.text(ctx, fmt.Sprintf("SELECT 1 FROM %s LIMIT 1 OFFSET %d", t.source, smallTable))
	return beyond != ""
}

// moveToCopy ends the read transaction and returns a private copy of what it
// saw. Copying pages is many times quicker than decoding their rows. The copy
// is a nameless temporary database, which vanishes with its connection.
func (c *connection) moveToCopy(ctx context.Context) (*connection, error) {
	backup, err := c.driver.(interface {
		NewBackup(string) (*sqlite.Backup, error)
	}).NewBackup("")
	if err != nil {
		return nil, fmt.Errorf("make a temporary copy: %w", err)
	}
	for more := true; more; {
		if more, err = backup.Step(4096); err != nil || ctx.Err() != nil {
			_ = backup.Finish()
			return nil, fmt.Errorf("make a temporary copy: %w; check the space in the temporary folder", errors.Join(err, ctx.Err()))
		}
	}
	private, err := backup.Commit()
	if err != nil {
		return nil, fmt.Errorf("make a temporary copy: %w", err)
	}
	if err := c.end(); err != nil {
		return nil, errors.Join(err, private.Close())
	}
	return &connection{driver: private, statements: map[string]driver.Stmt{}}, nil
}

// forgetPages empties the page cache. SQLite does so while it compiles the
// pragma, so the statement must not be cached.
func (c *connection) forgetPages(ctx context.Context) error {
	_, err := c.driver.(driver.ExecerContext).ExecContext(ctx, "PRAGMA shrink_memory", nil)
	return err
}

// forgetSchema makes SQLite parse the schema again, though its cookie may be unchanged.
func (c *connection) forgetSchema(ctx context.Context) error {
	c.forgetStatements()
	_, err := c.driver.(driver.ExecerContext).ExecContext(ctx, "PRAGMA writable_schema=RESET", nil)
	return err
}

func (c *connection) forgetStatements() {
	for _, statement := range c.statements {
		_ = statement.Close() // it can only repeat an error that its query returned
	}
	clear(c.statements)
}

func (c *connection) close() error {
	c.forgetStatements()
	return c.driver.Close()
}
