// Package oracletest is the conformance suite that every kind of oracle passes.
package oracletest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
)

// A Row is one record of the surface under test. Both values are stored as text.
type Row struct{ ID, Value string }

// A System is an oracle on a fresh, empty surface, with the means to change
// that surface as its application would. Each function returns once the change
// is persisted, and fails the test if it cannot be made.
type System struct {
	Oracle  oracle.Oracle
	Surface string
	// ID and Value name the columns that hold a Row.
	ID, Value string

	// Insert adds rows. An ID may be given twice.
	Insert func(rows ...Row)
	// Update sets the value of the row with that ID, in place if it can.
	Update func(Row)
	Delete func(id string)
	// Break makes the surface unreadable until mend is called.
	Break func() (mend func())
}

// Run checks the contract of [oracle.Oracle], and of [oracle.Versioner] where
// the oracle is one. It calls open for each check, and closes the oracle.
func Run(t *testing.T, open func(t *testing.T) System) {
	for _, c := range []struct {
		name  string
		check func(*testing.T, System)
	}{
		{"an empty surface is visited", emptySurface},
		{"text is exact", exactText},
		{"the kind of a term decides", kinds},
		{"every change is seen at once", changes},
		{"a duplicate is not hidden", duplicates},
		{"many records", many},
		{"a surface can be skipped", skipping},
		{"unknown names are errors", unknownNames},
		{"unreadable is never empty", unreadable},
		{"a canceled read is an error", canceled},
		{"concurrent reads", concurrent},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := open(t)
			defer func() { assert.NoError(t, s.Oracle.Close()) }()
			c.check(t, s)
		})
	}
}

// ScanAll returns the records of every surface, by the surface's name.
func ScanAll(t testing.TB, o oracle.Oracle) map[string][]oracle.Record {
	t.Helper()
	all := map[string][]oracle.Record{}
	require.NoError(t, o.Scan(t.Context(), func(s oracle.Surface) func(oracle.Record) {
		assert.NotContains(t, all, s.Name, "a surface is visited once")
		all[s.Name] = nil
		return func(r oracle.Record) { all[s.Name] = append(all[s.Name], slices.Clone(r)) }
	}))
	return all
}

func (s System) rows(records []oracle.Record) []Row {
	var rows []Row
	for _, r := range records {
		rows = append(rows, Row{r.Cell(s.ID).Text, r.Cell(s.Value).Text})
	}
	return rows
}

func (s System) scan(t *testing.T) []Row {
	t.Helper()
	all := ScanAll(t, s.Oracle)
	require.Contains(t, all, s.Surface)
	return s.rows(all[s.Surface])
}

func (s System) find(t *testing.T, where ...oracle.Term) []Row {
	t.Helper()
	found, err := s.Oracle.Find(t.Context(), s.Surface, where)
	require.NoError(t, err)
	return s.rows(found)
}

func (s System) id(text string) oracle.Term {
	return oracle.Term{Column: s.ID, Kind: oracle.Text, Text: text}
}

func (s System) value(kind oracle.Kind, text string) oracle.Term {
	return oracle.Term{Column: s.Value, Kind: kind, Text: text}
}

func ignoreRecords(oracle.Surface) func(oracle.Record) { return func(oracle.Record) {} }

func emptySurface(t *testing.T, s System) {
	surfaces, err := s.Oracle.Surfaces(t.Context())
	require.NoError(t, err)
	var visited []oracle.Surface
	require.NoError(t, s.Oracle.Scan(t.Context(), func(surface oracle.Surface) func(oracle.Record) {
		visited = append(visited, surface)
		return nil
	}))
	assert.ElementsMatch(t, surfaces, visited, "Surfaces and Scan describe the same surfaces")
	assert.Empty(t, s.scan(t))
	assert.Empty(t, s.find(t, s.id("A-1")))

	s.Insert(Row{"A-1", "one"})
	after, err := s.Oracle.Surfaces(t.Context())
	require.NoError(t, err)
	assert.Equal(t, surfaces, after, "a new record does not change a surface's definition")
}

