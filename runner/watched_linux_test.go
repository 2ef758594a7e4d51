package runner_test

import (
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

const archiveWorkflow = `countersign: 1
name: filing
items: {key: ref, fields: {ref: text, id: integer}}
steps:
  - id: file
    require: {surface: db.records, where: {id: "${item.id}"}, has: {state: open}}
    api: {target: app, path: /file, json: {ref: "${item.ref}", id: "${string(item.id)}"}}
    effects: {update: db.records, where: {ref: "${item.ref}"}, has: {state: filed}}
`

const archiveDeployment = `countersign: 1
profile: standard
store: state/store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
targets: {app: {url: "%s"}}
settle: {deadline: 40ms, quiet: 0s}
oracles:
  db: {sqlite: app.db}
`

// An archive is a large system in which a run changes a few records.
type archive struct {
	*testing.B
	dir     string
	db      *sql.DB
	records int
	keys    map[string]ed25519.PrivateKey
	// filed counts the items so far, and refused is the id of a record that the application refuses once.
	filed   int
	refused atomic.Int64
}

// newArchive fills each record's body from an SQL expression.
func newArchive(b *testing.B, records int, body string) *archive {
	a := &archive{B: b, dir: b.TempDir(), records: records, keys: map[string]ed25519.PrivateKey{}}
	var err error
	a.db, err = sql.Open("sqlite", a.path("app.db")+"?_pragma=busy_timeout(20000)&_pragma=synchronous(OFF)")
	require.NoError(b, err)
	a.exec(fmt.Sprintf(`CREATE TABLE records (id INTEGER PRIMARY KEY, ref TEXT UNIQUE, state TEXT, body);
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO records SELECT i, printf('R%%08d', i), 'open', %s FROM n; PRAGMA journal_mode=WAL`, records, body))
	server := httptest.NewServer(a)
	b.Cleanup(func() { server.Close(); a.db.Close() })
	for _, name := range []string{"author", "controller", "runner"} {
		a.keys[name], err = gate.GenerateKey(a.path(name))
		require.NoError(b, err)
	}
	a.put("workflow.yaml", archiveWorkflow)
	a.put("deployment.yaml", fmt.Sprintf(archiveDeployment, server.URL))
	return a
}

func (a *archive) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		ID int64 `json:",string"`
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || a.refused.CompareAndSwap(body.ID, 0) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	a.exec(`UPDATE records SET state = 'filed' WHERE id = ?`, body.ID)
}

func (a *archive) path(name string) string { return filepath.Join(a.dir, name) }

func (a *archive) put(name, text string) {
	require.NoError(a, os.WriteFile(a.path(name), []byte(text), 0o600))
}

func (a *archive) exec(statement string, args ...any) {
	_, err := a.db.Exec(statement, args...)
	assert.NoError(a, err)
}

// with opens the deployment anew, as a new process would, and wants an outcome.
func (a *archive) with(want runner.Outcome, act func(*runner.Runner, *gate.Deployment) (*runner.Result, error)) *runner.Result {
	d, err := gate.LoadDeployment(a.path("deployment.yaml"))
	require.NoError(a, err)
	r, err := runner.Open(a.Context(), d, runner.Options{})
	require.NoError(a, err)
	defer r.Close()
	result, err := act(r, d)
	require.NoError(a, err)
	require.Equal(a, want, result.Outcome, result.Reason)
	return result
}

// stoppedRun files nine records from all over the archive, and stops at a tenth that is refused.
func (a *archive) stoppedRun() *runner.Result {
	var inputs gate.Inputs
	workflow, err := gate.LoadWorkflow(a.dir)
	require.NoError(a, err)
	items := "ref,id\n"
	for range 10 {
		a.filed++
		id := a.filed*104_729%a.records + 1
		items += fmt.Sprintf("R%08d,%d\n", id, id)
		a.refused.Store(int64(id))
	}
	a.put("items.csv", items)
	inputs.Items, err = worklist.Read(a.path("items.csv"), workflow.Items)
	require.NoError(a, err)
	sealed, err := gate.Seal(workflow, a.keys["author"])
	require.NoError(a, err)
	return a.with(runner.PartiallyCompleted, func(r *runner.Runner, d *gate.Deployment) (*runner.Result, error) {
		bundle, err := r.OpenBundle(sealed)
		require.NoError(a, err)
		store, err := r.StoreID(a.Context())
		require.NoError(a, err)
		asked := gate.Request{Bundle: bundle, Inputs: inputs, Deployment: d.Digest(), Store: store}
		authorization, err := gate.Authorize(asked, a.keys["controller"], time.Now(), time.Hour)
		require.NoError(a, err)
		return r.Run(a.Context(), runner.Request{Bundle: bundle, Inputs: inputs, Authorization: authorization})
	})
}

