package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/countersign/countersign/oracle"
)

// touchesOf says what one line of the log did to a table's records. It is empty
// if the log does not say which records.
func (t *table) touchesOf(c change, transaction string) (touches []oracle.Touch) {
	touch := func(op oracle.Op, key []oracle.Term) {
		made := oracle.Touch{Surface: t.Name, Key: key, Transaction: transaction, Op: op}
		if op != oracle.Delete {
			made.Values = t.valuesOf(c)
		}
		touches = append(touches, made)
	}
	switch keys := t.keysOf(c); {
	case len(keys) == 2:
		touch(oracle.Delete, keys[0])
		touch(oracle.Insert, keys[1])
	case len(keys) == 1:
		touch(c.op, keys[0])
	case len(t.Key) == 0 && c.op == oracle.Insert:
		touch(oracle.Insert, nil)
	}
	return touches
}

// valuesOf returns the new values of the columns that the role may read. The log
// has money in the locale's notation, so a record with any has no values.
func (t *table) valuesOf(c change) (r oracle.Record) {
	for _, col := range t.columns {
		if col.Type == moneyOID {
			return nil
		}
		if text, has := c.tuples[len(c.tuples)-1][col.Name]; has {
			r = append(r, oracle.Cell{Column: col.Name, Text: col.spell(text)})
		} else if slices.Contains(c.nulls, col.Name) {
			r = append(r, oracle.Cell{Column: col.Name, Null: true})
		}
	}
	return r
}

// LastWriter implements [oracle.Attributor], by the row's xmin. What a transaction
// wrote after a savepoint has an id of its own there.
func (f *feed) LastWriter(ctx context.Context, surface string, where []oracle.Term) (string, error) {
	c := f.knownCatalog()
	if c == nil || c.byName[surface] == nil || c.byName[surface].relation == nil {
		return "", nil
	}
	t := c.byName[surface]
	query, args, err := t.candidates(where)
	if err != nil {
		return "", err
	}
	const xmin = "\x00xmin"
	withWriter := &table{
		Surface: oracle.Surface{Name: t.Name, Columns: append([]string{xmin}, t.Columns...)},
		columns: append([]column{{}}, t.columns...),
	}
	var writers []string
	err = f.transact(ctx, pgx.ReadCommitted, func(conn *pgx.Conn) error {
		return withWriter.read(ctx, conn, strings.Replace(query, "SELECT ", "SELECT xmin, ", 1), args, func(r oracle.Record) {
			if oracle.Matches(r, where) {
				writers = append(writers, r[0].Text)
			}
		})
	})
	// A role that is granted only some columns may not read xmin, and a view has none.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"42501", "42703", "0A000"}, refusal.Code) {
		return "", nil
	}
	if err != nil || len(slices.Compact(writers)) != 1 {
		return "", f.failed(ctx, err)
	}
	return writers[0], nil
}
