package runner_test

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/readback"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

// The runner is tested on a bank that exists only here, with no code in common
// with the fixtures.
const bankSchema = `
PRAGMA journal_mode=WAL;
CREATE TABLE accounts (number TEXT PRIMARY KEY, owner TEXT, iban TEXT, balance TEXT, edited_by TEXT, seen_at TEXT);
CREATE TABLE transfers (id INTEGER PRIMARY KEY, ref TEXT, account TEXT, amount NUMERIC, state TEXT, note TEXT);
CREATE TABLE log (transfer TEXT, event TEXT);
CREATE TABLE sessions (token TEXT);
INSERT INTO accounts VALUES ('001', 'Ada', 'DE11000000001', '100.00', 'clerk', ''), ('002', 'Bo', 'DE11000000002', '100.00', 'clerk', ''),
	('003', 'Cy', 'DE11000000003', '100.00', 'clerk', ''), ('009', 'Zed', 'DE11000000009', '5.00', 'clerk', '');
`

const bankWorkflow = `countersign: 1
name: payouts
items:
  key: ref
  lock: "${item.account}"
  fields: {ref: text, account: text, owner: text, amount: decimal}
steps:
  - id: book
    require:
      - {surface: db.accounts, where: {number: "${item.account}"}, has: {owner: "${item.owner}"}, as: account}
    api:
      target: bank
      path: /book
      json: {ref: "${item.ref}", account: "${item.account}", amount: "${item.amount}", balance: "${decimal(account.balance) - item.amount}"}
    effects:
      - {insert: db.log, where: {transfer: "${transfer.id}", event: booked}}
      - insert: db.transfers
        where: {ref: "${item.ref}"}
        has: {account: "${item.account}", amount: "${item.amount}", state: booked}
        as: transfer
      - update: db.accounts
        where: {number: "${item.account}"}
        has: {balance: "${decimal(account.balance) - item.amount}"}
    compensate:
      require: {surface: db.accounts, where: {number: "${item.account}"}, as: current}
      api:
        target: bank
        path: /void
        json: {id: "${transfer.id}", account: "${item.account}", balance: "${decimal(current.balance) + item.amount}"}
      effects:
        - {delete: db.transfers, where: {id: "${transfer.id}"}}
        - {update: db.accounts, where: {number: "${item.account}"}, has: {balance: "${decimal(current.balance) + item.amount}"}}
  - id: release
    require: {surface: db.transfers, where: {id: "${transfer.id}"}, has: {state: booked}}
    api: {target: bank, path: /release, json: {id: "${transfer.id}", ref: "${item.ref}", note: "to ${account.iban}"}}
    effects:
      - {update: db.transfers, where: {ref: "${item.ref}", state: booked}, has: {state: released, note: "to ${account.iban}"}}
after:
  - id: close
    require: {surface: db.log, where: {event: closed}, count: 0}
    api: {target: bank, path: /close, json: {id: "${string(size(items))}"}}
    effects: {insert: db.log, where: {event: closed}, has: {transfer: "${size(items)}"}}
`

const bankDeployment = `countersign: 1
profile: standard
store: state/store.db
key: runner.key
trust: {sealers: author.pub, approvers: [controller.pub, author.pub]}
targets:
  bank: {url: "%s", timeout: 20s, headers: {Authorization: {env: BANK_TOKEN}}}
settle: {deadline: 40ms, quiet: 0s}
oracles:
  db:
    sqlite: bank.db
    ignore: [sessions, "*.seen_at"]
`

const (
	bankItems = "ref,account,owner,amount\nT1,001,Ada,12.5\nT2,002,Bo,20\nT3,003,Cy,0.99\n"
	bankToken = "s3cret-token"
)

// A fault stands in for the bank on one call. It may commit, or not.
type fault func(w http.ResponseWriter, commit func())

// A world is a bank, and a project that pays through it.
type world struct {
	*testing.T
	dir                string
	db                 *sql.DB
	server             *httptest.Server
	author, controller ed25519.PrivateKey
	progress           func(runner.Event)
	readback           readback.Mark
	params             gate.Row

	mu     sync.Mutex
	faults map[string]fault
	calls  []string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return buildWorld(t)
}

