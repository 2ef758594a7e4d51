package runner_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner"
)

const postgresWorkflow = `countersign: 1
name: bills
items:
  key: ref
  fields: {ref: text}
steps:
  - id: book
    require: {surface: db.blocked, where: {ref: "${item.ref}"}, count: 0}
    api: {target: bank, path: /book, json: {ref: "${item.ref}"}}
    effects: {insert: db.bills, where: {ref: "${item.ref}"}}
`

const postgresDeployment = `countersign: 1
profile: standard
store: state/store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
targets:
  bank: {url: "%s", timeout: 20s}
settle: {deadline: 40ms, quiet: 0s}
oracles:
  db: {postgres: {env: DB_URL}, schemas: [public], feed: %t}
`

func TestRunOnPostgreSQL(t *testing.T) {
	for name, c := range map[string]struct {
		before, alongside string
		freeze, feed      bool
		want              runner.Outcome
		writes            int32
	}{
		"healthy":               {feed: true, want: verified, writes: 1},
		"blocked in an heir":    {before: "CREATE TABLE heir () INHERITS (blocked); INSERT INTO heir VALUES ('T1')", want: runner.FailedPlatform},
		"blocked outside":       {before: "INSERT INTO archive.blocked VALUES ('T1')", want: halted},
		"collateral outside":    {alongside: "INSERT INTO archive.blocked VALUES ('T9')", feed: true, want: inDoubt, writes: 1},
		"frozen after a write":  {freeze: true, want: inDoubt, writes: 1},
		"frozen, with the feed": {freeze: true, feed: true, want: inDoubt, writes: 1},
	} {
		t.Run(name, func(t *testing.T) {
			w, server := newWorld(t), pgtest.Start(t)
			server.Exec(t, "postgres", `CREATE TABLE bills (ref text PRIMARY KEY); CREATE TABLE blocked (ref text);
				CREATE SCHEMA archive; CREATE TABLE archive.blocked () INHERITS (blocked);`+c.before)
			var writes atomic.Int32
			bank := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				writes.Add(1)
				server.Exec(t, "postgres", "INSERT INTO bills VALUES ('T1');"+c.alongside)
				if c.freeze {
					server.Freeze(t)
				}
			}))
			defer bank.Close()
			w.put("workflow.yaml", postgresWorkflow)
			w.put("deployment.yaml", fmt.Sprintf(postgresDeployment, bank.URL, c.feed))
			w.put("items.csv", "ref\nT1\n")
			r, err := runner.Open(t.Context(), w.deployment(), runner.Options{Getenv: func(string) string { return server.URL("postgres") }})
			require.NoError(t, err)
			defer r.Close()

			request, done := w.request(), make(chan *runner.Result, 1)
			go func() {
				result, err := r.Run(t.Context(), request)
				assert.NoError(t, err)
				done <- result
			}()
			select {
			case result := <-done:
				require.NotNil(t, result)
				assert.Equal(t, c.want, result.Outcome, result.Reason)
				assert.Equal(t, c.writes, writes.Load())
			case <-time.After(time.Minute):
				t.Fatal("the run hangs")
			}
		})
	}
}
