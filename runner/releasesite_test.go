package runner_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

// An installation is the released binary with its keys and one store.
type installation struct {
	binary, dir string
	// storeURL is empty for the embedded store.
	storeURL string
}

// A releaseSite is a bank and a deployment of its own, on an installation's store.
// It shares nothing with world, whose files are free to use what the release cannot read.
type releaseSite struct {
	*testing.T
	installation
	name string
	db   *sql.DB
	run  string
	// evidence holds the outcome of each folder that the release wrote.
	evidence map[string]runner.Outcome

	mu     sync.Mutex
	faults map[string]bankFault
	calls  []string
	kill   context.CancelFunc
}

// A bankFault is what the bank does with one call.
type bankFault struct {
	commits int
	status  int  // 200 by default
	kills   bool // the caller dies before it hears the answer
}

const releaseDeployment = `countersign: 1
store: %s
key: ../runner.key
trust: {sealers: ../author.pub, approvers: ../controller.pub}
targets: {bank: {url: "%s", timeout: 60s}}
oracles: {db: {sqlite: bank.db, ignore: ["*.seen_at"]}}
settle: {deadline: 200ms, quiet: 0s}
`

func newReleaseSite(t *testing.T, in installation, c releaseCase) *releaseSite {
	s := &releaseSite{T: t, installation: in, name: c.name, evidence: map[string]runner.Outcome{}, faults: c.faults}
	require.NoError(t, os.Mkdir(s.path(""), 0o755))
	var err error
	s.db, err = sql.Open("sqlite", s.path("bank.db")+"?_pragma=busy_timeout(20000)&_pragma=synchronous(OFF)")
	require.NoError(t, err)
	s.db.SetMaxOpenConns(1)
	s.exec(s.read("testdata/release/bank.sql"))
	server := httptest.NewServer(s)
	t.Cleanup(func() { server.Close(); s.db.Close() })

	store, onHalt := "../store.db", "stop"
	if in.storeURL != "" {
		store = "{env: STORE_URL}"
	}
	if c.nextItem {
		onHalt = "next_item"
	}
	s.put("deployment.yaml", fmt.Sprintf(releaseDeployment, store, server.URL)+c.deployment)
	s.put("workflow.yaml", strings.NewReplacer("NAME", c.name, "ON_HALT", onHalt).Replace(s.read("testdata/release/workflow.yaml.tmpl")))
	s.put("items.csv", "ref,amount\nA,12.5\nB,20\n")
	s.release(0, "seal", ".", "--key=../author.key", "--out=bundle")
	s.releaseAuthorize("auth")
	return s
}

func (s *releaseSite) path(name string) string { return filepath.Join(s.dir, s.name, name) }

func (s *releaseSite) put(name, text string) {
	require.NoError(s, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s *releaseSite) read(file string) string {
	data, err := os.ReadFile(file)
	require.NoError(s, err)
	return string(data)
}

func (s *releaseSite) exec(statement string, args ...any) {
	_, err := s.db.Exec(statement, args...)
	assert.NoError(s, err)
}

func (s *releaseSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Ref, Amount, Period, Run string }
	assert.NoError(s, json.NewDecoder(r.Body).Decode(&body))
	call := strings.TrimSpace(r.URL.Path[1:] + " " + body.Ref)
	s.mu.Lock()
	defer s.mu.Unlock()
	fault, faulty := s.faults[call]
	if !faulty || slices.Contains(s.calls, call) {
		fault = bankFault{commits: 1}
	}
	s.calls = append(s.calls, call)
	for range fault.commits {
		s.exec(map[string]string{
			"/book":  `INSERT INTO transfers (ref, amount, period, state) VALUES ($ref, $amount, $period, 'booked')`,
			"/pay":   `UPDATE transfers SET state = 'paid' WHERE ref = $ref`,
			"/void":  `DELETE FROM transfers WHERE ref = $ref`,
			"/close": `INSERT INTO batches VALUES ($run, $amount)`,
		}[r.URL.Path]+`; UPDATE accounts SET seen_at = random()`,
			sql.Named("ref", body.Ref), sql.Named("amount", body.Amount), sql.Named("period", body.Period), sql.Named("run", body.Run))
	}
	switch {
	case fault.kills:
		s.kill()
		<-r.Context().Done()
	case fault.status != 0:
		w.WriteHeader(fault.status)
	}
}

// sentBy returns the calls that reach the bank while act runs.
func (s *releaseSite) sentBy(act func()) string {
	s.mu.Lock()
	before := len(s.calls)
	s.mu.Unlock()
	act()
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.calls[before:], ", ")
}

// exitKilled is the exit code of a process that a signal ended.
const exitKilled = -1

