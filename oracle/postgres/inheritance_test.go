package postgres

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/oracletest"
)

func warningsOf(t *testing.T, o oracle.Oracle) string {
	t.Helper()
	all, err := o.(oracle.Warner).Warnings(t.Context())
	require.NoError(t, err)
	return strings.Join(all, "\n") + "\n"
}

func findID(t *testing.T, o oracle.Oracle, surface, id string) [][]string {
	t.Helper()
	found, err := o.Find(t.Context(), surface, term("id", oracle.Text, id))
	require.NoError(t, err)
	return texts(found)
}

func heirsWithSurfaces(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `CREATE TABLE bills (id int PRIMARY KEY, secret text); INSERT INTO bills VALUES (1);
		REVOKE SELECT ON bills FROM auditor; GRANT SELECT (id) ON bills TO auditor`)
	o := app.open(Config{Feed: true})
	assert.Empty(t, findID(t, o, "bills", "2"))

	app.exec("CREATE TABLE old () INHERITS (bills); CREATE TABLE older () INHERITS (old); INSERT INTO older VALUES (2)")
	assert.Len(t, findID(t, o, "bills", "2"), 1, "an heir that no scan has seen yet")

	all := oracletest.ScanAll(t, o)
	assert.Equal(t, [][]string{{"1"}}, texts(all["bills"]), "a row is in one surface")
	assert.Len(t, all["older"], 1)
	_, err := o.Find(t.Context(), "bills", term("id", oracle.Text, "2"))
	assert.ErrorContains(t, err, "inherits from it (old)")
	assert.Len(t, findID(t, o, "bills", "1"), 1)
	assert.Empty(t, findID(t, o, "bills", "3"))
	assert.Contains(t, warningsOf(t, o), "name the table that holds the record: bills, old\n")

	// An heir may hold the same key, so the feed must not ask for a read by key.
	touched(t, o)
	app.exec("INSERT INTO bills VALUES (2)")
	assert.Equal(t, []string{"bills"}, touched(t, o))
}

func heirsWithoutSurfaces(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `CREATE SCHEMA archive; CREATE TABLE bills (id int PRIMARY KEY); CREATE TABLE tagged (tag text);
		CREATE TABLE archive.outside (note text) INHERITS (bills, tagged); CREATE TABLE archive.deeper () INHERITS (archive.outside);
		CREATE TABLE ungranted () INHERITS (bills); REVOKE SELECT ON ungranted FROM auditor;
		CREATE TABLE own () INHERITS (archive.outside); CREATE TABLE archive.under_own () INHERITS (own);
		INSERT INTO bills VALUES (1); INSERT INTO archive.outside VALUES (2); INSERT INTO archive.deeper VALUES (3);
		INSERT INTO ungranted VALUES (4); INSERT INTO own VALUES (5); INSERT INTO archive.under_own VALUES (6);
		CREATE TEMPORARY TABLE scratch () INHERITS (bills)`)
	o := app.open(Config{Schemas: []string{"public"}, Feed: true})
	all := oracletest.ScanAll(t, o)
	assert.ElementsMatch(t, [][]string{{"1"}, {"2"}, {"3"}, {"4"}}, texts(all["bills"]))
	assert.Len(t, all["own"], 2)
	assert.Len(t, findID(t, o, "bills", "3"), 1)
	assert.Len(t, findID(t, o, "own", "6"), 1)
	assert.Contains(t, warningsOf(t, o), "that they inherit: archive.deeper, archive.outside, archive.under_own, ungranted\n")
	assert.NotContains(t, warningsOf(t, o), "are not watched")

	for _, c := range []struct {
		change string
		want   []string
	}{
		{"UPDATE archive.deeper SET id = 7", []string{"bills", "tagged"}},
		{"DELETE FROM archive.under_own", []string{"own"}},
		{"ALTER TABLE archive.deeper NO INHERIT archive.outside", []string{"everything"}},
		{"ALTER TABLE ungranted SET UNLOGGED", []string{"everything", "bills"}},
	} {
		app.exec(c.change)
		assert.Equal(t, c.want, touched(t, o), c.change)
	}
}

