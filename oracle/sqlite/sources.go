package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
)

// tablesByPage gives the root page of each stored table, and of each of its indexes.
const tablesByPage = `SELECT tree.rootpage, stored.name FROM sqlite_schema tree
	JOIN (` + storedTables + `) stored ON stored.name = tree.tbl_name COLLATE NOCASE WHERE tree.rootpage > 0`

// pureTableFunctions are the virtual tables that read only their arguments,
// unless the application has given the name to something of its own.
const pureTableFunctions = `SELECT column1 FROM (VALUES ('json_each'), ('json_tree'), ('jsonb_each'), ('jsonb_tree'))
	WHERE column1 NOT IN (SELECT lower(name) FROM sqlite_schema)`

// reads is what a compiled statement opens.
type reads struct {
	rootPages []string
	// virtual holds the addresses of virtual tables, which is all that EXPLAIN shows of them.
	virtual []string
	// elsewhere is set if it reads another database, or calls a function that runs SQL.
	elsewhere bool
}

// Sources implements [oracle.Tracer]. A stored table is its own source.
func (o *Oracle) Sources(ctx context.Context, surface string) (sources []string, known bool, err error) {
	err = o.keyed.snapshot(ctx, func(c *connection, tables []*table) (err error) {
		i := slices.IndexFunc(tables, func(t *table) bool { return t.Name == surface })
		if i < 0 {
			return fmt.Errorf("table %q: %w", surface, oracle.ErrUnknown)
		}
		sources, known, err = c.sources(ctx, tables[i].selectAll)
		return err
	})
	if err != nil || !known {
		return nil, false, err
	}
	return sources, true, nil
}

func (c *connection) sources(ctx context.Context, query string) (sources []string, known bool, err error) {
	// EXPLAIN does not check that the schema is current, and VACUUM moves root pages.
	if err := c.forgetSchema(ctx); err != nil {
		return nil, false, err
	}
	owners := map[string]string{}
	if err := c.each(ctx, tablesByPage, nil, func(row []driver.Value) { owners[spell(row[0])] = spell(row[1]) }); err != nil {
		return nil, false, err
	}
	opened, err := c.explain(ctx, query)
	if err != nil || opened.elsewhere {
		return nil, false, err
	}
	for _, page := range opened.rootPages {
		name, stored := owners[page]
		if !stored {
			return nil, false, nil
		}
		sources = append(sources, name)
	}
	slices.Sort(sources)
	known, err = c.allPure(ctx, opened.virtual)
	return slices.Compact(sources), known, err
}

// allPure reports whether the virtual tables at these addresses read only their
// arguments. A table function keeps one address for the life of a connection.
func (c *connection) allPure(ctx context.Context, addresses []string) (bool, error) {
	var names []string
	if err := c.each(ctx, pureTableFunctions, nil, func(row []driver.Value) { names = append(names, spell(row[0])) }); err != nil {
		return false, err
	}
	var pure []string
	for _, name := range names {
		opened, err := c.explain(ctx, "SELECT * FROM "+name+"('[]')")
		if err != nil {
			return false, err
		}
		pure = append(pure, opened.virtual...)
	}
	return !slices.ContainsFunc(addresses, func(address string) bool { return !slices.Contains(pure, address) }), nil
}

func (c *connection) explain(ctx context.Context, query string) (opened reads, err error) {
	err = c.each(ctx, "EXPLAIN "+query, nil, func(row []driver.Value) {
		opcode, p2, p3, p4 := spell(row[1]), spell(row[3]), spell(row[4]), spell(row[5])
		switch opcode {
		case "OpenRead", "ReopenIdx":
			opened.rootPages = append(opened.rootPages, p2)
			opened.elsewhere = opened.elsewhere || p3 != "0"
		case "VOpen":
			opened.virtual = append(opened.virtual, p4)
		case "Function":
			opened.elsewhere = opened.elsewhere || strings.HasPrefix(p4, "rtreecheck(")
		}
	})
	return opened, err
}
