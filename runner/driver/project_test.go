package driver_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/driver"
)

const workflow = `countersign: 1
name: notes
items: {key: id, fields: {id: text}}
steps:
  - id: add
    require: {surface: book, where: {id: "${item.id}"}, count: 0}
    api: {target: pen, custom: {id: "${item.id}"}}
    effects: {insert: book, where: {id: "${item.id}"}}
`

const deployment = `countersign: 1
store: store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
settle: {deadline: 20ms, quiet: 0s}
targets:
  pen: {timeout: 20s, custom: {kind: writer, settings: {token: {env: PEN}}}}
oracles:
  book: {custom: {kind: reader, settings: {token: {env: BOOK}}}}
`

// Every secret begins with this.
const secret = "s3cret-"

func getenv(name string) string { return secret + name }

// A project is a list of ids in memory, the drivers for it, and the files of a run.
type project struct {
	*testing.T
	dir string
	// send stands in for the action. It may save the id, or not.
	send func(ctx context.Context, save func()) actuate.Report
	// onRead is called before each read, with the ids saved so far.
	onRead func(ids []string) error

	mu  sync.Mutex
	ids []string
}

func newProject(t *testing.T) *project {
	t.Parallel()
	p := &project{T: t, dir: t.TempDir(), onRead: func([]string) error { return nil }}
	p.send = func(_ context.Context, save func()) actuate.Report {
		save()
		return actuate.Report{Delivery: actuate.Acknowledged}
	}
	for _, role := range []string{"author", "controller", "runner"} {
		_, err := gate.GenerateKey(p.path(role))
		require.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(p.path("deployment.yaml"), []byte(deployment), 0o600))
	return p
}

func (p *project) kinds() driver.Kinds {
	open := func(config driver.Config) error {
		var settings struct {
			Token string `yaml:"token,required"`
		}
		config.Hide(secret + "session")
		return config.Decode(&settings)
	}
	return driver.Kinds{
		Oracles: map[string]driver.OracleKind{
			"reader": func(_ context.Context, c driver.Config) (oracle.Oracle, error) { return p, open(c) },
		},
		Actions: map[string]driver.ActionKind{
			"writer": func(_ context.Context, c driver.Config) (driver.Actuator, error) { return p, open(c) },
		},
	}
}

func (p *project) Close() error { return nil }

func (p *project) Prepare(w driver.Write) (driver.Action, error) {
	var values struct {
		ID string `yaml:"id,required"`
	}
	err := w.Decode(&values)
	save := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ids = append(p.ids, values.ID)
	}
	return driver.Action{
		Summary: fmt.Sprintf("add %s\nwith %s", values.ID, getenv("PEN")),
		Send:    func(ctx context.Context) actuate.Report { return p.send(ctx, save) },
	}, err
}

func (p *project) saved() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.ids)
}

func (p *project) Surfaces(context.Context) ([]oracle.Surface, error) {
	return []oracle.Surface{{Columns: []string{"id"}}}, nil
}

func (p *project) Find(_ context.Context, _ string, where []oracle.Term) (found []oracle.Record, err error) {
	ids := p.saved()
	for _, id := range ids {
		if record := (oracle.Record{{Column: "id", Text: id}}); oracle.Matches(record, where) {
			found = append(found, record)
		}
	}
	return found, p.onRead(ids)
}

func (p *project) Scan(ctx context.Context, visit oracle.Visitor) error {
	all, err := p.Find(ctx, "", nil)
	if take := visit(oracle.Surface{Columns: []string{"id"}}); take != nil {
		for _, record := range all {
			take(record)
		}
	}
	return err
}

func (p *project) Warnings(context.Context) ([]string, error) {
	return []string{"signed in with " + getenv("BOOK")}, nil
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) read(name string) string {
	data, err := os.ReadFile(p.path(name))
	require.NoError(p, err)
	return string(data)
}

func (p *project) editDeployment(old, replacement string) {
	text := p.read("deployment.yaml")
	require.Contains(p, text, old)
	require.NoError(p, os.WriteFile(p.path("deployment.yaml"), []byte(strings.Replace(text, old, replacement, 1)), 0o600))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (p *project) deployment() *gate.Deployment {
	return must(gate.LoadDeployment(p.path("deployment.yaml")))
}

func (p *project) runner(kinds driver.Kinds) *runner.Runner {
	r := must(runner.Open(p.Context(), p.deployment(), runner.Options{Getenv: getenv, Kinds: kinds}))
	p.Cleanup(func() { r.Close() })
	return r
}

// request needs no kinds: an approver's program does not have to know them.
func (p *project) request() runner.Request {
	r := p.runner(driver.Kinds{})
	sealed := must(gate.Seal(must(gate.ParseWorkflow([]byte(workflow), nil)), must(gate.LoadPrivateKey(p.path("author.key")))))
	bundle := must(r.OpenBundle(sealed))
	inputs := gate.Inputs{Items: []gate.Row{{"id": {Type: gate.Text, Text: "N-1"}}, {"id": {Type: gate.Text, Text: "N-2"}}}}
	toSign := gate.Request{Bundle: bundle, Inputs: inputs, Deployment: p.deployment().Digest(), Store: must(r.StoreID(p.Context()))}
	authorization := must(gate.Authorize(toSign, must(gate.LoadPrivateKey(p.path("controller.key"))), time.Now(), time.Hour))
	return runner.Request{Bundle: bundle, Inputs: inputs, Authorization: authorization}
}

// run also exports and verifies the evidence, and looks for secrets in every file, the store included.
func (p *project) run(request runner.Request) *runner.Result {
	r := p.runner(p.kinds())
	result, err := r.Run(p.Context(), request)
	require.NoError(p, err)
	require.NoError(p, r.Export(p.Context(), result.Run, p.path("out")))
	verified, err := runner.Verify(p.path("out"), runner.Keys{Runner: must(gate.LoadPublicKey(p.path("runner.pub")))})
	require.NoError(p, err)
	assert.Equal(p, result.Outcome, verified.Outcome)
	assert.NotContains(p, fmt.Sprint(result), secret)
	require.NoError(p, r.Close())
	require.NoError(p, fs.WalkDir(os.DirFS(p.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			assert.False(p, strings.Contains(p.read(name), secret), "%s holds a secret", name)
		}
		return err
	}))
	return result
}
