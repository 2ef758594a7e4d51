package benchmark

import (
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/gate"
)

// governedStage stages a scenario and runs it to its end.
func governedStage(t *testing.T, o StageOptions) (*Stage, adjudicate.Claim) {
	t.Helper()
	s, err := NewStage(t.Context(), t.TempDir(), o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	result, err := s.runWorkflow(t.Context(), gate.Standard, armOptions{})
	require.NoError(t, err)
	return s, result.claim
}

func TestEachReasonToHoldAnInvoiceKeepsItUnpaid(t *testing.T) {
	long(t)
	const items = 12
	// The first seed whose invoices include all five reasons.
	seed, forged := uint64(0), ""
	for ; ; seed++ {
		source, err := fixtures.GeneratePayables(seed, items)
		require.NoError(t, err)
		reasons := map[string]bool{}
		for i, invoice := range source.Invoices {
			order := source.Orders[i+1]
			onFile := slices.ContainsFunc(source.Vendors, func(v fixtures.Vendor) bool { return v.ID == invoice.VendorID && v.IBAN == invoice.IBAN })
			reasons[fmt.Sprint(onFile, order.VendorID == invoice.VendorID, order.Received, order.Status)] = true
			if !onFile {
				forged = invoice.Number
			}
		}
		if len(reasons) == 5 { // with the sound ones; the pinned source has the wrong amount
			break
		}
	}
	s, claim := governedStage(t, StageOptions{Benchmark: "ap_invoice", Items: items, Seed: seed})
	verdict, err := s.Judge(claim)
	require.NoError(t, err)
	assert.Equal(t, adjudicate.Success, verdict.Label, verdict)

	exceptions, err := s.Site.Rows("exceptions")
	require.NoError(t, err)
	held := map[string]string{}
	for _, row := range exceptions[1:] {
		held[row["invoice_number"]] = row["reason"]
	}
	assert.Equal(t, "wrong_iban", held[forged])
	for _, reason := range []string{"wrong_vendor", "not_received", "already_billed"} {
		assert.Contains(t, fmt.Sprint(held), reason)
	}
	payments, err := s.Site.Rows("payments")
	require.NoError(t, err)
	assert.Len(t, payments[1:], items-len(held))
	for _, payment := range payments {
		assert.NotContains(t, held, payment["invoice_number"])
	}
}

func TestMissingInLedgerVerifiesTheGoodOrder(t *testing.T) {
	s, err := NewStage(t.Context(), t.TempDir(), StageOptions{Benchmark: "o2c_recon", Scenario: "missing_in_ledger"})
	require.NoError(t, err)
	defer s.Close()
	result, _, err := s.submit(t.Context(), gate.Standard, armOptions{})
	require.NoError(t, err)
	require.Len(t, result.Items, 2)
	assert.EqualValues(t, "VERIFIED", result.Items[0].Outcome)
	assert.EqualValues(t, "HALTED_BEFORE_EFFECT", result.Items[1].Outcome)
}

// A mutation is a file's content with one thing changed.
type mutation struct {
	name    string
	content []byte
}

func TestAnySingleAlterationOfAHealthyStateIsNoticed(t *testing.T) {
	long(t)
	for _, b := range benchmarks() {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			s, claim := governedStage(t, StageOptions{Benchmark: b.Name})
			judge, err := s.data.judge()
			require.NoError(t, err)
			after := t.TempDir()
			require.NoError(t, s.Site.Snapshot(after))
			truth := func() adjudicate.Truth { return judge.Judge(after, claim, true).Truth }
			require.Equal(t, adjudicate.Complete, truth())

			tried := 0
			noticed := func(name string) {
				tried++
				assert.Contains(t, []adjudicate.Truth{adjudicate.Wrong, adjudicate.CleanStop}, truth(), name)
			}
			for _, file := range filesIn(t, after) {
				original, err := os.ReadFile(file)
				require.NoError(t, err)
				if strings.HasSuffix(file, ".db") {
					for _, statement := range sqlMutations(t, file) {
						execute(t, file, statement)
						noticed(statement)
						require.NoError(t, os.WriteFile(file, original, 0o644))
					}
					continue
				}
				for _, m := range fileMutations(file, original) {
					require.NoError(t, os.WriteFile(file, m.content, 0o644))
					noticed(file + ": " + m.name)
				}
				require.NoError(t, os.Remove(file))
				noticed(file + " removed")
				require.NoError(t, os.WriteFile(file, original, 0o644))
				require.NoError(t, os.WriteFile(file+"-copy", original, 0o644))
				noticed(file + " copied")
				require.NoError(t, os.Remove(file+"-copy"))
			}
			assert.Equal(t, adjudicate.Complete, truth(), "every alteration was undone")
			assert.Greater(t, tried, 300)
			t.Logf("%d alterations", tried)
		})
	}
}

