// Package sqlite reads a SQLite database. Every table is a surface.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/oracle"
)

// Config says which database to read.
type Config struct {
	Path string
	// Queries are further surfaces, by name.
	Queries map[string]oracle.Query
}

// An Oracle reads one database. It is also an [oracle.Versioner].
type Oracle struct {
	// Scans have their own connection, so that a long one delays no keyed read.
	keyed, bulk *reader
}

// Open returns an oracle on the database, which it first touches when asked to
// read. It never creates the file.
func Open(c Config) (*Oracle, error) {
	if c.Path == "" {
		return nil, errors.New("no SQLite database is named; give the path of its file")
	}
	path, err := filepath.Abs(c.Path)
	if err != nil {
		return nil, fmt.Errorf("locate %s: %w", c.Path, err)
	}
	shared := &catalog{queries: maps.Clone(c.Queries)}
	return &Oracle{keyed: &reader{path: path, catalog: shared}, bulk: &reader{path: path, catalog: shared}}, nil
}

// Surfaces implements [oracle.Oracle].
func (o *Oracle) Surfaces(ctx context.Context) ([]oracle.Surface, error) {
	var surfaces []oracle.Surface
	err := o.keyed.snapshot(ctx, func(_ *connection, tables []*table) error {
		for _, t := range tables {
			surfaces = append(surfaces, t.Surface)
		}
		return nil
	})
	return surfaces, err
}

// Find implements [oracle.Oracle]. It uses the application's own indexes.
func (o *Oracle) Find(ctx context.Context, surface string, where []oracle.Term) ([]oracle.Record, error) {
	var found []oracle.Record
	err := o.keyed.snapshot(ctx, func(c *connection, tables []*table) error {
		i := slices.IndexFunc(tables, func(t *table) bool { return t.Name == surface })
		if i < 0 {
			return fmt.Errorf("table %q: %w", surface, oracle.ErrUnknown)
		}
		query, args, err := tables[i].candidates(where)
		if err != nil {
			return err
		}
		return c.records(ctx, tables[i], query, args, func(r oracle.Record) {
			if oracle.Matches(r, where) {
				found = append(found, slices.Clone(r))
			}
		})
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Scan implements [oracle.Oracle], in one read transaction.
func (o *Oracle) Scan(ctx context.Context, visit oracle.Visitor) error {
	return o.bulk.snapshot(ctx, func(live *connection, tables []*table) error {
		// Cached pages would hide a file that was overwritten in place.
		if err := live.forgetPages(ctx); err != nil {
			return err
		}
		source := live
		for _, t := range tables {
			take := visit(t.Surface)
			if take == nil {
				continue
			}
			if source == live && live.wouldStallWriters(ctx, t) {
				private, err := live.moveToCopy(ctx)
				if err != nil {
					return err
				}
				defer private.close()
				source = private
			}
			if err := source.records(ctx, t, t.selectAll, nil, take); err != nil {
				return err
			}
		}
		return nil
	})
}

// Version implements [oracle.Versioner].
func (o *Oracle) Version(ctx context.Context) (string, error) {
	var token string
	err := o.keyed.use(ctx, func(c *connection) error {
		commits, err := c.text(ctx, "PRAGMA data_version")
		token = fmt.Sprint(o.keyed.generation, ".", commits)
		return err
	})
	return token, err
}

// Close implements [oracle.Oracle].
func (o *Oracle) Close() error {
	return errors.Join(o.keyed.close(), o.bulk.close())
}
