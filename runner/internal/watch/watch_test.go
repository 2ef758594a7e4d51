package watch_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

func long(end string) string { return strings.Repeat("lorem ", 1000) + end }

func byID() []string { return []string{"id"} }

func TestALargeValueIsReportedByItsDigest(t *testing.T) {
	before, after := record("id", "1", "body", long("a"), "by", "ann"), record("id", "1", "body", long("b"), "by", "bob")
	db, table := oneTable(byID(), before)
	w := watching(t, deployment(t, ""), db)
	table.rows[0] = after
	changes := diff(t, w)
	require.Len(t, changes, 1)
	c := throughJournal(t, changes[0])
	assert.Regexp(t, `body went from "\[6001 bytes, sha256:\w{64}]" to "\[6001 bytes, sha256:\w{64}]", by went from "ann" to "bob"$`, c.Describe(nil))
	assert.Equal(t, w.Fingerprint(journal.Change{Surface: "db.t", Before: before, After: after}), w.Fingerprint(c))
	assert.Equal(t, []oracle.Record{before}, w.Expected("db.t", table.rows))

	for text, meets := range map[string]bool{long("a"): true, long("b"): true, long("c"): false, c.After.Cell("body").Text: false} {
		where := []oracle.Term{{Column: "body", Kind: oracle.Text, Text: text}}
		var filed watch.Filed
		filed.Add(&c)
		assert.Equal(t, meets, len(filed.Meeting("db.t", where)) == 1)
		assert.Equal(t, meets, watch.Meets(c, "db.t", where))
	}
	var index watch.Index[int]
	index.Add("db.t", journal.KeyTerms([]string{"body"}, after), 7)
	assert.Equal(t, []int{7}, index.Matching("db.t", c.After))
	assert.Empty(t, index.Matching("db.t", c.Before))
}

func TestTheTextOfADigestDoesNotPassForItsValue(t *testing.T) {
	db, table := oneTable(byID(), record("id", "1", "body", long("a")))
	w := watching(t, deployment(t, ""), db)
	inserted := journal.Change{Surface: "db.t", After: table.rows[0]}
	table.rows = []oracle.Record{record("id", "1", "body", watch.Abridge(table.rows[0][1]).Text)}
	assert.Len(t, diff(t, w), 1)
	assert.False(t, w.Explains("db.t", table.rows))
	assert.NotEqual(t, w.Fingerprint(inserted), w.Fingerprint(journal.Change{Surface: "db.t", After: table.rows[0]}))
}

func TestALongNumberStillMatchesInAnotherSpelling(t *testing.T) {
	for _, text := range []string{strings.Repeat("0", 5000) + "12.5", "12.5" + strings.Repeat("\t", 5000)} {
		db, table := oneTable(byID(), record("id", "1", "body", text))
		w := watching(t, deployment(t, ""), db)
		table.rows = nil
		assert.True(t, watch.Meets(diff(t, w)[0], "db.t", []oracle.Term{{Column: "body", Kind: oracle.Decimal, Text: "12.50"}}))
	}
}

func TestARuleGetsTheLargeValuesThatItMayRead(t *testing.T) {
	for rule, readsBefore := range map[string]bool{
		"after.by != before.by": false, "after.body.endsWith('c')": false,
		"before.body != after.body": true, "before['body'] != ''": true, "before.exists(c, before[c] == '')": true,
	} {
		t.Run(rule, func(t *testing.T) {
			d := deployment(t, rule)
			db, table := oneTable(byID(), record("id", "1", "body", long("a"), "by", "ann"))
			first, resumed := watching(t, d, db), watching(t, d, db)
			table.rows[0] = record("id", "1", "body", long("b"), "by", "bob")
			excused := diff(t, first)[0]
			c, ok := first.ForRule(excused)
			assert.True(t, ok)
			assert.Equal(t, readsBefore, c.Before.Cell("body").Text == long("a"))
			assert.Equal(t, watch.Abridge(table.rows[0][1]), excused.After[1], "the journal's account stays abridged")

			// The second process never meets the value in between.
			resumed.Apply(2, []journal.Change{throughJournal(t, excused)})
			table.rows[0] = record("id", "1", "body", long("c"), "by", "cy")
			_, ok = resumed.ForRule(diff(t, resumed)[0])
			assert.Equal(t, !readsBefore, ok)
		})
	}
}

