//go:build unix

package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/benchmark/o2c_recon/model"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner"
)

// A fleetSite is the o2c_recon applications, a store on PostgreSQL and a sealed,
// authorized run, which tests drive through the command line alone.
type fleetSite struct {
	t        testing.TB
	dir      string
	server   *pgtest.Server
	database string
	apps     *fixtures.Site
	door     *door
	job      []string
	run      string
}

type fleetSetup struct {
	items   int
	lock    string
	options fixtures.Options
}

const fleetDeployment = `countersign: 1
store: {env: STORE}
key: runner.key
trust: {sealers: [author.pub], approvers: [approver.pub]}
targets:
  ledger: {url: %q, timeout: 2m}
  billing: {url: %q, timeout: 2m}
oracles:
  ledger: {sqlite: live/ledger/ledger.db, ignore: ["*.updated_at"]}
  billing: {sqlite: live/billing/billing.db, ignore: ["*.updated_at"]}
  export: {csv: live/billing/export.csv, key: [order_id]}
  results: {csv: live/billing/results.csv, key: [reference]}
settle: {deadline: 2s, quiet: 10ms}
`

func newFleetSite(t testing.TB, server *pgtest.Server, setup fleetSetup) *fleetSite {
	f := &fleetSite{t: t, dir: t.TempDir(), server: server, database: server.NewDatabase(t), door: &door{}}
	source, err := fixtures.GenerateReceivables(1, setup.items)
	require.NoError(t, err)
	require.NoError(t, source.Create(f.path("live"), f.path("evidence", adjudicate.SourceDir)))
	setup.options.Wrap = f.door.wrap
	f.apps, err = fixtures.Open(f.path("live"), setup.options)
	require.NoError(t, err)
	t.Cleanup(func() {
		f.door.open()
		assert.NoError(t, f.apps.Close())
	})
	require.NoError(t, f.apps.Snapshot(f.path("evidence", adjudicate.BeforeDir)))
	require.NoError(t, adjudicate.Pin(f.path("evidence"), "o2c_recon"))

	workflow, err := os.ReadFile("../../benchmark/o2c_recon/workflow.yaml")
	require.NoError(t, err)
	if setup.lock != "" {
		workflow = bytes.Replace(workflow, []byte("\nitems:\n"), fmt.Appendf(nil, "\nitems:\n  lock: %q\n", setup.lock), 1)
	}
	require.NoError(t, os.CopyFS(f.path("flow"), os.DirFS("../../benchmark/o2c_recon")))
	f.write("flow/workflow.yaml", workflow)
	f.write("deployment.yaml", fmt.Appendf(nil, fleetDeployment, f.apps.URLs()[fixtures.Ledger], f.apps.URLs()[fixtures.Billing]))
	f.write("items.csv", worklistOf(t, source))
	for _, name := range []string{"author", "approver", "runner"} {
		f.exits(0, "keygen", name)
	}
	f.exits(0, "seal", "flow", "--key", "author.key", "--out", "bundle")
	f.job = []string{"bundle", "--deployment", "deployment.yaml", "--items", "items.csv", "--param", "run_date=" + source.RunDate}
	f.exits(0, append([]string{"authorize", "--key", "approver.key", "--out", "auth"}, f.job...)...)
	return f
}

func worklistOf(t testing.TB, source *fixtures.Receivables) []byte {
	booked := map[string]string{}
	for _, entry := range source.Entries {
		booked[entry.OrderID] = entry.Amount
	}
	rows := [][]string{{"order_id", "customer", "billed", "booked", "disposition"}}
	for _, order := range source.Orders {
		disposition := "adjust"
		if booked[order.ID] == order.Amount {
			disposition = "match"
		}
		if order.Exported {
			rows = append(rows, []string{order.ID, order.Customer, order.Amount, booked[order.ID], disposition})
		}
	}
	var file bytes.Buffer
	require.NoError(t, csv.NewWriter(&file).WriteAll(rows))
	return file.Bytes()
}

func (f *fleetSite) path(names ...string) string {
	return filepath.Join(f.dir, filepath.Join(names...))
}

func (f *fleetSite) write(name string, content []byte) {
	require.NoError(f.t, os.WriteFile(f.path(name), content, 0o600))
}

func (f *fleetSite) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(f.t.Context(), "countersign", args...)
	command.Dir, command.Env = f.dir, append(os.Environ(), "STORE="+f.server.URL(f.database), "GORACE=atexit_sleep_ms=0")
	return command
}

// exits runs a command, checks its exit code and returns its standard output.
func (f *fleetSite) exits(code int, args ...string) []byte {
	f.t.Helper()
	var stderr bytes.Buffer
	command := f.command(args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(f.t, err)
	}
	require.Equal(f.t, code, command.ProcessState.ExitCode(), "countersign %s\n%.4000s\n%s", strings.Join(args, " "), stdout, &stderr)
	return stdout
}

