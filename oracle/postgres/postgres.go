// Package postgres reads a PostgreSQL database. Every table that the role may
// read is a surface: "orders" in the schema public, "sales.orders" in another.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/countersign/countersign/oracle"
)

// Config says which database to read.
type Config struct {
	// URL is a connection string in either of libpq's forms.
	URL string
	// Schemas limits what is watched. By default it is all but PostgreSQL's own.
	Schemas []string
	// Queries are further surfaces, by name.
	Queries map[string]oracle.Query
	// Feed makes the oracle an [oracle.Feed], by logical decoding.
	Feed bool
}

type database struct {
	config Config
	pool   *pgxpool.Pool
	// name says which database an error is about, without the password.
	name        string
	connections atomic.Int64

	mu      sync.Mutex
	catalog *catalog
}

// Open returns an oracle that is also an [oracle.Versioner] and an
// [oracle.Warner]. It connects when first asked to read or, with a feed, at once.
func Open(ctx context.Context, c Config) (oracle.Oracle, error) {
	config, err := pgxpool.ParseConfig(c.URL)
	if err != nil || c.URL == "" {
		// The parser's own message may quote the password.
		return nil, errors.New("the PostgreSQL address cannot be used; write it as postgres://user:password@host/database, and check any files that it names")
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 10 * time.Second
	}
	maps.Copy(conn.RuntimeParams, map[string]string{
		"application_name":              "countersign oracle",
		"default_transaction_read_only": "on",
		// Makes a read fail that a policy would silently shorten.
		"row_security": "off",
		"lock_timeout": "10s",
		"jit":          "off",
		// One spelling of each value, whatever the server's defaults.
		"client_encoding": "UTF8", "DateStyle": "ISO, YMD", "IntervalStyle": "iso_8601", "TimeZone": "UTC",
		"bytea_output": "hex", "extra_float_digits": "3",
	})
	d := &database{config: c, name: fmt.Sprintf("PostgreSQL database %s on %s:%d", conn.Database, conn.Host, conn.Port)}
	config.AfterConnect = func(context.Context, *pgx.Conn) error {
		d.connections.Add(1)
		return nil
	}
	if d.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, d.failed(ctx, err)
	}
	if !c.Feed {
		return d, nil
	}
	f := &feed{database: d}
	if err := f.start(ctx); err != nil {
		d.pool.Close()
		return nil, d.failed(ctx, err)
	}
	return f, nil
}

// Surfaces implements [oracle.Oracle].
func (d *database) Surfaces(ctx context.Context) ([]oracle.Surface, error) {
	c, err := d.currentCatalog(ctx)
	if err != nil {
		return nil, d.failed(ctx, err)
	}
	var surfaces []oracle.Surface
	for _, t := range c.tables {
		surfaces = append(surfaces, t.Surface)
	}
	return surfaces, nil
}

// Find implements [oracle.Oracle]. It goes by the definitions that the last
// scan saw, and looks again only if they fail it.
func (d *database) Find(ctx context.Context, surface string, where []oracle.Term) ([]oracle.Record, error) {
	if known := d.knownCatalog(); known != nil {
		if found, err := d.find(ctx, known, surface, where); err == nil {
			return found, nil
		}
	}
	c, err := d.currentCatalog(ctx)
	if err != nil {
		return nil, d.failed(ctx, err)
	}
	found, err := d.find(ctx, c, surface, where)
	return found, d.failed(ctx, err)
}

func (d *database) find(ctx context.Context, c *catalog, surface string, where []oracle.Term) ([]oracle.Record, error) {
	t := c.byName[surface]
	if t == nil {
		return nil, fmt.Errorf("table %q: %w, or the role may not read it", surface, oracle.ErrUnknown)
	}
	query, args, err := t.candidates(where)
	if err != nil {
		return nil, err
	}
	var found []oracle.Record
	read := func(q querier) error {
		return t.read(ctx, q, query, args, func(r oracle.Record) {
			if oracle.Matches(r, where) {
				found = append(found, slices.Clone(r))
			}
		})
	}
	if t.relation == nil {
		// Whatever a named query does to its session is rolled back.
		err = d.snapshot(ctx, func(tx pgx.Tx) error { return read(tx) })
	} else {
		err = read(d.pool)
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Scan implements [oracle.Oracle], in one read-only snapshot.
func (d *database) Scan(ctx context.Context, visit oracle.Visitor) error {
	return d.failed(ctx, d.snapshot(ctx, func(tx pgx.Tx) error {
		c, err := d.describe(ctx, tx)
		if err != nil {
			return err
		}
		var read []uint32
		for _, t := range c.tables {
			take := visit(t.Surface)
			if take == nil {
				continue
			}
			if err := t.read(ctx, tx, t.selectAll, nil, take); err != nil {
				return err
			}
			if t.relation != nil {
				for _, p := range t.relation.Parts {
					read = append(read, p.OID)
				}
			}
		}
		return checkNotRewritten(ctx, tx, read)
	}))
}

// checkNotRewritten closes a hole in snapshots: a table that is truncated or
// rewritten after one is taken looks empty in it.
func checkNotRewritten(ctx context.Context, tx pgx.Tx, tables []uint32) error {
	var rewritten *string
	err := tx.QueryRow(ctx, `SELECT min(relname::text) FROM pg_class
		WHERE oid = ANY($1) AND relfilenode <> 0 AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)`, tables).Scan(&rewritten)
	if err == nil && rewritten != nil {
		return fmt.Errorf("table %q was truncated or rewritten during the scan", *rewritten)
	}
	return err
}

// Version implements [oracle.Versioner]. The server's snapshot changes whenever
// a transaction that wrote ends. A new connection may be to a restarted server.
func (d *database) Version(ctx context.Context) (string, error) {
	var token string
	err := d.pool.QueryRow(ctx, "SELECT concat(pg_current_snapshot(), ' ', pg_last_wal_replay_lsn())").Scan(&token)
	if err != nil {
		d.pool.Reset()
		return "", d.failed(ctx, err)
	}
	return fmt.Sprint(d.connections.Load(), " ", token), nil
}

// Close implements [oracle.Oracle].
func (d *database) Close() error {
	d.pool.Close()
	return nil
}

func (d *database) snapshot(ctx context.Context, read func(pgx.Tx) error) error {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	tx, err := d.pool.BeginTx(ctx, options)
	if err != nil && ctx.Err() == nil {
		// After a restart of the server, every idle connection is dead.
		d.pool.Reset()
		tx, err = d.pool.BeginTx(ctx, options)
	}
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // if it fails, the pool drops the connection
	return read(tx)
}

func (d *database) failed(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	const insufficientPrivilege = "42501"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == insufficientPrivilege {
		return fmt.Errorf("read %s: %w; grant the role what it lacks, or leave that out", d.name, err)
	}
	return fmt.Errorf("read %s: %w", d.name, err)
}
