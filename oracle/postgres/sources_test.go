package postgres

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
)

const tracedSchema = `CREATE EXTENSION citext; CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
	CREATE TABLE bills (id serial PRIMARY KEY, vendor int, tags jsonb); CREATE TABLE holds (bill int, why citext);
	CREATE SCHEMA sales; CREATE TABLE sales."Vendors" (id int PRIMARY KEY, name text);
	CREATE SCHEMA other; CREATE TABLE other.rates (n int);
	CREATE VIEW named AS SELECT b.id, name FROM bills b JOIN sales."Vendors" v ON v.id = vendor;
	CREATE VIEW held AS SELECT * FROM named WHERE id IN (SELECT bill FROM holds);
	CREATE MATERIALIZED VIEW kept AS SELECT id FROM bills;
	CREATE TABLE split (n int) PARTITION BY LIST (n); CREATE TABLE split_1 PARTITION OF split FOR VALUES IN (1);
	CREATE TABLE parent (n int); CREATE TABLE heir () INHERITS (parent); CREATE TABLE other.merged () INHERITS (parent);
	CREATE FOREIGN TABLE far (n int) SERVER files OPTIONS (filename 'none.csv');
	CREATE TABLE mixed (n int) PARTITION BY LIST (n);
	CREATE FOREIGN TABLE mixed_far PARTITION OF mixed DEFAULT SERVER files OPTIONS (filename 'none.csv');
	CREATE TABLE users (id int, secret text); REVOKE ALL ON users FROM auditor; GRANT SELECT (id) ON users TO auditor;
	CREATE VIEW secrets AS SELECT secret FROM users;
	CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 2 * $1';
	CREATE FUNCTION all_holds() RETURNS SETOF holds LANGUAGE sql STABLE AS 'SELECT * FROM holds';
	CREATE FUNCTION "Peek"(int, int) RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN (SELECT count(*) FROM holds); END';
	CREATE FUNCTION liar(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN (SELECT count(*) FROM holds); END';
	CREATE OPERATOR ### (FUNCTION = "Peek", LEFTARG = int, RIGHTARG = int);
	CREATE AGGREGATE peeks(int) (SFUNC = "Peek", STYPE = int);
	CREATE VIEW listed AS VALUES (1), ("Peek"(1, 1))`

func TestSources(t *testing.T) {
	app := start(t, startServer(t), tracedSchema)
	cases := map[string]string{
		"SELECT 1":                                        "",
		"SELECT id FROM bills WHERE id = 1":               "bills",
		"SELECT * FROM named":                             "bills sales.Vendors",
		"SELECT * FROM held LIMIT 5":                      "bills holds sales.Vendors",
		"SELECT * FROM kept":                              "kept",
		"SELECT (SELECT max(bill) FROM holds) FROM bills": "bills holds",
		"WITH h AS MATERIALIZED (SELECT bill FROM holds) SELECT * FROM h":  "holds",
		"SELECT lower(key), now(), twice(id) FROM bills, jsonb_each(tags)": "bills",
		"SELECT max(why) FROM holds WHERE why = 'late'":                    "holds",
		"SELECT * FROM all_holds()":                                        "holds",
		"SELECT liar(1)":                                                   "holds",
		"SELECT * FROM split_1":                                            "split",
		"SELECT * FROM split WHERE n = 2":                                  "split",
		"SELECT * FROM parent":                                             "heir parent",
		"SELECT id FROM users":                                             "users",

		"SELECT * FROM secrets":                              "unknown",
		"SELECT * FROM other.rates":                          "unknown",
		"SELECT relname FROM pg_class":                       "unknown",
		"SELECT name FROM pg_settings":                       "unknown",
		"SELECT * FROM far":                                  "unknown",
		"SELECT * FROM mixed":                                "unknown",
		`SELECT "Peek"(id, 1) FROM bills`:                    "unknown",
		`SELECT id FROM bills LIMIT "Peek"(1, 1)`:            "unknown",
		"SELECT * FROM listed":                               "unknown",
		"SELECT liar(id) FROM bills":                         "unknown",
		"SELECT id FROM bills WHERE id ### 1 > 0":            "unknown",
		"SELECT peeks(id) FROM bills":                        "unknown",
		"VALUES (1), (1 ### 1)":                              "unknown",
		"SELECT lo_get(1)":                                   "unknown",
		"SELECT word FROM ts_stat('TABLE holds')":            "unknown",
		"SELECT table_to_xml('holds', true, true, '')":       "unknown",
		"SELECT query_to_xml('TABLE holds', true, true, '')": "unknown",
	}
	queries := map[string]oracle.Query{}
	for query := range cases {
		queries[query] = oracle.Query{SQL: query}
	}
	for _, feed := range []bool{false, true} {
		o := app.open(Config{Schemas: []string{"public", "sales"}, Queries: queries, Feed: feed}).(oracle.Tracer)
		for query, want := range cases {
			sources, known, err := o.Sources(t.Context(), query)
			require.NoError(t, err, query)
			got := strings.Join(sources, " ")
			if !known {
				got = "unknown"
			}
			assert.Equal(t, want, got, query)
		}
		_, _, err := o.Sources(t.Context(), "missing")
		assert.ErrorIs(t, err, oracle.ErrUnknown)
	}

	app.exec(`CREATE FUNCTION dated(int) RETURNS date LANGUAGE sql STABLE AS 'SELECT current_date + max(bill) FROM holds';
		CREATE CAST (int AS date) WITH FUNCTION dated`)
	for query, want := range map[string]bool{
		"SELECT id FROM bills": true, "SELECT id::date FROM bills": false, "VALUES (NULL), (CAST(1 AS date))": false,
	} {
		o := app.open(Config{Queries: map[string]oracle.Query{"q": {SQL: query}}}).(oracle.Tracer)
		_, known, err := o.Sources(t.Context(), "q")
		require.NoError(t, err, query)
		assert.Equal(t, want, known, query)
	}
}
