package fleet

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/durable"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner/internal/builtin"
	"github.com/countersign/countersign/runner/internal/engine"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store/postgres"
	"github.com/countersign/countersign/runner/runtype"
)

const workflow = `countersign: 1
name: payments
items: {key: id, lock: "${item.payee}", fields: {id: text, payee: text}}
steps:
  - id: pay
    require: {surface: paid, where: {id: "${item.id}"}, count: 0}
    api: {target: bank, path: "/${item.id}"}
    effects: {insert: paid, where: {id: "${item.id}"}}
after:
  - id: close
    require: {surface: paid, where: {id: batch}, count: 0}
    api: {target: bank, path: /batch}
    effects: {insert: paid, where: {id: batch}}
`

// A bank appends each payment to a file, and has a store on PostgreSQL for its runs.
type bank struct {
	*testing.T
	site    *site.Site
	request runtype.Request

	mu   sync.Mutex
	paid []string
}

func newBank(t *testing.T, server *pgtest.Server, payees ...string) *bank {
	b, dir := &bank{T: t}, t.TempDir()
	file := filepath.Join(dir, "paid.csv")
	require.NoError(t, os.WriteFile(file, []byte("id\n"), 0o644))
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.paid = append(b.paid, r.URL.Path[1:])
		assert.NoError(t, durable.WriteFile(file, []byte("id\n"+strings.Join(b.paid, "\n")+"\n"), 0o644))
	}))
	t.Cleanup(web.Close)
	keys := map[string]ed25519.PrivateKey{}
	for _, name := range []string{"author", "controller", "runner"} {
		key, err := gate.GenerateKey(filepath.Join(dir, name))
		require.NoError(t, err)
		keys[name] = key
	}
	settings := fmt.Sprintf(`{countersign: 1, store: %q, key: runner.key, trust: {sealers: author.pub, approvers: controller.pub},
  targets: {bank: {url: %q}}, oracles: {paid: {csv: paid.csv}}, settle: {quiet: 0s}}`, server.URL(server.NewDatabase(t)), web.URL)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "deployment.yaml"), []byte(settings), 0o644))
	d, err := gate.LoadDeployment(filepath.Join(dir, "deployment.yaml"))
	require.NoError(t, err)
	b.site, err = site.Open(t.Context(), d, builtin.Env{}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { b.site.Close() })

	w, err := gate.ParseWorkflow([]byte(workflow), nil)
	require.NoError(t, err)
	sealed, err := gate.Seal(w, keys["author"])
	require.NoError(t, err)
	b.request.Bundle, err = gate.OpenBundle(sealed)
	require.NoError(t, err)
	for i, payee := range payees {
		row := gate.Row{"id": {Type: gate.Text, Text: fmt.Sprint(payee, i)}, "payee": {Type: gate.Text, Text: payee}}
		b.request.Inputs.Items = append(b.request.Inputs.Items, row)
	}
	facts, err := b.site.Store.Facts(t.Context())
	require.NoError(t, err)
	toSign := gate.Request{Bundle: b.request.Bundle, Inputs: b.request.Inputs, Deployment: d.Digest(), Store: facts.ID}
	b.request.Authorization, err = gate.Authorize(toSign, keys["controller"], time.Now(), time.Hour)
	require.NoError(t, err)
	return b
}

func (b *bank) submit() *journal.Result {
	result, err := Submit(b.Context(), b.site, b.request)
	require.NoError(b, err)
	return result
}

// work runs a worker until done holds.
func (b *bank) work(done func() bool) {
	ctx, stop := context.WithCancel(b.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- Work(ctx, b.site.Deployment, Options{Parallel: 3, Log: slog.New(slog.DiscardHandler)})
	}()
	assert.Eventually(b, done, 2*time.Minute, 10*time.Millisecond)
	stop()
	require.NoError(b, <-ended)
}

func (b *bank) query(sql string) (n int) {
	assert.NoError(b, b.site.Store.(*postgres.Store).Pool().QueryRow(b.Context(), sql).Scan(&n))
	return n
}

func (b *bank) queueIsEmpty() bool {
	return b.query(`SELECT count(*) FROM river_job WHERE finalized_at IS NULL`) == 0
}

func (b *bank) outcome(run string) journal.Outcome {
	result, err := b.site.Result(b.Context(), run)
	require.NoError(b, err)
	return result.Outcome
}

func TestWorkers(t *testing.T) {
	server := pgtest.Start(t)
	t.Run("do each lane in order, and then the after steps", func(t *testing.T) {
		b := newBank(t, server, "a", "b", "a", "c", "a")
		run := b.submit().Run
		assert.Equal(t, 3, b.query(`SELECT count(*) FROM river_job`), "a job for each lock")
		b.work(b.queueIsEmpty)
		assert.Equal(t, journal.Verified, b.outcome(run))
		assert.ElementsMatch(t, []string{"a0", "b1", "a2", "c3", "a4"}, b.paid[:5])
		assert.Equal(t, []string{"a0", "a2", "a4", "batch"}, slices.DeleteFunc(b.paid, func(id string) bool { return id == "b1" || id == "c3" }))
	})
	t.Run("send nothing for a job that comes again after the run", func(t *testing.T) {
		b := newBank(t, server, "a", "b")
		run := b.submit().Run
		b.work(b.queueIsEmpty)
		again := b.query(`WITH again AS (UPDATE river_job SET state = 'available', finalized_at = NULL RETURNING 1) SELECT count(*) FROM again`)
		require.Equal(t, 3, again)
		b.work(b.queueIsEmpty)
		assert.Equal(t, journal.Verified, b.outcome(run))
		assert.Len(t, b.paid, 3)
	})
	t.Run("get no job from a refused request", func(t *testing.T) {
		b := newBank(t, server, "a")
		b.submit()
		assert.Equal(t, journal.RejectedPolicy, b.submit().Outcome)
		assert.Equal(t, 1, b.query(`SELECT count(*) FROM river_job`))
	})
	t.Run("send nothing for a canceled run", func(t *testing.T) {
		b := newBank(t, server, "a", "b")
		run := b.submit().Run
		require.NoError(t, engine.Cancel(t.Context(), b.site, run))
		b.work(b.queueIsEmpty)
		assert.Equal(t, runtype.Canceled, b.outcome(run))
		assert.Empty(t, b.paid)
	})
}

func TestAWorkerServesEveryCombinationOfItsTiersAndNoOther(t *testing.T) {
	d, err := gate.LoadDeployment("../../testdata/v1/deployment.yaml")
	require.NoError(t, err)
	served := queueNames(d, []gate.Tier{gate.API, gate.Desktop})
	assert.ElementsMatch(t, []string{
		queueName(d, []gate.Tier{gate.API}), queueName(d, []gate.Tier{gate.Desktop}), queueName(d, []gate.Tier{gate.Desktop, gate.API}),
	}, served)
	assert.NotContains(t, served, queueName(d, []gate.Tier{gate.API, gate.GUI}))
}

func TestUnfitOptionsAreRefused(t *testing.T) {
	assert.ErrorContains(t, (&Options{Tiers: []gate.Tier{"phone"}}).setDefaults(), `no tier "phone"`)
	assert.ErrorContains(t, (&Options{Parallel: -1}).setDefaults(), "more than zero")
}
