package sqlite

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
)

func sourcesOf(t *testing.T, o oracle.Tracer, surface string) string {
	sources, known, err := o.Sources(t.Context(), surface)
	require.NoError(t, err, surface)
	if !known {
		return "unknown"
	}
	return strings.Join(sources, " ")
}

func TestSources(t *testing.T) {
	app := start(t, "wal", `CREATE TABLE bills (id INTEGER PRIMARY KEY AUTOINCREMENT, vendor INT, total INT, tags TEXT);
		CREATE INDEX by_vendor ON BILLS (vendor); CREATE INDEX by_total ON bills (total);
		CREATE TABLE Vendors (id INT PRIMARY KEY, name TEXT) WITHOUT ROWID; CREATE TABLE holds (bill INT UNIQUE, why TEXT);
		CREATE VIEW named AS SELECT b.id, name FROM bills b JOIN vendors v ON v.id = vendor;
		CREATE VIEW held AS SELECT * FROM named WHERE id IN (SELECT bill FROM holds);
		CREATE VIRTUAL TABLE notes USING fts5(body); CREATE VIEW noted AS SELECT body FROM notes json_each;
		CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); CREATE VIRTUAL TABLE json_tree USING fts5(body)`)
	cases := map[string]string{
		"SELECT 1":                   "",
		"SELECT count(*) FROM holds": "holds",
		"SELECT vendor FROM bills WHERE vendor = 1":                                                        "bills",
		"SELECT id FROM bills WHERE vendor = 1 OR total=2":                                                 "bills",
		"SELECT * FROM named":                                                                              "Vendors bills",
		"SELECT * FROM held":                                                                               "Vendors bills holds",
		"SELECT (SELECT max(bill) FROM holds) FROM bills":                                                  "bills holds",
		"SELECT id FROM bills EXCEPT SELECT bill FROM holds":                                               "bills holds",
		"WITH h AS MATERIALIZED (SELECT bill FROM holds) SELECT a.bill FROM h a, h b":                      "holds",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT id FROM r, bills WHERE vendor = n) SELECT n FROM r": "bills",
		"SELECT value FROM bills, json_each(tags)":                                                         "bills",
		"SELECT value FROM jsonb_tree((SELECT max(why) FROM holds))":                                       "holds",
		"SELECT value FROM notes, json_each(body)":                                                         "unknown",
		"SELECT * FROM noted":                                                                              "unknown",
		"SELECT * FROM json_tree('x')":                                                                     "unknown",
		"SELECT name FROM pragma_table_info('bills')":                                                      "unknown",
		"SELECT seq FROM sqlite_sequence":                                                                  "unknown",
		"SELECT name FROM sqlite_schema":                                                                   "unknown",
		"SELECT rtreecheck('boxes')":                                                                       "unknown",
	}
	queries := map[string]oracle.Query{}
	for query := range cases {
		queries[query] = oracle.Query{SQL: query}
	}
	o := open(t, Config{Path: app.path, Queries: queries})
	for query, want := range cases {
		assert.Equal(t, want, sourcesOf(t, o, query), query)
	}
	assert.Equal(t, "bills", sourcesOf(t, o, "bills"))
	_, _, err := o.Sources(t.Context(), "missing")
	assert.ErrorIs(t, err, oracle.ErrUnknown)
}

func TestSourcesFollowTheSchema(t *testing.T) {
	app := start(t, "delete", "CREATE TABLE gap (n); CREATE TABLE a (n); CREATE TABLE b (n); CREATE VIEW v AS SELECT n FROM a; DROP TABLE gap")
	o := open(t, Config{Path: app.path, Queries: map[string]oracle.Query{"q": {SQL: "SELECT n FROM v"}}})
	assert.Equal(t, "a", sourcesOf(t, o, "q"))
	app.exec("VACUUM") // b takes the root page of a
	assert.Equal(t, "a", sourcesOf(t, o, "q"))
	app.exec("DROP VIEW v; CREATE VIEW v AS SELECT n FROM b")
	assert.Equal(t, "b", sourcesOf(t, o, "q"))
}
