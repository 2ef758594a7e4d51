package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/examples/refunds"
	"github.com/countersign/countersign/fixtures"
)

// A reportedRun is the tutorial's project with its shop running.
type reportedRun struct {
	*testing.T
	dir string
}

// newReportedRun takes pairs of old and new text for the deployment.
func newReportedRun(t *testing.T, fault string, edits ...string) reportedRun {
	t.Parallel()
	r := reportedRun{t, t.TempDir()}
	require.NoError(t, refunds.Create(r.dir))
	var options fixtures.Options
	if fault != "" {
		f, err := fixtures.ParseFault(fault)
		require.NoError(t, err)
		options.Faults = append(options.Faults, f)
	}
	shop, err := fixtures.Open(r.dir, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, shop.Close()) })
	edits = append(edits, "http://127.0.0.1:8080", shop.URLs()[fixtures.Shop], "{env: SHOP_TOKEN}", "none",
		"timeout: 1s", "timeout: 1m", "deadline: 1s", "deadline: 200ms", "quiet: 300ms", "quiet: 1ms")
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "deployment.yaml"), []byte(strings.NewReplacer(edits...).Replace(r.file("deployment.yaml"))), 0o644))
	return r
}

func (r reportedRun) file(name string) string {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	require.NoError(r, err)
	return string(data)
}

// do runs a command line in which @ is the project's folder, and returns all that it printed.
func (r reportedRun) do(code int, line string) string {
	r.Helper()
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "@", r.dir)
	}
	var stdout, stderr strings.Builder
	got := (&app{stdout: &stdout, stderr: &stderr}).main(r.Context(), args)
	require.Equal(r, code, got, "%s\n%s%s", line, &stdout, &stderr)
	return stdout.String() + stderr.String()
}

// run seals, authorizes and runs the three refunds into @/out, and returns the run's ID.
func (r reportedRun) run(code int, sealFlags string) string {
	const job = " @/b --deployment @/deployment.yaml --items @/items.csv "
	r.do(0, "seal @ --key @/keys/author.key --out @/b "+sealFlags)
	r.do(0, "authorize"+job+"--key @/keys/controller.key --out @/a")
	r.do(code, "run"+job+"--auth @/a --out @/out")
	var result struct{ Run string }
	require.NoError(r, json.Unmarshal([]byte(r.file("out/result.json")), &result))
	return result.Run
}

func TestReportOfAVerifiedRun(t *testing.T) {
	r := newReportedRun(t, "")
	r.run(0, "")
	assert.Equal(t, r.file("out/report.html"), r.do(0, "report @/out"), "the command makes the page that was signed")
	assert.Contains(t, r.do(0, "report @/out --format md"), "| Verified | 3 | 1,213.49 |")
	assert.Contains(t, r.do(0, "report @/out --format csv"), `,A-2,VERIFIED,,false,3,3,A-2,"Acme, Inc.",1200.00,`)
	assert.Contains(t, r.do(0, "report @/out --out @/out/junit.xml"), "Wrote ")
	assert.Contains(t, r.file("out/junit.xml"), `tests="4" failures="0"`)
	var answer struct{ Report string }
	require.NoError(t, json.Unmarshal([]byte(r.do(0, "report @/out --format md --json")), &answer))
	assert.Contains(t, answer.Report, "# All 3 items are done and verified")

	assert.Contains(t, r.do(0, "report @/out --format md"), "| db.refunds | amount | 3 | 1,213.49 |")
	assert.Contains(t, r.do(0, "report @/out --item A-2 --format md"), "Action: POST /orders/A-2/refund")
	assert.Contains(t, r.do(1, "report @/out --item A2 --out @/item.html"), `did you mean "A-2"?`)
	assert.NoFileExists(t, filepath.Join(r.dir, "item.html"))
	assert.Contains(t, r.file("out/report.html"), strings.Fields(r.file("out/checkpoint.txt"))[0]+", size ")
	assert.Contains(t, r.do(2, "report @/out --out @/out/checkpoint.txt"), "signed evidence")
	assert.Contains(t, r.do(2, "report @/out --out @/out/report.html"), "signed evidence")
	assert.Contains(t, r.do(2, "report @/out --format csv --out @/out/../out/result.json"), "signed evidence")
	assert.Contains(t, r.do(1, "report @/out --out @/keys"), "is not a plain file")
	r.do(0, "verify @/out --key @/keys/runner.pub")

	r.do(3, "run @/b --deployment @/deployment.yaml --items @/items.csv --auth @/a --out @/again")
	refused := r.do(0, "report @/again --format md")
	assert.Contains(t, refused, "# The run was refused, and nothing was sent")
	assert.Contains(t, refused, "| Not started | 3 | 1,213.49 |")
}