func exactText(t *testing.T, s System) {
	var rows []Row
	for _, text := range []string{
		"000123", "123", "123.0", "1e3", "Zoë Müller", "zoë müller", "Zoe\u0308 Müller", "漢字 😀", "Acme, Inc.",
		`say "no"`, "O'Brien", "x' OR '1'='1", "50%", "a_c", "abc", "a/b?c=d&e#f", "..", `back\slash`, "NULL",
	} {
		rows = append(rows, Row{text, text})
	}
	rows = append(rows, Row{"lines", "one\ntwo"}, Row{"blank", ""})
	s.Insert(rows...)

	assert.ElementsMatch(t, rows, s.scan(t))
	for _, row := range rows {
		assert.Equal(t, []Row{row}, s.find(t, s.id(row.ID)))
		assert.Equal(t, []Row{row}, s.find(t, s.value(oracle.Text, row.Value)))
	}
	assert.Empty(t, s.find(t, s.id("%")))
	assert.Empty(t, s.find(t, s.id("abc"), s.value(oracle.Text, "123")), "every term must hold")
	assert.ElementsMatch(t, rows, s.find(t), "no terms match every record")
}

func kinds(t *testing.T, s System) {
	s.Insert(Row{"short", "12.5"}, Row{"long", "12.50"}, Row{"negative", "-12.5"}, Row{"padded", "007"},
		Row{"whole", "7"}, Row{"huge", "12345678901234567890.01"}, Row{"neighbour", "12345678901234567890.02"},
		Row{"day", "2026-04-03"}, Row{"midnight", "2026-04-03T00:00:00Z"}, Row{"noon", "2026-04-03 12:00:00"},
		Row{"yes", "true"}, Row{"upper", "TRUE"}, Row{"no", "false"}, Row{"zero", "0"}, Row{"word", "twelve"})
	for _, c := range []struct {
		kind oracle.Kind
		text string
		want []string
	}{
		{oracle.Decimal, "12.50", []string{"short", "long"}},
		{oracle.Text, "12.50", []string{"long"}},
		{oracle.Decimal, "-12.500", []string{"negative"}},
		{oracle.Decimal, "12.51", nil},
		{oracle.Decimal, "12345678901234567890.01", []string{"huge"}},
		{oracle.Decimal, "0.00", []string{"zero"}},
		{oracle.Integer, "7", []string{"padded", "whole"}},
		{oracle.Text, "7", []string{"whole"}},
		{oracle.Date, "2026-04-03", []string{"day", "midnight"}},
		{oracle.Bool, "true", []string{"yes", "upper"}},
		{oracle.Bool, "false", []string{"no", "zero"}},
	} {
		var got []string
		for _, row := range s.find(t, s.value(c.kind, c.text)) {
			got = append(got, row.ID)
		}
		assert.ElementsMatch(t, c.want, got, "%s %s", c.kind, c.text)
	}
}

// changes makes edits of equal size in quick succession, which is what a cache
// keyed on size and modification time would miss.
func changes(t *testing.T, s System) {
	version := func() string { return "" }
	versioner, versioned := s.Oracle.(oracle.Versioner)
	if versioned {
		version = func() string {
			token, err := versioner.Version(t.Context())
			require.NoError(t, err)
			return token
		}
	}
	step := func(change func(), want ...Row) {
		t.Helper()
		before := version()
		change()
		if versioned {
			assert.NotEqual(t, before, version(), "a change must change the version")
		}
		assert.ElementsMatch(t, want, slices.Concat(s.find(t, s.id("A-1")), s.find(t, s.id("A-2"))))
		assert.ElementsMatch(t, want, slices.Concat(
			s.find(t, s.value(oracle.Text, "open")), s.find(t, s.value(oracle.Text, "paid"))))
		assert.ElementsMatch(t, want, s.scan(t))
	}
	step(func() { s.Insert(Row{"A-1", "open"}) }, Row{"A-1", "open"})
	step(func() { s.Insert(Row{"A-2", "open"}) }, Row{"A-1", "open"}, Row{"A-2", "open"})
	step(func() { s.Update(Row{"A-1", "paid"}) }, Row{"A-1", "paid"}, Row{"A-2", "open"})
	step(func() { s.Update(Row{"A-1", "open"}) }, Row{"A-1", "open"}, Row{"A-2", "open"})
	step(func() { s.Delete("A-1") }, Row{"A-2", "open"})
	step(func() { s.Delete("A-2") })
}

