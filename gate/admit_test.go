package gate_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

// A project is the sample workflow and deployment, with keys of its own.
type project struct {
	*testing.T
	dir                string
	author, controller ed25519.PrivateKey
}

func newProject(t *testing.T) *project {
	p := &project{T: t, dir: t.TempDir()}
	for _, name := range []string{"workflow.yaml", "deployment.yaml"} {
		data, err := os.ReadFile(filepath.Join("testdata", "v1", name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(p.dir, name), data, 0o644))
	}
	p.author, p.controller = p.keygen("author"), p.keygen("controller")
	return p
}

func (p *project) keygen(name string) ed25519.PrivateKey {
	key, err := gate.GenerateKey(filepath.Join(p.dir, name))
	require.NoError(p, err)
	return key
}

func (p *project) edit(name, old, replacement string) {
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(p, err)
	require.Contains(p, string(data), old)
	require.NoError(p, os.WriteFile(filepath.Join(p.dir, name), bytes.Replace(data, []byte(old), []byte(replacement), 1), 0o644))
}

func (p *project) seal(key ed25519.PrivateKey) ([]byte, error) {
	w, err := gate.LoadWorkflow(p.dir)
	if err != nil {
		return nil, err
	}
	return gate.Seal(w, key)
}

func (p *project) bundle(key ed25519.PrivateKey) *gate.Bundle {
	sealed, err := p.seal(key)
	require.NoError(p, err)
	b, err := gate.OpenBundle(sealed)
	require.NoError(p, err)
	return b
}

func (p *project) deployment() *gate.Deployment {
	d, err := gate.LoadDeployment(filepath.Join(p.dir, "deployment.yaml"))
	require.NoError(p, err)
	return d
}

func notes(amounts ...string) gate.Inputs {
	in := gate.Inputs{Params: gate.Row{"posting_date": {Type: gate.Date, Text: "2026-04-30"}}}
	for i, amount := range amounts {
		in.Items = append(in.Items, gate.Row{
			"note_id": {Type: gate.Text, Text: string(rune('a' + i))}, "account": {Type: gate.Text, Text: "001"}, "amount": {Type: gate.Decimal, Text: amount},
		})
	}
	return in
}

func (p *project) apply(in gate.Inputs, approver ed25519.PrivateKey) gate.Application {
	a := gate.Application{Bundle: p.bundle(p.author), Deployment: p.deployment(), Inputs: in, Store: "store", Now: time.Now()}
	var err error
	a.Authorization, err = gate.Authorize(gate.Request{Bundle: a.Bundle, Inputs: in, Deployment: a.Deployment.Digest(), Store: a.Store}, approver, a.Now, time.Hour)
	require.NoError(p, err)
	return a
}

func messages(a gate.Application) string {
	var all []string
	for _, f := range gate.Admit(a) {
		all = append(all, f.Message)
	}
	return strings.Join(all, "\n")
}

func TestAnAuthorizationBindsEverything(t *testing.T) {
	for want, change := range map[string]func(*project, *gate.Application){
		"another bundle": func(p *project, a *gate.Application) {
			p.edit("workflow.yaml", "state: open", "state: shut")
			a.Bundle = p.bundle(p.author)
		},
		"another deployment": func(p *project, a *gate.Application) {
			p.edit("deployment.yaml", "8080", "8081")
			a.Deployment = p.deployment()
		},
		"a key that it trusts has changed": func(p *project, a *gate.Application) {
			p.keygen("other")
			require.NoError(t, os.Rename(filepath.Join(p.dir, "other.pub"), filepath.Join(p.dir, "author.pub")))
			a.Deployment = p.deployment()
		},
		"other items": func(_ *project, a *gate.Application) { a.Inputs = notes("500.00", "400.01") },
		"or parameters": func(_ *project, a *gate.Application) {
			a.Inputs.Params["posting_date"] = gate.Value{Type: gate.Date, Text: "2026-05-01"}
		},
		"another store":          func(_ *project, a *gate.Application) { a.Store = "copy" },
		"expired":                func(_ *project, a *gate.Application) { a.Now = a.Now.Add(time.Hour) },
		"needs an authorization": func(_ *project, a *gate.Application) { a.Authorization = nil },
		"not in trust.approvers": func(p *project, a *gate.Application) { *a = p.apply(a.Inputs, p.keygen("other")) },
		"not in trust.sealers":   func(p *project, a *gate.Application) { a.Bundle = p.bundle(p.keygen("other")) },
		"cannot also approve":    func(p *project, a *gate.Application) { a.Bundle = p.bundle(p.controller) },
		`not a "authorization`:   func(_ *project, a *gate.Application) { a.Authorization = a.Bundle.Bytes() },
	} {
		p := newProject(t)
		a := p.apply(notes("500.00", "400.00"), p.controller)
		require.Empty(t, messages(a))
		change(p, &a)
		assert.Contains(t, messages(a), want)
	}
}