func buildWorld(t *testing.T) *world {
	w := &world{T: t, dir: t.TempDir(), faults: map[string]fault{}}
	var err error
	w.db, err = sql.Open("sqlite", w.path("bank.db")+"?_pragma=busy_timeout(20000)&_pragma=synchronous(OFF)")
	require.NoError(t, err)
	w.db.SetMaxOpenConns(1)
	w.exec(bankSchema)
	w.server = httptest.NewServer(w)
	t.Cleanup(func() { w.server.Close(); w.db.Close() })
	w.author, w.controller = w.keygen("author"), w.keygen("controller")
	w.keygen("runner")
	w.put("workflow.yaml", bankWorkflow)
	w.put("deployment.yaml", fmt.Sprintf(bankDeployment, w.server.URL))
	w.put("items.csv", bankItems)
	return w
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var body struct{ ID, Ref, Account, Amount, Balance, Note string }
	if !assert.NoError(w, json.NewDecoder(r.Body).Decode(&body)) || !assert.Equal(w, bankToken, r.Header.Get("Authorization")) {
		return
	}
	const setBalance = `UPDATE accounts SET balance = $balance, seen_at = random() WHERE number = $account;`
	commit := func() {
		w.exec(`BEGIN; INSERT INTO sessions VALUES (random());`+map[string]string{
			"/book": `INSERT INTO transfers (ref, account, amount, state) VALUES ($ref, $account, $amount, 'booked');
				INSERT INTO log VALUES (last_insert_rowid(), 'booked');` + setBalance,
			"/void":    `DELETE FROM transfers WHERE id = $id;` + setBalance,
			"/release": `UPDATE transfers SET state = 'released', note = $note WHERE id = $id;`,
			"/pay":     `INSERT INTO transfers (account, amount) VALUES ('009', $amount);`,
			"/close":   `INSERT INTO log VALUES ($id, 'closed');`,
		}[r.URL.Path]+`COMMIT`, sql.Named("id", body.ID), sql.Named("ref", body.Ref), sql.Named("account", body.Account),
			sql.Named("amount", body.Amount), sql.Named("balance", body.Balance), sql.Named("note", body.Note))
	}
	call := strings.TrimSpace(r.URL.Path[1:] + " " + body.Ref)
	w.mu.Lock()
	w.calls = append(w.calls, call)
	act := w.faults[call]
	delete(w.faults, call)
	w.mu.Unlock()
	if act == nil {
		commit()
	} else {
		act(out, commit)
	}
}

// on arranges a fault for the next call such as "book T2".
func (w *world) on(call string, f fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults[call] = f
}

// also commits, and then does more.
func (w *world) also(statement string) fault {
	return func(_ http.ResponseWriter, commit func()) { commit(); w.exec(statement) }
}

func answer(status int) fault { return func(w http.ResponseWriter, _ func()) { w.WriteHeader(status) } }

func (w *world) sent() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.calls, ", ")
}

func (w *world) exec(statement string, args ...any) {
	_, err := w.db.Exec(statement, args...)
	assert.NoError(w, err)
}

func (w *world) query(query string) (answer string) {
	require.NoError(w, w.db.QueryRow(query).Scan(&answer))
	return answer
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) put(name, text string) {
	require.NoError(w, os.WriteFile(w.path(name), []byte(text), 0o644))
}

func (w *world) read(name string) string {
	data, err := os.ReadFile(w.path(name))
	require.NoError(w, err)
	return string(data)
}

func (w *world) edit(name, old, replacement string) {
	require.Contains(w, w.read(name), old)
	w.put(name, strings.Replace(w.read(name), old, replacement, 1))
}

func (w *world) extend(name, text string) { w.put(name, w.read(name)+text) }

func (w *world) keygen(name string) ed25519.PrivateKey {
	key, err := gate.GenerateKey(w.path(name))
	require.NoError(w, err)
	return key
}

func (w *world) deployment() *gate.Deployment {
	d, err := gate.LoadDeployment(w.path("deployment.yaml"))
	require.NoError(w, err)
	return d
}