func TestReportOfADoubtAndItsDecision(t *testing.T) {
	r := newReportedRun(t, "wrong_value.refunds.amount@refund:A-2")
	run := r.run(5, "")
	summary := r.do(0, "report @/out --format md")
	for _, words := range []string{"# A system does not hold what was intended", "| In doubt | 2 | 1,212.50 |", "awaiting a clean audit | 1 | 12.50 |", "| Not started | 1 | 0.99 |"} {
		assert.Contains(t, summary, words)
	}
	assert.Regexp(t, `<td>1200.00</td>\s*<td class="wrong">\d`, r.file("out/report.html"))

	r.do(0, "reconcile "+run+" --deployment @/deployment.yaml --abandon A-2 --reason corrected-by-hand --key @/keys/controller.key")
	r.do(4, "resume "+run+" --deployment @/deployment.yaml --out @/out")
	for _, words := range []string{"Rests on 1 signed decision", "corrected-by-hand", "Run resumed", "Abandoned by decision", "Too much was saved and left in place"} {
		assert.Contains(t, r.file("out/report.html"), words)
	}
}

func TestReportOfAnAcceptedDoubleRefund(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out a deadline")
	}
	r := newReportedRun(t, "duplicate@refund:A-2")
	run := r.run(5, "")
	r.do(0, "reconcile "+run+" --deployment @/deployment.yaml --accept all --reason recovered-later --key @/keys/controller.key")
	r.do(4, "resume "+run+" --deployment @/deployment.yaml --out @/out")
	summary := r.do(0, "report @/out --format md")
	assert.Contains(t, summary, "| db.refunds | amount | 3 | 12.50 | 2,400.00 | 0.00 | 2,412.50 |")
	assert.Equal(t, 2, strings.Count(summary, "Accepted: db.refunds gained a record"))
}

func TestAWrongAmountCorrectedByHandStaysInTheReport(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out a deadline")
	}
	r := newReportedRun(t, "wrong_value.refunds.amount@refund:A-2")
	run := r.run(5, "")
	terminal := r.do(5, "resume "+run+" --deployment @/deployment.yaml --out @/out")
	assert.Contains(t, terminal, "Correct the records by hand")
	assert.NotContains(t, terminal, "--resend")
	assert.Contains(t, r.do(5, "reconcile "+run+" --deployment @/deployment.yaml"), "correct the records by hand")

	db, err := sql.Open("sqlite", filepath.Join(r.dir, "shop", "shop.db"))
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), `UPDATE refunds SET amount = '1200.00' WHERE order_id = 'A-2'`)
	require.NoError(t, errors.Join(err, db.Close()))
	r.do(0, "resume "+run+" --deployment @/deployment.yaml --out @/out")
	top, rest, _ := strings.Cut(r.do(0, "report @/out --format md"), "## What to do next")
	assert.Contains(t, top, "Step refund of item A-2: the system said that it was done, but what was saved differs from what was intended")
	assert.Contains(t, rest, "| db.refunds | amount | 3 | 1,213.49 |")
}

func TestTheReceiptCoversEveryPageOfALargeReport(t *testing.T) {
	if testing.Short() {
		t.Skip("it has 10,001 items")
	}
	r := newReportedRun(t, "")
	var items strings.Builder
	items.WriteString("order_id,customer,amount\n")
	for n := 1; n <= 10_001; n++ {
		fmt.Fprintf(&items, "B-%d,Acme,1.00\n", n)
	}
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "many.csv"), []byte(items.String()), 0o644))
	r.do(0, "seal @ --key @/keys/author.key --out @/b")
	r.do(3, "run @/b --deployment @/deployment.yaml --items @/many.csv --out @/out") // unapproved, and so quick
	assert.True(t, strings.Contains(r.file("out/report.html"), `href="./report-2.html#item10001"`))
	assert.Contains(t, r.do(0, "report @/out --out @/copy.html"), "copy-2.html")
	assert.Contains(t, r.file("copy-2.html"), `href="./copy.html"`)
	assert.Contains(t, r.do(2, "report @/out --format md --out @/out/report-2.html"), "signed evidence")
	require.NoError(t, os.Remove(filepath.Join(r.dir, "out", "report-2.html")))
	assert.Contains(t, r.do(1, "verify @/out --key @/keys/runner.pub"), "report-2.html: it is missing")
}

func TestReportOfARegulatedRun(t *testing.T) {
	r := newReportedRun(t, "", "profile: standard", "profile: regulated\nencryption: {identity: keys/runner.age}\nmask: [item.customer]", `, "*.updated_at"`, ", orders.updated_at, refunds.updated_at")
	r.do(0, "keygen --age @/keys/runner")
	r.run(0, "--encrypt-to @/keys/runner.age.pub")
	for _, format := range []string{"html", "csv", "junit", "md"} {
		assert.NotRegexp(t, `Acme|1,?200\.00`, r.do(0, "report @/out --format "+format))
	}
	r.do(0, "report @/out --identity @/keys/runner.age --out @/full.csv")
	assert.Contains(t, r.file("full.csv"), ",A-2,[masked],1200.00,")
	assert.NotContains(t, r.do(0, "report @/out --identity @/keys/runner.age"), "Acme")
	info, err := os.Stat(filepath.Join(r.dir, "full.csv"))
	require.NoError(t, err)
	if runtime.GOOS != "windows" {
		assert.EqualValues(t, 0o600, info.Mode().Perm())
	}
}