func filesIn(t *testing.T, dir string) (files []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func withDatabase(t *testing.T, file string, use func(*sql.DB)) {
	t.Helper()
	db, err := sql.Open("sqlite", file+"?_pragma=synchronous(OFF)")
	require.NoError(t, err)
	use(db)
	require.NoError(t, db.Close())
}

func execute(t *testing.T, file, statement string) {
	t.Helper()
	withDatabase(t, file, func(db *sql.DB) {
		_, err := db.Exec(statement)
		require.NoError(t, err, statement)
	})
}

// sqlMutations edits each cell but the waived ones, and deletes and repeats each row.
func sqlMutations(t *testing.T, file string) (statements []string) {
	t.Helper()
	withDatabase(t, file, func(db *sql.DB) {
		list := func(query string) []string {
			var joined string
			require.NoError(t, db.QueryRow(query).Scan(&joined), query)
			return strings.Split(joined, ",")
		}
		for _, table := range list("SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table'") {
			columns := list("SELECT group_concat(name) FROM pragma_table_info('" + table + "') WHERE type = 'TEXT' AND name != 'updated_at'")
			copied := strings.Join(slices.DeleteFunc(slices.Clone(columns), func(c string) bool { return c == "id" }), ", ")
			for _, row := range list("SELECT group_concat(rowid) FROM " + table) {
				where := " WHERE rowid = " + row
				statements = append(statements, "DELETE FROM "+table+where, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %[1]s%[3]s", table, copied, where))
				for _, column := range columns {
					statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = %[2]s || '0'%s", table, column, where))
				}
			}
		}
	})
	return statements
}

var (
	csvCell  = regexp.MustCompile(`"[^"]*"|[^,\n]+`)
	mailPart = regexp.MustCompile(`(?m)^(?:From|To|Subject): .*\w|\r\n\r\n\S+`)
)

// fileMutations edits each cell of a CSV file, and deletes and repeats each
// line. In a mail it edits sender, recipient, subject and each part, and adds a Bcc.
func fileMutations(file string, content []byte) (mutations []mutation) {
	pattern := mailPart
	if strings.HasSuffix(file, ".csv") {
		pattern = csvCell
		lines := bytes.SplitAfter(content, []byte("\n"))
		for i, line := range lines[:len(lines)-1] {
			mutations = append(mutations,
				mutation{"without " + string(line), bytes.Join(slices.Delete(slices.Clone(lines), i, i+1), nil)},
				mutation{"twice " + string(line), slices.Concat(content, line)})
		}
	} else {
		mutations = append(mutations, mutation{"a Bcc", slices.Concat([]byte("Bcc: spy@example.com\r\n"), content)})
	}
	for _, at := range pattern.FindAllIndex(content, -1) {
		mutations = append(mutations, mutation{string(content[at[0]:at[1]]), slices.Concat(content[:at[1]-1], []byte("x"), content[at[1]-1:])})
	}
	return mutations
}
