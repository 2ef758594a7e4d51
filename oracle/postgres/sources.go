package postgres

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/countersign/countersign/oracle"
)

//go:embed sql/opaque.sql
var opaqueSQL string

// hidingNode matches the plan nodes that do not print all their expressions.
var hidingNode = regexp.MustCompile(`Values Scan on|Limit\n|WindowAgg\n|Subplans Removed`)

// An input is a table, view or sequence that a query uses.
type input struct {
	OID     uint32
	Kind    string
	Columns []string
	// View is the query of a view.
	View string
}

// Sources implements [oracle.Tracer]. A stored table is its own source.
func (d *database) Sources(ctx context.Context, surface string) (sources []string, known bool, err error) {
	c, err := d.currentCatalog(ctx)
	if err != nil {
		return nil, false, d.failed(ctx, err)
	}
	t := c.byName[surface]
	if t == nil {
		return nil, false, d.failed(ctx, fmt.Errorf("table %q: %w, or the role may not read it", surface, oracle.ErrUnknown))
	}
	if !t.Derived {
		return []string{surface}, true, nil
	}
	var inputs []input
	var opaque bool
	// A transaction of its own, so that it holds no locks but the query's.
	err = d.transact(ctx, pgx.ReadCommitted, func(conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, "EXPLAIN (VERBOSE, COSTS OFF) "+t.selectAll)
		plan, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return err
		}
		if inputs, err = lockedInputs(ctx, conn); err != nil {
			return err
		}
		var calls opaqueCalls
		if err := conn.QueryRow(ctx, opaqueSQL).Scan(&calls.functions, &calls.operators, &calls.casts); err != nil {
			return err
		}
		text := strings.Join(plan, "\n")
		if opaque, err = calls.inPlan(text); opaque || err != nil || !hidingNode.MatchString(text) {
			return err
		}
		written := t.selectAll
		for _, in := range inputs {
			written += "\n" + in.View
		}
		opaque, err = calls.inSQL(written)
		return err
	})
	if err != nil || opaque {
		return nil, false, d.failed(ctx, err)
	}
	sources, known = c.surfacesOf(inputs)
	return sources, known, nil
}

// lockedInputs returns what planning a query has locked. The plan names less: it
// leaves out a table whose partitions are all pruned, and one that a function
// read while it was folded into a constant.
func lockedInputs(ctx context.Context, conn *pgx.Conn) ([]input, error) {
	var locked []uint32
	err := conn.QueryRow(ctx, `SELECT ARRAY(SELECT relation FROM pg_lock_status()
		WHERE locktype = 'relation' AND pid = pg_backend_pid())`).Scan(&locked)
	if err != nil {
		return nil, err
	}
	rows, _ := conn.Query(ctx, `SELECT c.oid, relkind::text,
			ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
			CASE relkind WHEN 'v' THEN pg_get_viewdef(c.oid) ELSE '' END
		FROM pg_class c WHERE c.oid = ANY($1) AND relkind NOT IN ('i', 'I', 't', 'c')`, locked)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[input])
}

// opaqueCalls is the row of sql/opaque.sql. A plan gives no more than names, so
// one overload that may read tables counts against all of its name.
type opaqueCalls struct {
	functions, operators, casts []string
}

// inPlan reports whether a plan, which spells each call in one way, may make one.
func (o opaqueCalls) inPlan(plan string) (bool, error) {
	const noSymbol = "[^-+*/<>=~!@#%^&|`?]"
	return mentions(plan, around(`\W`, o.functions, `"?\(`), around(noSymbol, o.operators, noSymbol), around("", o.casts, ""))
}

// inSQL is wider, since SQL has many spellings of a cast, and row.f can call f.
func (o opaqueCalls) inSQL(query string) (bool, error) {
	if len(o.casts) > 0 {
		return true, nil
	}
	return mentions(query, around(`\W`, o.functions, `"?\s*(\(|/\*|--)`), around(`\.\s*"?`, o.functions, `\W`), around("", o.operators, ""))
}

// around makes a pattern of each name, as it stands between two other patterns.
func around(before string, names []string, after string) (patterns []string) {
	for _, name := range names {
		patterns = append(patterns, before+strings.ReplaceAll(regexp.QuoteMeta(name), `"`, `"+`)+after)
	}
	return patterns
}

func mentions(text string, patterns ...[]string) (bool, error) {
	return regexp.MatchString("(?i)"+strings.Join(slices.Concat(patterns...), "|"), text)
}

// surfacesOf names the surfaces that show all that a query can see of its inputs.
func (c *catalog) surfacesOf(inputs []input) (sources []string, known bool) {
	holders := map[uint32][]*table{}
	for _, t := range c.tables {
		if t.relation != nil && !t.relation.Filtered {
			for _, p := range t.relation.Parts {
				holders[p.OID] = append(holders[p.OID], t)
			}
		}
	}
	throughView := slices.ContainsFunc(inputs, func(in input) bool { return in.Kind == "v" })
	for _, in := range inputs {
		if in.Kind == "v" {
			continue
		}
		if in.Kind == "f" || len(holders[in.OID]) == 0 {
			return nil, false
		}
		for _, t := range holders[in.OID] {
			// A view reads with its owner's grants, and an heir may have more columns than its parent.
			sameGrants := !throughView && in.OID == t.relation.OID
			if !sameGrants && slices.ContainsFunc(in.Columns, func(name string) bool { return !slices.Contains(t.Columns, name) }) {
				return nil, false
			}
			sources = append(sources, t.Name)
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources), true
}
