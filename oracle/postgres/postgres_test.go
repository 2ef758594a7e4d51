package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/oracletest"
)

type application struct {
	t        testing.TB
	server   *pgtest.Server
	database string
	conn     *pgx.Conn
}

func startServer(t testing.TB, settings ...string) *pgtest.Server {
	server := pgtest.Start(t, settings...)
	server.Exec(t, "postgres", "CREATE ROLE auditor LOGIN REPLICATION PASSWORD 's3cret'")
	server.Exec(t, "template1", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO auditor; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO auditor")
	return server
}

func start(t testing.TB, server *pgtest.Server, schema string) application {
	app := application{t: t, server: server, database: server.NewDatabase(t)}
	app.conn = server.Connect(t, app.database)
	app.exec(schema)
	return app
}

func (a application) exec(statement string, args ...any) {
	a.t.Helper()
	_, err := a.conn.Exec(context.Background(), statement, args...)
	require.NoError(a.t, err)
}

func (a application) url() string { return a.server.URLAs("auditor", "s3cret", a.database) }

func (a application) open(c Config) oracle.Oracle {
	a.t.Helper()
	if c.URL == "" {
		c.URL = a.url()
	}
	o, err := Open(a.t.Context(), c)
	require.NoError(a.t, err)
	a.t.Cleanup(func() { o.Close() })
	return o
}

func texts(records []oracle.Record) (rows [][]string) {
	for _, r := range records {
		var row []string
		for _, c := range r {
			row = append(row, c.Text)
		}
		rows = append(rows, row)
	}
	return rows
}

func term(column string, kind oracle.Kind, text string) []oracle.Term {
	return []oracle.Term{{Column: column, Kind: kind, Text: text}}
}

func TestOracle(t *testing.T) {
	// Defaults that would spoil the spelling of values, were they not overridden.
	server := startServer(t, "datestyle=German", "timezone=Asia/Tokyo", "bytea_output=escape", "extra_float_digits=-5")
	for name, test := range map[string]func(*testing.T, *pgtest.Server){
		"conformance": conformance, "discovery": discovery, "schema changes": schemaChanges, "values": values, "indexes": indexes,
		"one snapshot": oneSnapshot, "grants": grants, "queries": queries, "bad addresses": badAddresses,
		"feed names records": feedNamesRecords, "feed covers its gaps": feedCoversItsGaps, "feed leaves no slot": feedLeavesNoSlot,
		"feed waits for visibility": feedWaitsForVisibility, "feed moves its restart point": feedMovesItsRestartPoint, "restart": restart,
		"heirs with surfaces": heirsWithSurfaces, "heirs without surfaces": heirsWithoutSurfaces, "stray partitions": strayPartitions,
		"foreign parts": foreignParts, "large objects": largeObjects, "rewrite during a read": rewriteDuringFind,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func conformance(t *testing.T, server *pgtest.Server) {
	shared := start(t, server, "CREATE TABLE notes (id text, value text)")
	oracletest.Run(t, func(t *testing.T) oracletest.System {
		app := shared
		app.t = t
		app.exec("DELETE FROM notes")
		return oracletest.System{
			Oracle: app.open(Config{}), Surface: "notes", ID: "id", Value: "value",
			Insert: func(rows ...oracletest.Row) {
				for _, r := range rows {
					app.exec("INSERT INTO notes VALUES ($1, $2)", r.ID, r.Value)
				}
			},
			Update: func(r oracletest.Row) { app.exec("UPDATE notes SET value = $1 WHERE id = $2", r.Value, r.ID) },
			Delete: func(id string) { app.exec("DELETE FROM notes WHERE id = $1", id) },
			// With no policy, row-level security would make the table look empty.
			Break: func() func() {
				app.exec("ALTER TABLE notes ENABLE ROW LEVEL SECURITY")
				return func() { app.exec("ALTER TABLE notes DISABLE ROW LEVEL SECURITY") }
			},
		}
	})
}

func discovery(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `
		CREATE TABLE counted (id serial PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net * 2) STORED, at timestamp DEFAULT now());
		CREATE TABLE heir () INHERITS (counted);
		CREATE TABLE random (id uuid PRIMARY KEY DEFAULT gen_random_uuid());
		CREATE SCHEMA "Sales";
		CREATE TABLE "Sales"."odd ""name" ("select" int, "a@$1" int, PRIMARY KEY ("a@$1", "select"));
		CREATE TABLE split (year int) PARTITION BY LIST (year);
		CREATE TABLE split_25 PARTITION OF split FOR VALUES IN (2025);
		CREATE TABLE split_26 PARTITION OF split FOR VALUES IN (2026);
		INSERT INTO split VALUES (2025), (2026); INSERT INTO heir (net) VALUES (1); INSERT INTO "Sales"."odd ""name" VALUES (1, 2)`)
	o := app.open(Config{})
	surfaces, err := o.Surfaces(t.Context())
	require.NoError(t, err)
	for i := range surfaces {
		surfaces[i].Schema = ""
	}
	counted := []string{"id", "net", "gross", "at"}
	assert.Equal(t, []oracle.Surface{
		{Name: `Sales.odd "name`, Columns: []string{"select", "a@$1"}, Key: []string{"a@$1", "select"}},
		{Name: "counted", Columns: counted, Key: []string{"id"}, Generated: []string{"id", "gross"}, Computed: []string{"gross"}},
		{Name: "heir", Columns: counted, Generated: []string{"id", "gross"}, Computed: []string{"gross"}},
		{Name: "random", Columns: []string{"id"}, Key: []string{"id"}, Generated: []string{"id"}},
		{Name: "split", Columns: []string{"year"}},
	}, surfaces)
	all := oracletest.ScanAll(t, o)
	assert.Len(t, all["split"], 2)
	assert.Len(t, all["heir"], 1)
	assert.Empty(t, all["counted"])
	found, err := o.Find(t.Context(), `Sales.odd "name`, term("a@$1", oracle.Integer, "2"))
	require.NoError(t, err)
	assert.Len(t, found, 1)

	assert.Len(t, oracletest.ScanAll(t, app.open(Config{Schemas: []string{"Sales"}})), 1)
	_, err = app.open(Config{Schemas: []string{"sales"}}).Surfaces(t.Context())
	assert.ErrorContains(t, err, `no schema "sales"; choose from Sales, public`)
}

func schemaChanges(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE orders (id int, total int)")
	o := app.open(Config{Feed: true})
	before, err := o.Surfaces(t.Context())
	require.NoError(t, err)
	for _, change := range []string{
		"CREATE INDEX ON orders (id)",
		"ALTER TABLE orders ALTER total TYPE numeric",
		"ALTER TABLE orders ALTER total SET DEFAULT 1",
		"ALTER TABLE orders ADD CHECK (total > 0)",
		"CREATE FUNCTION quiet() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
		"CREATE TRIGGER quiet BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION quiet()",
		"CREATE OR REPLACE FUNCTION quiet() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
		"ALTER TABLE orders DISABLE TRIGGER quiet",
		"CREATE VIEW big AS SELECT * FROM orders WHERE total > 100",
		"CREATE OR REPLACE VIEW big AS SELECT * FROM orders WHERE total > 200",
		"REVOKE SELECT ON orders FROM auditor",
	} {
		app.exec(change)
		after, err := o.Surfaces(t.Context())
		require.NoError(t, err)
		assert.NotEqual(t, before, after, change)
		assert.Len(t, oracletest.ScanAll(t, o), len(after))
		assert.Equal(t, []string{"everything"}, touched(t, o), change)
		before = after
	}
}

func values(t *testing.T, server *pgtest.Server) {
	cases := [][3]string{
		{"numeric", "12345678901234567890.1200", "12345678901234567890.1200"}, {"numeric", "NaN", "NaN"}, {"price", "12.5", "12.50"},
		{"int", "7", "7"}, {"int", "1", "1"}, {"float8", "1e21", "1000000000000000000000"}, {"float8", "0.30000000000000004", "0.30000000000000004"},
		{"float4", "0.1", "0.1"}, {"money", "1234.5", "1234.50"}, {"bool", "yes", "true"}, {"char(5)", "ab", "ab"}, {"text", "-1.25e1", "-1.25e1"},
		{"date", "2026-04-03", "2026-04-03"}, {"date", "infinity", "infinity"}, {"timestamp", "2026-04-03 10:00:00.5", "2026-04-03 10:00:00.5"},
		{"timestamptz", "2026-04-03 02:00+02", "2026-04-03 00:00:00+00"}, {"interval", "1 day", "P1D"}, {"bytea", `\x00ff`, `\x00ff`},
		{"json", `{"b": 1.10,"a":2}`, `{"b": 1.10,"a":2}`}, {"jsonb", `{"b": 1.10,"a":2}`, `{"a": 2, "b": 1.10}`}, {"jsonb", "12.50", "12.50"},
		{"int[]", "{1,2}", "{1,2}"}, {"inet", "10.0.0.1", "10.0.0.1"},
		{"uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	}
	var selected, want []string
	for i, c := range cases {
		selected, want = append(selected, fmt.Sprintf("'%s'::%s AS c%d", c[1], c[0], i)), append(want, c[2])
	}
	app := start(t, server, "CREATE DOMAIN price AS numeric(10, 2); CREATE TABLE v AS SELECT "+strings.Join(selected, ", ")+"; INSERT INTO v DEFAULT VALUES")
	o := app.open(Config{})
	all := oracletest.ScanAll(t, o)["v"]
	require.Equal(t, [][]string{want, make([]string, len(want))}, texts(all))
	assert.True(t, all[1][0].Null)

	// Find agrees with Matches, and no value makes the server refuse the query.
	for i, cell := range all[0] {
		for _, text := range []string{cell.Text, "", "-12.5", "2026-04-03", "2026-02-30", "true", "99999999999999999999", "a\x00", "x'y"} {
			for _, kind := range []oracle.Kind{oracle.Text, oracle.Decimal, oracle.Date, oracle.Bool} {
				where := term(cell.Column, kind, text)
				found, err := o.Find(t.Context(), "v", where)
				require.NoError(t, err, "%v in %s", where, cases[i][0])
				assert.ElementsMatch(t, slices.DeleteFunc(slices.Clone(all), func(r oracle.Record) bool { return !oracle.Matches(r, where) }),
					found, "%v in %s", where, cases[i][0])
			}
		}
	}
}

func indexes(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `CREATE TABLE t (id int UNIQUE, code varchar(9) UNIQUE, total numeric UNIQUE, day date UNIQUE, u uuid UNIQUE); SET enable_seqscan = off`)
	c, err := app.open(Config{}).(*database).currentCatalog(t.Context())
	require.NoError(t, err)
	for _, where := range [][]oracle.Term{
		term("id", oracle.Text, "7"), term("id", oracle.Decimal, "7.00"), term("code", oracle.Text, "A-1"), term("total", oracle.Decimal, "12.50"),
		term("day", oracle.Date, "2026-04-03"), term("u", oracle.Text, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
	} {
		query, args, err := c.byName["t"].candidates(where)
		require.NoError(t, err)
		var plan string
		require.NoError(t, app.conn.QueryRow(t.Context(), "EXPLAIN (FORMAT YAML) "+query, append([]any{pgx.QueryExecModeExec}, args...)...).Scan(&plan))
		assert.Contains(t, plan, "Index Cond", where)
	}
}

func oneSnapshot(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE a AS SELECT 1 n; CREATE TABLE b AS SELECT 1 n")
	o := app.open(Config{})
	err := o.Scan(t.Context(), func(s oracle.Surface) func(oracle.Record) {
		if s.Name == "b" {
			app.exec("ALTER TABLE b ALTER n TYPE int USING n + 1")
		}
		return func(oracle.Record) {}
	})
	assert.ErrorContains(t, err, "rewritten during the scan")

	var records int
	require.NoError(t, o.Scan(t.Context(), func(oracle.Surface) func(oracle.Record) {
		app.exec("INSERT INTO b VALUES (2)")
		return func(oracle.Record) { records++ }
	}))
	assert.Equal(t, 2, records)
}

func grants(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `CREATE TABLE orders (id int PRIMARY KEY)`)
	warnings := func(c Config) string {
		all, err := app.open(c).(oracle.Warner).Warnings(t.Context())
		require.NoError(t, err)
		return strings.Join(all, "\n")
	}
	assert.Empty(t, warnings(Config{Feed: true}))
	assert.Contains(t, warnings(Config{URL: server.URL(app.database)}), "superuser and could write")

	app.exec(`CREATE TABLE users AS SELECT 'ann' AS name, 'hash' AS password; CREATE TABLE sessions (key text); CREATE UNLOGGED TABLE cache (a int);
		REVOKE SELECT ON users, sessions FROM auditor; GRANT SELECT (name) ON users TO auditor; GRANT UPDATE (id) ON orders TO auditor`)
	all := oracletest.ScanAll(t, app.open(Config{}))
	assert.Equal(t, []oracle.Record{{{Column: "name", Text: "ann"}}}, all["users"])
	assert.NotContains(t, all, "sessions")

	app.exec("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
	text := warnings(Config{Feed: true})
	for _, want := range []string{"could write to orders;", "foreign: sessions\n", "cannot see them: users.password\n", "ignore them: orders\n",
		"reads them whole: cache\n", "after any change to it: users"} {
		assert.Contains(t, text, want)
	}
}

func queries(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `CREATE TABLE lines (invoice text, amount numeric); INSERT INTO lines VALUES ('A', 0.10), ('A', 0.20), ('B', 1);
		CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM lines; SELECT 1'`)
	o := app.open(Config{Queries: map[string]oracle.Query{
		"totals": {SQL: "SELECT invoice, sum(amount) AS total FROM lines GROUP BY 1 -- by invoice", Key: []string{"invoice"}},
	}})
	found, err := o.Find(t.Context(), "totals", term("total", oracle.Decimal, "0.3"))
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"A", "0.30"}}, texts(found))

	for name, q := range map[string]oracle.Query{
		"lines": {SQL: "SELECT 1"}, "typo": {SQL: "SELECT nothing FROM lines"}, "keyless": {SQL: "SELECT 1", Key: []string{"id"}},
		"twice": {SQL: "SELECT 1 a, 2 a"}, "parameter": {SQL: "SELECT $1::int"}, "write": {SQL: "DELETE FROM lines RETURNING 1"}, "function": {SQL: "SELECT wipe()"},
	} {
		_, err := app.open(Config{URL: server.URL(app.database), Queries: map[string]oracle.Query{name: q}}).Find(t.Context(), name, nil)
		assert.ErrorContains(t, err, fmt.Sprintf("%q", name))
	}
	assert.Len(t, oracletest.ScanAll(t, o)["lines"], 3)
}

func badAddresses(t *testing.T, server *pgtest.Server) {
	for _, url := range []string{"postgres://auditor:s3cret@127.0.0.1:port/x", server.URLAs("auditor", "s3cret", "missing"), server.URLAs("postgres", "s3cret", "postgres")} {
		_, err := Open(t.Context(), Config{URL: url, Feed: true})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func restart(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	o := app.open(Config{Feed: true})
	server.Restart(t)
	found, err := o.Find(t.Context(), "t", nil)
	require.NoError(t, err)
	assert.Len(t, found, 1)
	assert.Equal(t, []string{"everything"}, touched(t, o))

	server.Stop()
	_, err = o.Find(t.Context(), "t", nil)
	assert.Error(t, err)
	_, err = o.(oracle.Feed).Touched(t.Context())
	assert.Error(t, err)
	server.Restart(t)
	assert.Equal(t, []string{"everything"}, touched(t, o))
	server.Exec(t, app.database, "DELETE FROM t")
	assert.Equal(t, []string{"t 1"}, touched(t, o))
}
