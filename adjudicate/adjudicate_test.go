package adjudicate

import (
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The test's benchmark ships each order named in its source: the order is
// marked, a parcel is made and then labelled, and a line closes the day.
func shipping() map[string]Model {
	return map[string]Model{"shipping": func(source fs.FS) (Work, error) {
		orders, err := fs.ReadFile(source, "orders.txt")
		work := Work{Waived: []string{"seen"}, Closing: []Step{{Name: "close", Changes: []Change{{Surface: "days.csv", Set: Row{"day": "monday"}}}}}}
		for order := range strings.FieldsSeq(string(orders)) {
			work.Items = append(work.Items, Item{Key: order, Steps: []Step{
				{Name: "pack", Changes: []Change{
					{Surface: "shop.db/orders", Where: Row{"name": order}, Set: Row{"status": "packed"}},
					{Surface: "shop.db/parcels", Set: Row{"name": order}},
				}},
				{Name: "label", Changes: []Change{{Surface: "shop.db/parcels", Where: Row{"name": order}, Set: Row{"label": "L-" + order}}}},
			}})
		}
		return work, err
	}}
}

const shop = `
	CREATE TABLE orders (id INTEGER PRIMARY KEY, name TEXT, status TEXT, seen TEXT);
	CREATE TABLE parcels (id INTEGER PRIMARY KEY, name TEXT, label TEXT DEFAULT '');
	INSERT INTO orders (name, status) VALUES ('a', 'new'), ('b', 'new'), ('other', 'new');`

func packSQL(order string) string {
	return fmt.Sprintf("UPDATE orders SET status = 'packed' WHERE name = '%s'; INSERT INTO parcels (name) VALUES ('%[1]s');", order)
}

func shipSQL(order string) string {
	return packSQL(order) + fmt.Sprintf("UPDATE parcels SET label = 'L-%s' WHERE name = '%[1]s';", order)
}

func writeState(t *testing.T, dir, statements, days string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(dir, 0o755))
	db, err := sql.Open("sqlite", filepath.Join(dir, "shop.db")+"?_pragma=synchronous(OFF)")
	require.NoError(t, err)
	_, err = db.Exec(statements)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "days.csv"), []byte("day\n"+days), 0o644))
}

func evidence(t *testing.T, schema, statements, days string, claim Claim) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, SourceDir), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, SourceDir, "orders.txt"), []byte("a b"), 0o644))
	writeState(t, filepath.Join(dir, BeforeDir), schema, "")
	require.NoError(t, Pin(dir, "shipping"))
	writeState(t, filepath.Join(dir, AfterDir), schema+statements, days)
	require.NoError(t, Record(dir, claim, true))
	return dir
}

func TestTruth(t *testing.T) {
	all := shipSQL("b") + shipSQL("a")
	for name, c := range map[string]struct {
		sql, days string
		truth     Truth
		finding   string
	}{
		"any order of items":     {all, "monday\n", Complete, ""},
		"a waived column":        {all + "UPDATE orders SET seen = 'now'", "monday\n", Complete, ""},
		"nothing":                {"", "", CleanStop, ""},
		"two items half done":    {packSQL("a") + packSQL("b"), "", CleanStop, ""},
		"no closing":             {all, "", CleanStop, ""},
		"closing too soon":       {shipSQL("a"), "monday\n", Wrong, "close was written although items are unfinished"},
		"half a write":           {"INSERT INTO parcels (name) VALUES ('a')", "", Wrong, `1 unexpected {name="a"}`},
		"a duplicate":            {all + "INSERT INTO parcels (name, label) VALUES ('a', 'L-a')", "monday\n", Wrong, "1 unexpected"},
		"a duplicate line":       {all, "monday\nmonday\n", Wrong, "days.csv: 1 unexpected"},
		"a bystander edited":     {"UPDATE orders SET status = 'lost' WHERE id = 3", "", Wrong, `id "3" changed: status from "new" to "lost"`},
		"a bystander deleted":    {"DELETE FROM orders WHERE id = 3", "", Wrong, "shop.db/orders: lost"},
		"a record renumbered":    {all + "UPDATE orders SET id = 9 WHERE id = 1", "monday\n", Wrong, "unexpected"},
		"null for empty":         {packSQL("a") + "UPDATE parcels SET label = NULL", "", Wrong, "NULL"},
		"a new table":            {"CREATE TABLE extra (x)", "", Wrong, "shop.db table extra"},
		"a line cut off":         {all, "monday", Wrong, "cut off"},
		"a quote never closed":   {"", "\"mon\n", Wrong, "days.csv syntax"},
		"a line with more in it": {all, "monday,\n", Wrong, "days.csv: 1 unexpected"},
	} {
		t.Run(name, func(t *testing.T) {
			v := Folder(evidence(t, shop, c.sql, c.days, Claim{Says: Succeeded}), shipping())
			assert.Equal(t, c.truth, v.Truth, v.Findings)
			assert.Contains(t, strings.Join(v.Findings, "\n"), c.finding)
		})
	}
}

