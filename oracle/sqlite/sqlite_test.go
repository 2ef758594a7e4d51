package sqlite

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/oracletest"
)

type application struct {
	t    testing.TB
	path string
	db   *sql.DB
}

func start(t testing.TB, journal, schema string) application {
	path := filepath.Join(t.TempDir(), "app.db")
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(0)&_pragma=journal_mode("+journal+")")
	require.NoError(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	app := application{t, path, db}
	app.exec(schema)
	return app
}

func (a application) exec(statement string, args ...any) {
	a.t.Helper()
	_, err := a.db.Exec(statement, args...)
	require.NoError(a.t, err)
}

func open(t testing.TB, c Config) *Oracle {
	o, err := Open(c)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, o.Close()) })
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

func series(n int) string {
	return fmt.Sprintf("WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %d) ", n)
}

func TestConformance(t *testing.T) {
	for _, journal := range []string{"wal", "delete"} {
		t.Run(journal, func(t *testing.T) {
			oracletest.Run(t, func(t *testing.T) oracletest.System {
				app := start(t, journal, "CREATE TABLE notes (id TEXT, value TEXT); CREATE INDEX by_value ON notes (value)")
				return oracletest.System{
					Oracle: open(t, Config{Path: app.path}), Surface: "notes", ID: "id", Value: "value",
					Insert: func(rows ...oracletest.Row) {
						app.exec("BEGIN")
						for _, r := range rows {
							app.exec("INSERT INTO notes VALUES (?, ?)", r.ID, r.Value)
						}
						app.exec("COMMIT")
					},
					Update: func(r oracletest.Row) { app.exec("UPDATE notes SET value = ? WHERE id = ?", r.Value, r.ID) },
					Delete: func(id string) { app.exec("DELETE FROM notes WHERE id = ?", id) },
					Break: func() func() {
						require.NoError(t, os.Rename(app.path, app.path+".away"))
						return func() { require.NoError(t, os.Rename(app.path+".away", app.path)) }
					},
				}
			})
		})
	}
}

func TestDiscovery(t *testing.T) {
	app := start(t, "wal", `
		CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT, net, gross AS (net * 2), status DEFAULT 'new');
		CREATE TABLE pairs (a, b, PRIMARY KEY (b, a)) WITHOUT ROWID;
		CREATE TABLE given (id INT PRIMARY KEY DEFAULT 0);
		CREATE TABLE random (id TEXT PRIMARY KEY DEFAULT (hex(randomblob(8))));
		CREATE TABLE "odd ""name"".x" ("select", "a b?");
		CREATE TABLE sqlitex (a);
		INSERT INTO counted (net) VALUES (4);
		INSERT INTO "odd ""name"".x" VALUES (1, 2);
		ANALYZE`)
	o := open(t, Config{Path: app.path})
	surfaces, err := o.Surfaces(t.Context())
	require.NoError(t, err)
	for i := range surfaces {
		surfaces[i].Schema = ""
	}
	assert.Equal(t, []oracle.Surface{
		{Name: "counted", Columns: []string{"id", "net", "gross", "status"}, Key: []string{"id"}, Generated: []string{"id", "gross"}, Computed: []string{"gross"}},
		{Name: "given", Columns: []string{"id"}, Key: []string{"id"}},
		{Name: `odd "name".x`, Columns: []string{"select", "a b?"}},
		{Name: "pairs", Columns: []string{"a", "b"}, Key: []string{"b", "a"}},
		{Name: "random", Columns: []string{"id"}, Key: []string{"id"}, Generated: []string{"id"}},
		{Name: "sqlitex", Columns: []string{"a"}},
	}, surfaces)
	assert.Equal(t, [][]string{{"1", "4", "8", "new"}}, texts(oracletest.ScanAll(t, o)["counted"]))
	found, err := o.Find(t.Context(), `odd "name".x`, term("a b?", oracle.Text, "2"))
	require.NoError(t, err)
	assert.Len(t, found, 1)
}

func TestEverySchemaChangeShows(t *testing.T) {
	app := start(t, "wal", "CREATE TABLE Orders (id, total)")
	o := open(t, Config{Path: app.path})
	before, err := o.Surfaces(t.Context())
	require.NoError(t, err)
	for _, change := range []string{
		"CREATE INDEX by_id ON orders (id)",
		"CREATE TRIGGER quiet AFTER INSERT ON ORDERS BEGIN SELECT 1; END",
		"ALTER TABLE orders ADD note",
		"CREATE VIEW big AS SELECT * FROM orders WHERE total > 100",
		"DROP VIEW big; CREATE VIEW big AS SELECT * FROM orders WHERE total > 200",
		"CREATE TRIGGER instead INSTEAD OF INSERT ON big BEGIN SELECT 1; END",
		"CREATE VIRTUAL TABLE search USING fts5(words)",
		"DROP TABLE orders",
	} {
		app.exec(change)
		after, err := o.Surfaces(t.Context())
		require.NoError(t, err)
		assert.NotEqual(t, before, after, change)
		assert.Len(t, oracletest.ScanAll(t, o), len(after))
		before = after
	}
}

