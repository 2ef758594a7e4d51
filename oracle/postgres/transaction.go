package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// localSettings opens every transaction. Nothing is left to start-up parameters
// or to the session, since a pooler may drop the first and share the second.
const localSettings = "" +
	// Makes a read fail that a policy would silently shorten.
	"SET LOCAL row_security = off; " +
	"SET LOCAL lock_timeout = '10s'; SET LOCAL jit = off; " +
	// One spelling of each value, whatever the server's defaults.
	"SET LOCAL client_encoding = 'UTF8'; SET LOCAL standard_conforming_strings = on; SET LOCAL DateStyle = 'ISO, YMD'; " +
	"SET LOCAL IntervalStyle = iso_8601; SET LOCAL TimeZone = 'UTC'; SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3; "

// settingsFor adds the search path, on which named queries and the text of
// definitions depend: the address's if it has one, or else the role's.
func settingsFor(config *pgx.ConnConfig) string {
	path, given := config.RuntimeParams["search_path"]
	if !given {
		return localSettings + "SET LOCAL search_path TO DEFAULT; "
	}
	// As hex digits, it needs no quoting.
	return localSettings + fmt.Sprintf("SELECT set_config('search_path', convert_from(decode('%s', 'hex'), 'UTF8'), true); ",
		hex.EncodeToString([]byte(path)))
}

// begin starts a read-only transaction, in one round trip.
func begin(ctx context.Context, conn *pgx.Conn, level pgx.TxIsoLevel, settings string) error {
	results, err := conn.PgConn().Exec(ctx, "BEGIN READ ONLY ISOLATION LEVEL "+string(level)+"; "+settings+"SELECT pg_backend_pid()").ReadAll()
	if err != nil {
		return err
	}
	pid, err := strconv.ParseInt(string(results[len(results)-1].Rows[0][0]), 10, 64)
	socketOf(conn).pid.Store(pid)
	return err
}

// behindPooler reports whether the transaction runs in another process than the
// one that the login named.
func behindPooler(conn *pgx.Conn) bool {
	return socketOf(conn).pid.Load() != int64(conn.PgConn().PID())
}

// planOnce is the mode for a query of every audit that costs more to plan than
// to run. A pooler would lose the prepared statement.
func planOnce(conn *pgx.Conn) pgx.QueryExecMode {
	if behindPooler(conn) {
		return pgx.QueryExecModeExec
	}
	return pgx.QueryExecModeCacheStatement
}

// transact runs read in a transaction that it then rolls back. Every query but
// the feed's goes through it.
func (d *database) transact(ctx context.Context, level pgx.TxIsoLevel, read func(*pgx.Conn) error) error {
	began, err := d.tryTransact(ctx, level, read)
	if !began && ctx.Err() == nil && !errors.Is(err, errSilent) {
		// After a restart of the server, every idle connection is dead.
		d.pool.Reset()
		_, err = d.tryTransact(ctx, level, read)
	}
	if errors.Is(err, errSilent) {
		d.pool.Reset()
	}
	return err
}

func (d *database) tryTransact(ctx context.Context, level pgx.TxIsoLevel, read func(*pgx.Conn) error) (began bool, err error) {
	var pooled *pgxpool.Conn
	err = d.watchdog.connect(ctx, func(ctx context.Context) (err error) {
		pooled, err = d.pool.Acquire(ctx)
		return err
	})
	if err != nil {
		return false, err
	}
	defer pooled.Release() // the pool drops a connection that is still in a transaction
	conn := pooled.Conn()
	err = d.watchdog.guard(conn, func() error {
		if err := begin(ctx, conn, level, d.settings); err != nil {
			return err
		}
		began = true
		err := read(conn)
		_, _ = conn.Exec(ctx, "ROLLBACK") // what was read holds either way
		return err
	})
	return began, err
}