func TestTheDeploymentsLayoutIsNotBound(t *testing.T) {
	p := newProject(t)
	before := p.deployment().Digest()
	p.edit("deployment.yaml", "countersign: 1\nprofile: standard\n", "\ufeff# ours\r\nprofile: 'standard'\r\ncountersign: 1\r\n")
	assert.Equal(t, before, p.deployment().Digest())
}

func TestAdmissionListsEveryFailure(t *testing.T) {
	p := newProject(t)
	p.edit("deployment.yaml", "  books:\n    url", "  book:\n    url")
	p.edit("deployment.yaml", "sessions", "notes")
	p.edit("deployment.yaml", "policy:\n", "policy:\n  - {name: misfit, item: item.total < 1}\n  - {name: elsewhere, workflow: other, item: false}\n")
	a := p.apply(notes("500.01", "1.00", "600.00"), p.controller)
	a.Now = a.Now.Add(2 * time.Hour)
	got := messages(a)
	for _, want := range []string{`no target "books"`, "ignores", `"misfit" does not fit`, `does not hold for "a", "c"`, `"run-cap"`, "expired"} {
		assert.Contains(t, got, want)
	}
	assert.Len(t, gate.Admit(a), 6)
}

func TestAdmissionChecksInputsThatNoReaderHas(t *testing.T) {
	p := newProject(t)
	a := p.apply(notes("1.00"), p.controller)
	twice := notes("1.00")
	twice.Items = append(twice.Items, twice.Items[0])
	for want, in := range map[string]gate.Inputs{"no items": notes(), `write "1.5" as "1.50"`: notes("1.5"), "decimal places": notes("1.505"), "same key": twice} {
		a.Inputs = in
		assert.Contains(t, messages(a), want)
	}
}

func TestSealingIsReproducibleAndEveryByteCounts(t *testing.T) {
	p := newProject(t)
	sealed := p.bundle(p.author).Bytes()
	p.keygen("another")
	require.Equal(t, sealed, p.bundle(p.author).Bytes(), "files beside the workflow are not sealed")
	for i := range sealed {
		// The payload is long and alike, so the ends get most of the tries.
		if i > 80 && i < len(sealed)-200 && i%37 != 0 {
			continue
		}
		for _, flip := range []byte{1, 0x20} {
			altered := bytes.Clone(sealed)
			altered[i] ^= flip
			_, err := gate.OpenBundle(altered)
			require.ErrorIs(t, err, gate.ErrSeal, "byte %d", i)
		}
	}
	if info, err := os.Stat(filepath.Join(p.dir, "author.key")); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.EqualValues(t, 0o600, info.Mode().Perm())
	}
}

func TestWorkflowErrorsNameThePlaceAndTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{"effects:", "efects:", `workflow.yaml:26: unknown key "efects" in steps; did you mean "effects"?`},
		{"countersign: 1", "countersign: 2", "workflow.yaml:1: this Countersign reads format 1"},
		{"account: text", "account: string", `type cannot be "string"; choose from text, decimal`},
		{"key: [note_id]", "key: [note]", `the key "note" is not among the fields`},
		{`{id: "${item.note_id}"}`, `{id: ${item.note_id}}`, "put quotes around"},
		{"decimal(account.balance)", "account.balance", "workflow.yaml:32: in ${account.balance - item.amount}"},
		{"    api:", "    proposed: true\n    api:", "only a proposal"},
		{"    api:", "    halt: stop\n    api:", "a step is exactly one of"},
		{"as: account", "as: item", `the name "item" is taken`},
		{"has: {state: open}", "count: any", "proves no identity"},
		{`where: {id: "${item.note_id}"}`, "where: {id: \"${note.id}\"}\n        as: note", "only through each other"},
		{"steps:\n", "steps:\n  - {id: bare, api: {target: books, path: /x}}\n", `the write "bare" has no identity`},
		{"steps:\n", "steps:\n  - {id: bare, api: {target: books, path: /x}}\n", `the write "bare" declares no effects`},
		{"steps:\n", "steps:\n  - {id: post, halt: x}\n", `the id "post" is already used at line 16`},
		{"name: credit-notes", "name: a\nname: b", "workflow.yaml:3"},
		{"name: credit-notes", "name: &a [*a]", "too deeply nested"},
	} {
		p := newProject(t)
		p.edit("workflow.yaml", c[0], c[1])
		_, err := p.seal(p.author)
		assert.ErrorContains(t, err, c[2])
	}
}

func FuzzWorkflow(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1/workflow.yaml")
	require.NoError(f, err)
	f.Add(sample)
	f.Add([]byte("countersign: 1\nname: &n x\nitems: {key: *n, <<: {fields: {x: text}}}\nsteps:\n- halt: |\n    ${item.x + '}'}\n"))
	f.Fuzz(func(t *testing.T, source []byte) {
		if _, err := gate.ParseWorkflow(source, nil); err != nil {
			require.Contains(t, err.Error(), "workflow.yaml")
		}
	})
}