func TestValuesAreSpelledExactly(t *testing.T) {
	app := start(t, "wal", `CREATE TABLE v (d DATE, ts TIMESTAMP, r REAL, big REAL, i, b, empty, latin, nul, n);
		INSERT INTO v VALUES ('2026-04-03', '2026-04-03 10:00:00.500+02:00', 0.1 + 0.2, 1e21, 9007199254740993,
			x'00ff', x'', CAST(x'e9' AS TEXT), 'a' || char(0) || 'b', NULL)`)
	records := oracletest.ScanAll(t, open(t, Config{Path: app.path}))["v"]
	assert.Equal(t, [][]string{{"2026-04-03", "2026-04-03 10:00:00.500+02:00", "0.30000000000000004",
		"1000000000000000000000", "9007199254740993", `\x00ff`, `\x`, `\xe9`, "a\x00b", ""}}, texts(records))
	assert.True(t, records[0].Cell("n").Null)
	assert.False(t, records[0].Cell("empty").Null)
}

func TestFindAgreesWithMatchesWhateverTheStorage(t *testing.T) {
	values := []any{nil, "", 0, 1, 7, 125, 1250, -7, 12.5, 0.125, 1e20, int64(9007199254740993), float64(1 << 60), []byte{0xff}, "\xe9",
		"0", "-0.0", "1", "007", "+7", " 7 ", "\u00a07", "7.", "12.5", "12.50", "1.25e1", "125E-1", "1250e-2", ".125", "-7.0", "abc", "ABC", "abc ",
		"true", " Yes", "f", "2026-04-03", " 2026-04-03", "2026-04-03T00:00:00Z", "2026-04-03 09:00"}
	for _, declared := range []string{"", "TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM", "INTEGER", "REAL", "DECIMAL(10,2)", "DATE"} {
		if testing.Short() && len(declared) > 4 {
			continue
		}
		app := start(t, "wal", "CREATE TABLE t (v "+declared+"); CREATE INDEX by_v ON t (v)")
		for _, v := range values {
			app.exec("INSERT INTO t VALUES (?)", v)
		}
		o := open(t, Config{Path: app.path})
		all := oracletest.ScanAll(t, o)["t"]
		for _, r := range all {
			for _, kind := range []oracle.Kind{oracle.Text, oracle.Decimal, oracle.Date, oracle.Bool} {
				where := term("v", kind, r[0].Text)
				want := slices.DeleteFunc(slices.Clone(all), func(r oracle.Record) bool { return !oracle.Matches(r, where) })
				got, err := o.Find(t.Context(), "t", where)
				require.NoError(t, err)
				assert.ElementsMatch(t, want, got, "%v in a column of type %q", where, declared)
			}
		}
	}
}

func TestFindUsesIndexes(t *testing.T) {
	app := start(t, "wal", `CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT UNIQUE, n INTEGER UNIQUE, day DATE UNIQUE, loose UNIQUE, other)`)
	o := open(t, Config{Path: app.path})
	for _, where := range [][]oracle.Term{
		term("id", oracle.Integer, "7"), term("id", oracle.Text, "7"), term("code", oracle.Text, "A-1"), term("code", oracle.Text, "123"),
		term("code", oracle.Integer, "1234567"), term("n", oracle.Decimal, "12.50"), term("day", oracle.Date, "2026-04-03"),
		term("loose", oracle.Decimal, "12.50"), term("code", oracle.Text, ""),
	} {
		require.NoError(t, o.keyed.snapshot(t.Context(), func(c *connection, tables []*table) error {
			query, args, err := tables[0].candidates(where)
			require.NoError(t, err)
			var plan string
			err = c.each(t.Context(), "EXPLAIN QUERY PLAN "+query, args, func(row []driver.Value) { plan += spell(row[3]) + "\n" })
			assert.Contains(t, plan, "SEARCH t", where)
			assert.NotContains(t, plan, "SCAN t", where)
			return err
		}))
	}
}

func TestACollationThatOnlyTheApplicationHas(t *testing.T) {
	app := start(t, "delete", `CREATE TABLE t (name TEXT COLLATE NOCASE); INSERT INTO t VALUES ('a'); PRAGMA writable_schema = 1;
		UPDATE sqlite_schema SET sql = replace(sql, 'NOCASE', 'LOCALIZED')`)
	found, err := open(t, Config{Path: app.path}).Find(t.Context(), "t", term("name", oracle.Text, "a"))
	require.NoError(t, err)
	assert.Len(t, found, 1)
}

