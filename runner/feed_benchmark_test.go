package runner_test

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

const millionWorkflow = `countersign: 1
name: refunds
items: {key: id, fields: {id: integer}}
steps:
  - id: refund
    require: {surface: db.orders, where: {id: "${item.id}"}, has: {state: paid}}
    api: {target: app, path: /refund, json: {id: "${item.id}"}}
    effects:
      - {update: db.orders, where: {id: "${item.id}"}, has: {state: refunded}}
      - {insert: db.refunds, where: {order_id: "${item.id}"}}
`

const millionDeployment = `countersign: 1
store: state/store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
targets: {app: {url: "%s"}}
audit: every_write
settle: {quiet: 0s}
oracles:
  db: {postgres: {env: DATABASE}, feed: true}
`

// BenchmarkEveryWriteAuditedOnAMillionRows is one run of 2,000 writes. A write's time
// includes the application's own commit, which is also reported alone. The rest of the
// run, mostly its opening snapshot, does not grow with the writes and is reported apart.
func BenchmarkEveryWriteAuditedOnAMillionRows(b *testing.B) {
	const rows, writes = 1_000_000, 2000
	server := pgtest.Start(b, "fsync=on")
	database := server.NewDatabase(b)
	server.Exec(b, database, fmt.Sprintf(`
		CREATE TABLE orders AS SELECT n AS id, 'Customer ' || n AS customer, n / 100.0 AS total, 'paid' AS state FROM generate_series(1, %d) n;
		ALTER TABLE orders ADD PRIMARY KEY (id);
		CREATE TABLE refunds (id serial PRIMARY KEY, order_id int UNIQUE)`, rows))
	server.Exec(b, database, "VACUUM ANALYZE orders")
	server.Exec(b, database, "CHECKPOINT")
	app := &refunder{conn: server.Connect(b, database)}
	target := httptest.NewServer(app)
	defer target.Close()

	var writing time.Duration
	done := 0
	for b.Loop() {
		var items strings.Builder
		items.WriteString("id\n")
		for range writes {
			done++
			fmt.Fprintln(&items, done*104_729%rows+1)
		}
		var first, last time.Time
		options := runner.Options{Getenv: func(string) string { return server.URL(database) }, Progress: func(e runner.Event) {
			if e.Kind == "intent" && first.IsZero() {
				first = time.Now()
			} else if e.Kind == "finished" {
				last = time.Now()
			}
		}}
		result := runFiles(b, options, map[string]string{
			"workflow.yaml": millionWorkflow, "deployment.yaml": fmt.Sprintf(millionDeployment, target.URL), "items.csv": items.String(),
		})
		require.Equal(b, runner.Verified, result.Outcome, result.Reason)
		require.Equal(b, writes, result.Confirmed)
		require.Equal(b, 1, result.LargestAuditGap)
		writing += last.Sub(first)
	}
	target.Close()
	b.ReportMetric(writing.Seconds()*1000/float64(done), "ms/write")
	b.ReportMetric(app.spent.Seconds()*1000/float64(done), "app-ms/write")
	b.ReportMetric((b.Elapsed()-writing).Seconds()/float64(b.N), "other-s/run")
}

// A refunder is an application that takes one request at a time.
type refunder struct {
	conn  *pgx.Conn
	spent time.Duration
}

func (a *refunder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	var order struct{ ID int }
	err := json.NewDecoder(r.Body).Decode(&order)
	if err == nil {
		_, err = a.conn.Exec(r.Context(), `WITH o AS (UPDATE orders SET state = 'refunded' WHERE id = $1 RETURNING id)
			INSERT INTO refunds (order_id) SELECT id FROM o`, order.ID)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
	a.spent += time.Since(began)
}

// runFiles seals, authorizes and runs a project in a folder of its own.
func runFiles(b *testing.B, options runner.Options, files map[string]string) *runner.Result {
	dir, keys := b.TempDir(), map[string]ed25519.PrivateKey{}
	for name, text := range files {
		require.NoError(b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var err error
	for _, name := range []string{"author", "controller", "runner"} {
		keys[name], err = gate.GenerateKey(filepath.Join(dir, name))
		require.NoError(b, err)
	}
	workflow, err := gate.LoadWorkflow(dir)
	require.NoError(b, err)
	deployment, err := gate.LoadDeployment(filepath.Join(dir, "deployment.yaml"))
	require.NoError(b, err)
	r, err := runner.Open(b.Context(), deployment, options)
	require.NoError(b, err)
	defer r.Close()
	request := gate.Request{Deployment: deployment.Digest()}
	request.Inputs.Items, err = worklist.Read(filepath.Join(dir, "items.csv"), workflow.Items)
	require.NoError(b, err)
	sealed, err := gate.Seal(workflow, keys["author"])
	require.NoError(b, err)
	request.Bundle, err = r.OpenBundle(sealed)
	require.NoError(b, err)
	request.Store, err = r.StoreID(b.Context())
	require.NoError(b, err)
	authorization, err := gate.Authorize(request, keys["controller"], time.Now(), time.Hour)
	require.NoError(b, err)
	result, err := r.Run(b.Context(), runner.Request{Bundle: request.Bundle, Inputs: request.Inputs, Authorization: authorization})
	require.NoError(b, err)
	return result
}