func duplicates(t *testing.T, s System) {
	row := Row{"A-1", "same"}
	s.Insert(row)
	assert.Len(t, s.find(t, s.id(row.ID)), 1)
	s.Insert(row)
	assert.Equal(t, []Row{row, row}, s.find(t, s.id(row.ID)))
	assert.Equal(t, []Row{row, row}, s.scan(t))
}

func many(t *testing.T, s System) {
	rows := make([]Row, 257)
	for i := range rows {
		rows[i] = Row{fmt.Sprint("A-", i), fmt.Sprint("group ", i%2)}
	}
	rows[100].Value = strings.Repeat("long ", 4000) + "end"
	s.Insert(rows...)
	assert.ElementsMatch(t, rows, s.scan(t))
	assert.Equal(t, rows[256:], s.find(t, s.id("A-256")))
	assert.Len(t, s.find(t, s.value(oracle.Text, "group 1")), 128)
}

func skipping(t *testing.T, s System) {
	s.Insert(Row{"A-1", "one"})
	require.NoError(t, s.Oracle.Scan(t.Context(), func(oracle.Surface) func(oracle.Record) { return nil }))

	found, err := s.Oracle.Find(t.Context(), s.Surface, []oracle.Term{s.id("A-1")})
	require.NoError(t, err)
	require.Equal(t, ScanAll(t, s.Oracle)[s.Surface], found, "Find and Scan spell a record alike")
	clear(found[0])
	assert.Equal(t, []Row{{"A-1", "one"}}, s.find(t, s.id("A-1")), "a found record is the caller's own")
}

func unknownNames(t *testing.T, s System) {
	s.Insert(Row{"A-1", "one"})
	_, err := s.Oracle.Find(t.Context(), "no_such_surface", []oracle.Term{s.id("A-1")})
	require.ErrorIs(t, err, oracle.ErrUnknown)
	assert.ErrorContains(t, err, "no_such_surface")

	surfaces, err := s.Oracle.Surfaces(t.Context())
	require.NoError(t, err)
	for _, surface := range surfaces {
		if surface.Name == s.Surface && surface.Columns != nil {
			_, err = s.Oracle.Find(t.Context(), s.Surface, []oracle.Term{{Column: "no_such_column", Kind: oracle.Text, Text: "x"}})
			require.ErrorIs(t, err, oracle.ErrUnknown)
			assert.ErrorContains(t, err, "no_such_column")
		}
	}
}

func unreadable(t *testing.T, s System) {
	rows := []Row{{"A-1", "one"}}
	s.Insert(rows...)
	require.Equal(t, rows, s.find(t, s.id("A-1")))

	mend := s.Break()
	for _, id := range []string{"A-1", "A-2"} {
		_, err := s.Oracle.Find(t.Context(), s.Surface, []oracle.Term{s.id(id)})
		assert.Error(t, err, "Find %s", id)
	}
	assert.Error(t, s.Oracle.Scan(t.Context(), ignoreRecords), "Scan")

	mend()
	assert.Equal(t, rows, s.find(t, s.id("A-1")), "an oracle stays usable after an error")
	assert.Equal(t, rows, s.scan(t))
}

func canceled(t *testing.T, s System) {
	s.Insert(Row{"A-1", "one"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Oracle.Find(ctx, s.Surface, []oracle.Term{s.id("A-1")})
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, s.Oracle.Scan(ctx, ignoreRecords), context.Canceled)
	assert.Len(t, s.find(t, s.id("A-1")), 1)
}

func concurrent(t *testing.T, s System) {
	s.Insert(Row{"A-0", "one"}, Row{"A-1", "one"}, Row{"A-2", "one"}, Row{"A-3", "one"})
	var readers sync.WaitGroup
	for i := range 4 {
		readers.Go(func() {
			for range 3 {
				found, err := s.Oracle.Find(t.Context(), s.Surface, []oracle.Term{s.id(fmt.Sprint("A-", i))})
				assert.NoError(t, err)
				assert.Len(t, found, 1)
				assert.NoError(t, s.Oracle.Scan(t.Context(), ignoreRecords))
			}
		})
	}
	readers.Wait()
}