func TestBadFilesAreErrors(t *testing.T) {
	dir := t.TempDir()
	missing := filepath.Join(dir, "missing.db")
	_, err := open(t, Config{Path: missing}).Surfaces(t.Context())
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoFileExists(t, missing)

	for content, want := range map[string]string{"": "empty", "order_id,amount\nA-1,12.50\n": "not a database"} {
		path := filepath.Join(dir, "bad.db")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err = open(t, Config{Path: path}).Surfaces(t.Context())
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
}

func TestAPathIsNotAURL(t *testing.T) {
	app := start(t, "delete", "CREATE TABLE t (a)")
	path := filepath.Join(t.TempDir(), "50% of #1?mode=rw é.db")
	require.NoError(t, os.Rename(app.path, path))
	assert.Contains(t, oracletest.ScanAll(t, open(t, Config{Path: path})), "t")
}

func TestTheFileIsReplaced(t *testing.T) {
	for name, replace := range map[string]func(from, to string) error{
		"renamed over": os.Rename,
		"copied over": func(from, to string) error {
			content, err := os.ReadFile(from)
			if err != nil {
				return err
			}
			return os.WriteFile(to, content, 0o600)
		},
	} {
		for _, journal := range []string{"wal", "delete"} {
			t.Run(name+" "+journal, func(t *testing.T) {
				// The same history gives both files the same counters.
				app := start(t, journal, "CREATE TABLE t (a); INSERT INTO t VALUES ('old')")
				other := start(t, journal, "CREATE TABLE t (b); INSERT INTO t VALUES ('new')")
				require.NoError(t, app.db.Close())
				require.NoError(t, other.db.Close())
				require.NoError(t, os.Chtimes(app.path, time.Time{}, time.Now().Add(-time.Minute)))
				o := open(t, Config{Path: app.path})
				oracletest.ScanAll(t, o)
				_, err := o.Find(t.Context(), "t", nil)
				require.NoError(t, err)
				before, err := o.Version(t.Context())
				require.NoError(t, err)
				same, err := o.Version(t.Context())
				require.NoError(t, err)
				require.Equal(t, before, same)

				require.NoError(t, replace(other.path, app.path))
				after, err := o.Version(t.Context())
				require.NoError(t, err)
				assert.NotEqual(t, before, after)
				want := []oracle.Record{{{Column: "b", Text: "new"}}}
				found, err := o.Find(t.Context(), "t", nil)
				require.NoError(t, err)
				assert.Equal(t, want, found)
				assert.Equal(t, want, oracletest.ScanAll(t, o)["t"])
			})
		}
	}
}

func TestALongScanIsOneSnapshotAndLetsTheApplicationWrite(t *testing.T) {
	for _, journal := range []string{"wal", "delete"} {
		app := start(t, journal, "CREATE TABLE big (n, pad); CREATE TABLE later (n);"+
			series(smallTable+1)+"INSERT INTO big SELECT n, zeroblob(110) FROM s")
		counts := map[string]int{}
		require.NoError(t, open(t, Config{Path: app.path}).Scan(t.Context(), func(s oracle.Surface) func(oracle.Record) {
			return func(oracle.Record) {
				if counts[s.Name]++; counts[s.Name] == 1 {
					app.exec("INSERT INTO later VALUES (1)") // with no busy time-out, a lock fails it
				}
			}
		}))
		assert.Equal(t, map[string]int{"big": smallTable + 1}, counts, journal)
	}
}

func TestQueries(t *testing.T) {
	app := start(t, "wal", "CREATE TABLE lines (invoice, cents); INSERT INTO lines VALUES ('A', 100), ('A', 250), ('B', 1)")
	o := open(t, Config{Path: app.path, Queries: map[string]oracle.Query{
		"totals": {SQL: "SELECT invoice, sum(cents) AS cents FROM lines GROUP BY invoice;\n", Key: []string{"invoice"}},
	}})
	found, err := o.Find(t.Context(), "totals", term("cents", oracle.Integer, "350"))
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"A", "350"}}, texts(found))
	assert.Len(t, oracletest.ScanAll(t, o)["totals"], 2)

	for name, q := range map[string]oracle.Query{
		"lines":   {SQL: "SELECT 1"},
		"typo":    {SQL: "SELECT nothing FROM lines"},
		"keyless": {SQL: "SELECT cents FROM lines", Key: []string{"invoice"}},
		"write":   {SQL: "DELETE FROM lines RETURNING cents"},
		"two":     {SQL: "SELECT 1); DELETE FROM lines; SELECT * FROM (SELECT 1"},
	} {
		_, err := open(t, Config{Path: app.path, Queries: map[string]oracle.Query{name: q}}).Surfaces(t.Context())
		assert.ErrorContains(t, err, fmt.Sprintf("query %q", name))
	}
	assert.Len(t, oracletest.ScanAll(t, o)["lines"], 3)
}

func BenchmarkMillionRows(b *testing.B) {
	app := start(b, "wal", "CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT UNIQUE, name TEXT, amount REAL, status TEXT);"+
		series(1_000_000)+"INSERT INTO t SELECT n, n + 1000000, 'Customer ' || n, n / 100.0, 'open' FROM s")
	o := open(b, Config{Path: app.path})
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			n := 0
			require.NoError(b, o.Scan(b.Context(), func(oracle.Surface) func(oracle.Record) { return func(oracle.Record) { n++ } }))
			require.Equal(b, 1_000_000, n)
		}
	})
	for _, kind := range []oracle.Kind{oracle.Text, oracle.Integer} {
		b.Run("find "+string(kind), func(b *testing.B) {
			for b.Loop() {
				found, err := o.Find(b.Context(), "t", term("code", kind, "1654321"))
				require.NoError(b, err)
				require.Len(b, found, 1)
			}
		})
	}
}