// ask runs a command about the run, and decodes its JSON.
func ask[T any](f *fleetSite, code int, name string, flags ...string) (answer T) {
	f.t.Helper()
	require.NoError(f.t, json.Unmarshal(f.exits(code, append([]string{name, f.run, "--deployment", "deployment.yaml", "--json"}, flags...)...), &answer))
	return answer
}

func (f *fleetSite) submit(code int) {
	f.t.Helper()
	answer := f.exits(code, append([]string{"submit", "--auth", "auth", "--json"}, f.job...)...)
	submitted := runner.Submission{Run: f.run}
	require.NoError(f.t, json.Unmarshal(answer, &submitted))
	f.run = submitted.Run
}

func (f *fleetSite) await(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "still waiting for %s", what)
	}
}

// query reads one value from the store.
func query[T any](f *fleetSite, sql string) (value T) {
	f.t.Helper()
	conn := f.server.Connect(f.t, f.database)
	defer conn.Close(f.t.Context())
	require.NoError(f.t, conn.QueryRow(f.t.Context(), sql).Scan(&value))
	return value
}

// judge has the adjudicator confirm that all the work is there exactly once, and
// verify accept the evidence in the folder out.
func (f *fleetSite) judge() {
	f.t.Helper()
	f.exits(0, "verify", "out", "--key", "runner.pub")
	require.NoError(f.t, f.apps.Snapshot(f.path("evidence", adjudicate.AfterDir)))
	require.NoError(f.t, adjudicate.Record(f.path("evidence"), adjudicate.Claim{Says: adjudicate.Succeeded}, true))
	verdict := adjudicate.Folder(f.path("evidence"), map[string]adjudicate.Model{"o2c_recon": model.Work})
	require.Equal(f.t, adjudicate.Success, verdict.Label, "%+v", verdict)
	// The applications would refuse some duplicates, which their state cannot show.
	assert.Len(f.t, f.apps.Log().Writes, verdict.Due, "each write arrives once")
}

type workerProcess struct {
	*exec.Cmd
	site *fleetSite
	log  string
}

func (f *fleetSite) startWorker(flags ...string) *workerProcess {
	log, err := os.CreateTemp(f.dir, "worker")
	require.NoError(f.t, err)
	defer log.Close()
	w := &workerProcess{f.command(append([]string{"worker", "--deployment", "deployment.yaml"}, flags...)...), f, log.Name()}
	w.Stderr = log
	require.NoError(f.t, w.Start())
	f.t.Cleanup(func() {
		_ = w.Wait() // the test's context has killed it, if nothing else did
		if text := w.logged(); f.t.Failed() {
			f.t.Logf("worker %d:\n%s", w.Process.Pid, text[max(0, len(text)-3000):])
		}
	})
	w.awaitLog("worker started")
	return w
}

func (w *workerProcess) logged() string {
	text, _ := os.ReadFile(w.log)
	return string(text)
}

func (w *workerProcess) awaitLog(text string) {
	w.site.t.Helper()
	w.site.await(text, func() bool { return strings.Contains(w.logged(), text) })
}

func (w *workerProcess) signal(s syscall.Signal) { require.NoError(w.site.t, w.Process.Signal(s)) }

func (w *workerProcess) stop() {
	w.signal(syscall.SIGTERM)
	require.NoError(w.site.t, w.Wait())
	for line := range strings.Lines(w.logged()) {
		require.True(w.site.t, json.Valid([]byte(line)), line)
		require.NotContains(w.site.t, line, w.site.server.Password)
	}
}

// A door can hold writes on their way to the applications. One whose sender
// hangs up meanwhile is lost.
type door struct {
	mu           sync.Mutex
	opened       chan struct{}
	held, passed atomic.Int64
}

func (d *door) shut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.opened = make(chan struct{})
}

func (d *door) open() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.opened != nil {
		close(d.opened)
		d.opened = nil
	}
}

func (d *door) wrap(_ *fixtures.Site, _ fixtures.App, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		opened := d.opened
		d.mu.Unlock()
		if opened != nil {
			// The server notices a hang-up only once the body is read.
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			d.held.Add(1)
			defer d.held.Add(-1)
			select {
			case <-opened:
			case <-r.Context().Done():
				return
			}
		}
		d.passed.Add(1)
		next.ServeHTTP(w, r)
	})
}

func (f *fleetSite) awaitHeld(n int64) {
	f.t.Helper()
	f.await(fmt.Sprint(n, " writes at the door"), func() bool { return f.door.held.Load() == n })
}