// runner opens the deployment anew, as a new process would.
func (w *world) runner() *runner.Runner {
	r, err := runner.Open(w.Context(), w.deployment(), runner.Options{Progress: w.progress, Readback: w.readback, Getenv: func(name string) string {
		return map[string]string{"BANK_TOKEN": bankToken}[name]
	}})
	require.NoError(w, err)
	w.Cleanup(func() { r.Close() })
	return r
}

// request seals the workflow and authorizes it on the items.
func (w *world) request() runner.Request {
	workflow, err := gate.LoadWorkflow(w.dir)
	require.NoError(w, err)
	sealed, err := gate.Seal(workflow, w.author)
	require.NoError(w, err)
	return w.requestFor(sealed)
}

func (w *world) requestFor(sealed []byte) (request runner.Request) {
	r := w.runner()
	store, err := r.StoreID(w.Context())
	require.NoError(w, err)
	request.Bundle, err = r.OpenBundle(sealed)
	require.NoError(w, err)
	request.Inputs.Params = w.params
	request.Inputs.Items, err = worklist.Read(w.path("items.csv"), request.Bundle.Workflow().Items)
	require.NoError(w, err)
	request.Authorization, err = gate.Authorize(
		gate.Request{Bundle: request.Bundle, Inputs: request.Inputs, Deployment: w.deployment().Digest(), Store: store}, w.controller, time.Now(), time.Hour)
	require.NoError(w, err)
	return request
}

func (w *world) must(result *runner.Result, err error) *runner.Result {
	w.Helper()
	require.NoError(w, err)
	return result
}

func (w *world) run() *runner.Result { return w.runIn(w.Context(), w.request()) }

func (w *world) runIn(ctx context.Context, request runner.Request) *runner.Result {
	return w.must(w.runner().Run(ctx, request))
}

func (w *world) resume(r *runner.Result) *runner.Result {
	return w.must(w.runner().Resume(w.Context(), r.Run, 1))
}

func (w *world) doubts(r *runner.Result) *runner.Doubts {
	doubts, err := w.runner().Doubts(w.Context(), r.Run)
	require.NoError(w, err)
	return doubts
}

// sign rules on the subjects, or on every doubt.
func (w *world) sign(r *runner.Result, key ed25519.PrivateKey, ruling gate.Ruling, subjects ...string) []byte {
	doubts := w.doubts(r)
	for i, all := 0, subjects == nil; all && i < len(doubts.Doubts); i++ {
		subjects = append(subjects, doubts.Doubts[i].ID)
	}
	signed, err := gate.SignDecision(gate.Decision{Run: r.Run, Head: doubts.Head, Ruling: ruling, Subjects: subjects, Reason: "checked", Time: time.Now()}, key)
	require.NoError(w, err)
	return signed
}

func (w *world) decide(r *runner.Result, ruling gate.Ruling, subjects ...string) error {
	_, err := w.runner().Decide(w.Context(), r.Run, w.sign(r, w.controller, ruling, subjects...))
	return err
}

// expect checks the run's outcome and then each item's, and that the evidence
// gives the same.
func (w *world) expect(r *runner.Result, want ...runner.Outcome) {
	w.Helper()
	got := []runner.Outcome{r.Outcome}
	for _, item := range r.Items[:len(want)-1] {
		got = append(got, item.Outcome)
	}
	require.Equal(w, want, got, "%s\n%+v", r.Reason, r.Items)
	require.NoError(w, w.runner().Export(w.Context(), r.Run, w.path("out")))
	verified, err := runner.Verify(w.path("out"), w.keys())
	require.NoError(w, err)
	require.Equal(w, r.Outcome, verified.Outcome)
}

func (w *world) keys() runner.Keys {
	key, err := gate.LoadPublicKey(w.path("runner.pub"))
	require.NoError(w, err)
	return runner.Keys{Runner: key}
}

// Short names, so that a run's outcomes fit on a line.
const (
	verified   = runner.Verified
	inDoubt    = runner.ReconciliationRequired
	partial    = runner.PartiallyCompleted
	halted     = runner.HaltedBeforeEffect
	notStarted = runner.NotStarted
	rejected   = runner.RejectedPolicy

	allCalls = "book T1, release T1, book T2, release T2, book T3, release T3, close"
)