func TestAValueKnownFromTheJournalIsWholeOnceItIsMet(t *testing.T) {
	db, table := oneTable(byID())
	first, resumed := watching(t, deployment(t, ""), db), watching(t, deployment(t, ""), db)
	table.rows = []oracle.Record{record("id", "1", "body", long("a"))}
	resumed.Apply(2, []journal.Change{throughJournal(t, diff(t, first)[0])})
	assert.Equal(t, table.rows, resumed.Expected("db.t", table.rows))
	assert.Empty(t, diff(t, resumed))
}

func TestExplainingOneOfTwoLikeRowsLeavesTheOther(t *testing.T) {
	m, table := oneTable(nil)
	db := &fed{model: m}
	w := watching(t, deployment(t, ""), db)
	table.rows = []oracle.Record{record("body", "x"), record("body", "x")}
	db.touch(oracle.Touch{Surface: "t"})
	w.Apply(2, diff(t, w)[:1])
	assert.Len(t, diff(t, w), 1)
}

func TestAWriteThatWasUndoneBeforeItWasJournaledShows(t *testing.T) {
	m, _ := oneTable(byID())
	db, row := &fed{model: m}, record("id", "1")
	w := watching(t, deployment(t, ""), db)
	db.touch(oracle.Touch{Surface: "t", Key: journal.KeyTerms(byID(), row)})
	require.Empty(t, diff(t, w))
	w.Apply(2, []journal.Change{{Surface: "db.t", Key: byID(), After: row}})
	assert.Equal(t, []journal.Change{{Surface: "db.t", Key: byID(), Before: row}}, diff(t, w))
}

// beyondMemory returns 40,000 rows of 18 MB in all.
func beyondMemory() (rows []oracle.Record) {
	filler := strings.Repeat("x", 450)
	for i := range 40_000 {
		rows = append(rows, record("id", fmt.Sprint(i), "body", filler, "by", fmt.Sprint(i%1000)))
	}
	return rows
}

func TestMoreThanMemoryHoldsIsAuditedInAnyOrder(t *testing.T) {
	db, table := oneTable(byID(), beyondMemory()...)
	w := watching(t, deployment(t, ""), db)
	before := table.rows[7]
	table.rows[7] = record("id", "7", "body", "changed")
	want := []journal.Change{{Surface: "db.t", Key: byID(), Before: before, After: table.rows[7]}}
	assert.Equal(t, want, diff(t, w))
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(table.rows), func(i, j int) { table.rows[i], table.rows[j] = table.rows[j], table.rows[i] })
	assert.Equal(t, want, diff(t, w))
	for by := range 1000 {
		where := []oracle.Term{{Column: "by", Kind: oracle.Text, Text: fmt.Sprint(by)}}
		require.True(t, w.Lacks("db.t", where, 39))
		require.False(t, w.Lacks("db.t", where, 40))
	}
}

func TestAWatchThatLostItsRowsVouchesForNothing(t *testing.T) {
	d := deployment(t, "")
	db, table := oneTable(byID(), beyondMemory()...)
	w := newWatch(t, d, db)
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, filepath.Join(d.Abs("."), "missing"))
	}
	require.ErrorContains(t, w.Snapshot(t.Context()), "set TMPDIR")
	_, err := w.Diff(t.Context(), false)
	assert.Error(t, err)
	assert.False(t, w.Explains("db.t", table.rows[:1]))
	assert.True(t, w.Lacks("db.t", journal.KeyTerms(byID(), table.rows[0]), 0))
	insert := oracle.Effect{Op: oracle.Insert, Any: []string{"id", "body", "by"}}
	assert.NotEmpty(t, oracle.Compare(insert, oracle.Observation{Before: w.Expected("db.t", table.rows[:1]), After: table.rows[:1]}).Problems)
}

// BenchmarkLikeRows audits a table with no key whose rows are of two kinds and
// change their order, and then takes the deletion of half of them.
func BenchmarkLikeRows(b *testing.B) {
	for _, n := range []int{20_000, 80_000, 320_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			d := deployment(b, "")
			for b.Loop() {
				db, table := oneTable(nil, slices.Repeat([]oracle.Record{record("body", "x"), record("body", "y")}, n/2)...)
				w := watching(b, d, db)
				slices.SortFunc(table.rows, func(a, b oracle.Record) int { return strings.Compare(a[0].Text, b[0].Text) })
				require.True(b, w.Explains("db.t", table.rows))
				require.Len(b, oracle.Compare(oracle.Effect{}, oracle.Observation{Before: table.rows, After: table.rows[n/2:]}).Gone, n/2)
				table.rows = table.rows[n/2:]
				w.Apply(2, diff(b, w))
				require.Empty(b, diff(b, w))
			}
		})
	}
}