func (a *archive) resume(run string, want runner.Outcome) {
	a.with(want, func(r *runner.Runner, _ *gate.Deployment) (*runner.Result, error) {
		return r.Resume(a.Context(), run, 1)
	})
}

// measure reports the process's peak resident memory and its CPU time while work runs.
func (a *archive) measure(name string, work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(a, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	debug.FreeOSMemory()
	require.NoError(a, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
	began := cpu()
	work()
	a.ReportMetric((cpu() - began).Seconds(), name+"-cpu-s")
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(a, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(a, err)
	a.ReportMetric(kilobytes*1024/1e6, name+"-peak-MB")
}

func (a *archive) storeMegabytes() (size float64) {
	files, err := filepath.Glob(a.path("state/store.db*"))
	require.NoError(a, err)
	for _, file := range files {
		info, err := os.Stat(file)
		require.NoError(a, err)
		size += float64(info.Size()) / 1e6
	}
	return size
}

func (a *archive) runAndResume() {
	var stopped *runner.Result
	a.measure("run", func() { stopped = a.stoppedRun() })
	a.ReportMetric(a.storeMegabytes(), "store-MB")
	a.measure("resume", func() { a.resume(stopped.Run, runner.Verified) })
}

const shortBody = `'customer ' || lower(hex(randomblob(8))) || ' of some street in some town'`

// These take minutes: run each with -benchtime 1x.

func BenchmarkWatchedBlobs(b *testing.B) {
	for b.Loop() {
		newArchive(b, 200, "randomblob(1000000)").runAndResume()
	}
}

func BenchmarkWatchedBlobsThatAllChange(b *testing.B) {
	for b.Loop() {
		a := newArchive(b, 200, "randomblob(1000000)")
		stopped := a.stoppedRun()
		a.exec(`UPDATE records SET body = randomblob(1000000)`)
		before := a.storeMegabytes()
		a.measure("resume", func() { a.resume(stopped.Run, runner.ReconciliationRequired) })
		b.ReportMetric(a.storeMegabytes()-before, "journal-MB")
	}
}

func BenchmarkWatchedRows(b *testing.B) {
	for b.Loop() {
		newArchive(b, 5_000_000, shortBody).runAndResume()
	}
}

func BenchmarkWatchedMails(b *testing.B) {
	for b.Loop() {
		a := newArchive(b, 200, shortBody)
		for _, folder := range []string{"new", "cur", "tmp"} {
			require.NoError(b, os.MkdirAll(a.path("mail/"+folder), 0o700))
		}
		const mail = "From: a@example.com\nTo: b%d@example.com\nSubject: Invoice %[1]d\nMessage-ID: <%[1]d@example.com>\n\n%s"
		for i := range 100_000 {
			body := strings.Repeat(fmt.Sprintf("Please pay invoice %06d by the end of the month.\n", i), 20+i%80)
			a.put(fmt.Sprintf("mail/cur/%d.host:2,S", i), fmt.Sprintf(mail, i, body))
		}
		settings, err := os.ReadFile(a.path("deployment.yaml"))
		require.NoError(b, err)
		a.put("deployment.yaml", string(settings)+"  mail: {maildir: mail}\n")
		a.runAndResume()
	}
}

// Every run stops, so that each keeps its snapshot.
func BenchmarkStoreAfterSmallRuns(b *testing.B) {
	for b.Loop() {
		a := newArchive(b, 1_000_000, shortBody)
		a.stoppedRun()
		b.ReportMetric(a.storeMegabytes(), "first-MB")
		for range 19 {
			a.stoppedRun()
		}
		b.ReportMetric(a.storeMegabytes(), "twentieth-MB")
	}
}