func strayPartitions(t *testing.T, server *pgtest.Server) {
	app := start(t, server, `CREATE SCHEMA other;
		CREATE TABLE other.root (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE inside PARTITION OF other.root DEFAULT;
		CREATE TABLE root (id int PRIMARY KEY) PARTITION BY LIST (id);
		CREATE TABLE other.middle PARTITION OF root DEFAULT PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF other.middle DEFAULT`)
	o := app.open(Config{Schemas: []string{"public"}, Feed: true})
	app.exec("INSERT INTO other.root VALUES (1); INSERT INTO root VALUES (2)")
	assert.Equal(t, []string{"inside 1", "root 2"}, touched(t, o))
	all := oracletest.ScanAll(t, o)
	assert.Len(t, all, 2)
	assert.Len(t, all["inside"], 1)
	assert.Len(t, all["root"], 1)
}

func foreignParts(t *testing.T, server *pgtest.Server) {
	// The rows come from another server, whose commits the first knows nothing of.
	remote := pgtest.Start(t)
	remote.Exec(t, "postgres", "CREATE TABLE far (id int)")
	app := start(t, server, fmt.Sprintf(`CREATE EXTENSION postgres_fdw;
		CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '%d', dbname 'postgres');
		CREATE USER MAPPING FOR PUBLIC SERVER remote OPTIONS (user 'postgres', password '%s');
		CREATE TABLE parent (id int); CREATE FOREIGN TABLE heir () INHERITS (parent) SERVER remote OPTIONS (table_name 'far');
		CREATE TABLE split (id int) PARTITION BY LIST (id);
		CREATE FOREIGN TABLE part PARTITION OF split DEFAULT SERVER remote OPTIONS (table_name 'far')`, remote.Port, remote.Password))
	o := app.open(Config{Feed: true})
	before, err := o.(oracle.Versioner).Version(t.Context())
	require.NoError(t, err)
	remote.Exec(t, "postgres", "INSERT INTO far VALUES (1)")
	after, err := o.(oracle.Versioner).Version(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, before, after)
	assert.Equal(t, []string{"parent", "split"}, touched(t, o))
	for _, surface := range []string{"parent", "split"} {
		assert.Len(t, findID(t, o, surface, "1"), 1, surface)
		assert.Len(t, oracletest.ScanAll(t, o)[surface], 1, surface)
	}
}

func largeObjects(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE bills (id int)")
	o := app.open(Config{})
	assert.NotContains(t, warningsOf(t, o), "large objects")
	app.exec("SELECT lo_from_bytea(4242, 'scan')")
	assert.Contains(t, warningsOf(t, o), "large objects are not watched")
	app.exec("SELECT lo_unlink(4242); CREATE DOMAIN blob AS oid; ALTER TABLE bills ADD scan blob")
	assert.Contains(t, warningsOf(t, o), "large objects are not watched", "the run may make the first one")
}

// A snapshot taken before the wait for a rewritten table would show it empty.
func rewriteDuringFind(t *testing.T, server *pgtest.Server) {
	app := start(t, server, "CREATE TABLE t AS SELECT 1 id")
	app.exec("ALTER DATABASE " + app.database + " SET default_transaction_isolation = 'repeatable read'")
	o := app.open(Config{Queries: map[string]oracle.Query{"q": {SQL: "SELECT id FROM t"}}})
	oracletest.ScanAll(t, o)
	writer := server.Connect(t, app.database)
	for _, surface := range []string{"t", "q"} {
		_, err := writer.Exec(t.Context(), "BEGIN; ALTER TABLE t ALTER id TYPE int USING id + 0")
		require.NoError(t, err)
		done := make(chan struct{})
		go func() {
			defer close(done)
			assert.Eventually(t, func() bool { return app.count("pg_locks WHERE NOT granted") > 0 }, time.Minute, 10*time.Millisecond)
			_, err := writer.Exec(t.Context(), "COMMIT")
			assert.NoError(t, err)
		}()
		assert.Len(t, findID(t, o, surface, "1"), 1, surface)
		<-done
	}
}