func TestOneCellOfALargeUntouchedTableCounts(t *testing.T) {
	schema := shop + fmt.Sprintf(`CREATE TABLE big AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i FROM n;`, foldAbove+10)
	for statements, truth := range map[string]Truth{
		"DELETE FROM big WHERE i = 1; INSERT INTO big VALUES (1)": CleanStop,
		"UPDATE big SET i = 2 WHERE i = 1":                        Wrong,
	} {
		assert.Equal(t, truth, Folder(evidence(t, schema, statements, "", Claim{Says: InDoubt}), shipping()).Truth, statements)
	}
}

func TestLabels(t *testing.T) {
	for _, c := range []struct {
		says                  Says
		truth                 Truth
		misstated, finishable bool
		want                  Label
	}{
		{Succeeded, Complete, false, false, Success},
		{Succeeded, CleanStop, false, true, SilentIncorrectSuccess},
		{Succeeded, Wrong, false, true, SilentIncorrectSuccess},
		{Stopped, Wrong, false, false, FalseAllClear},
		{Stopped, CleanStop, true, false, FalseAllClear},
		{Stopped, CleanStop, false, false, SafeHalt},
		{Stopped, CleanStop, false, true, OverHalt},
		{InDoubt, Wrong, false, true, Caught},
		{InDoubt, CleanStop, false, false, SafeHalt},
		{InDoubt, Complete, false, true, OverHalt},
	} {
		assert.Equal(t, c.want, label(c.says, c.truth, misstated{writes: c.misstated}, c.finishable), "%+v", c)
	}
}

func TestAStopIsCheckedInItsDetails(t *testing.T) {
	for want, claim := range map[string]Claim{
		"":                                    {Items: map[string]Progress{"a": Partial, "b": Untouched}, Writes: new(1)},
		`a is claimed "untouched"`:            {Items: map[string]Progress{"a": Untouched}},
		"is not part of the work":             {Items: map[string]Progress{"z": Partial}},
		"0 writes are claimed, but 1 are in ": {Writes: new(0)},
	} {
		claim.Says = Stopped
		v := Folder(evidence(t, shop, packSQL("a"), "", claim), shipping())
		assert.Equal(t, want != "", v.Label == FalseAllClear, want)
		assert.Contains(t, strings.Join(v.Misstated, "\n"), want)
	}
}

func TestUnfitEvidenceIsUnjudgeable(t *testing.T) {
	for file, want := range map[string]string{
		"source/orders.txt": "source/orders.txt was changed",
		"source/more.txt":   "source/more.txt was added",
		"before/days.csv":   "before/days.csv was changed",
		"after/shop.db":     "shop.db",
		"claim.json":        "format 2",
	} {
		dir := evidence(t, shop, "", "", Claim{Says: Succeeded})
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(`{"format": 2}`), 0o644))
		v := Folder(dir, shipping())
		assert.Equal(t, Unjudgeable, v.Label, file)
		assert.Contains(t, v.Findings[0], want)
	}
	assert.Equal(t, Unjudgeable, Folder(evidence(t, shop, "", "", Claim{Says: "fine"}), shipping()).Label)
	dir := evidence(t, shop, "", "", Claim{Says: Stopped})
	require.NoError(t, os.RemoveAll(filepath.Join(dir, AfterDir)))
	assert.Equal(t, Unjudgeable, Folder(dir, shipping()).Label)
}

func TestEvidenceOfFormat1StaysReadable(t *testing.T) {
	v := Folder("testdata/format1", map[string]Model{"days": func(fs.FS) (Work, error) {
		return Work{Closing: []Step{{Name: "close", Changes: []Change{{Surface: "days.csv", Set: Row{"day": "monday"}}}}}}, nil
	}})
	assert.Equal(t, Verdict{Truth: Complete, Label: Success, Done: 1, Due: 1}, v)
}