// release runs the released binary, requires the exit code, and returns its JSON.
func (s *releaseSite) release(exit int, args ...string) []byte {
	s.Helper()
	ctx, kill := context.WithCancel(s.Context())
	defer kill()
	s.mu.Lock()
	s.kill = kill
	s.mu.Unlock()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, s.binary, append(args, "--json")...)
	command.Dir, command.Env, command.Stderr = s.path(""), append(os.Environ(), "STORE_URL="+s.storeURL), &stderr
	output, err := command.Output()
	require.Equal(s, exit, command.ProcessState.ExitCode(), "the release's %v: %v\n%s%s", args, err, output, &stderr)
	return output
}

const releaseDeploymentFlag = "--deployment=deployment.yaml"

func (s *releaseSite) releaseAuthorize(out string) {
	s.release(0, "authorize", "bundle", releaseDeploymentFlag, "--items=items.csv", "--param=period=2026-01",
		"--key=../controller.key", "--out="+out)
}

// releaseRun starts a run with the site's first authorization.
func (s *releaseSite) releaseRun(exit int) {
	s.Helper()
	s.run = s.releaseInto(exit, "run", "bundle", "--items=items.csv", "--param=period=2026-01", "--auth=auth").Run
	// A killed run prints no id, and PostgreSQL may take a moment to notice its death.
	for deadline := time.Now().Add(time.Minute); s.run == ""; {
		require.True(s, time.Now().Before(deadline), "the killed run is never listed as dead")
		if newest := s.releaseRuns()[0]; newest.State == "dead" {
			s.run = newest.Run
		}
	}
}

// releaseRuns lists the site's runs, newest first.
func (s *releaseSite) releaseRuns() []runner.Summary {
	var listed struct{ Runs []runner.Summary }
	require.NoError(s, json.Unmarshal(s.release(0, "runs", releaseDeploymentFlag), &listed))
	return slices.DeleteFunc(listed.Runs, func(r runner.Summary) bool { return r.Workflow != s.name })
}

// releaseInto runs a command that writes evidence, into a new folder.
func (s *releaseSite) releaseInto(exit int, args ...string) (result runner.Result) {
	s.Helper()
	out := fmt.Sprint("released-", len(s.evidence))
	output := s.release(exit, append(args, releaseDeploymentFlag, "--out="+out)...)
	if exit != exitKilled {
		require.NoError(s, json.Unmarshal(output, &result))
		s.evidence[out] = result.Outcome
	}
	return result
}

func (s *releaseSite) releaseDecide(ruling string) {
	s.Helper()
	s.release(0, "reconcile", s.run, releaseDeploymentFlag, ruling, "--reason=checked", "--key=../controller.key")
}

func (s *releaseSite) deployment() *gate.Deployment {
	d, err := gate.LoadDeployment(s.path("deployment.yaml"))
	require.NoError(s, err)
	return d
}

// today opens the deployment with today's code.
func (s *releaseSite) today() *runner.Runner {
	env := map[string]string{"STORE_URL": s.storeURL}
	r, err := runner.Open(s.Context(), s.deployment(), runner.Options{Getenv: func(name string) string { return env[name] }})
	require.NoError(s, err)
	s.Cleanup(func() { r.Close() })
	return r
}

// request asks today's code for the release's bundle on items.csv, with a new authorization.
func (s *releaseSite) request(r *runner.Runner) (request runner.Request) {
	var err error
	request.Bundle, err = r.OpenBundle([]byte(s.read(s.path("bundle"))))
	require.NoError(s, err)
	request.Inputs.Items, err = worklist.Read(s.path("items.csv"), request.Bundle.Workflow().Items)
	require.NoError(s, err)
	request.Inputs.Params, err = request.Bundle.Workflow().ParseParams(map[string]string{"period": "2026-01"})
	require.NoError(s, err)
	store, err := r.StoreID(s.Context())
	require.NoError(s, err)
	key, err := gate.LoadPrivateKey(s.path("../controller.key"))
	require.NoError(s, err)
	request.Authorization, err = gate.Authorize(
		gate.Request{Bundle: request.Bundle, Inputs: request.Inputs, Deployment: s.deployment().Digest(), Store: store}, key, time.Now(), time.Hour)
	require.NoError(s, err)
	return request
}

// verify checks a folder with today's code and a reviewer's own copy of every key.
func (s *releaseSite) verify(folder string) runner.Outcome {
	s.Helper()
	load := func(name string) []ed25519.PublicKey {
		key, err := gate.LoadPublicKey(s.path("../" + name + ".pub"))
		require.NoError(s, err)
		return []ed25519.PublicKey{key}
	}
	v, err := runner.Verify(s.path(folder), runner.Keys{Runner: load("runner")[0], Sealers: load("author"), Approvers: load("controller")})
	require.NoError(s, err, folder)
	return v.Outcome
}
