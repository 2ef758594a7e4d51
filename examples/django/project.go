package main

import (
	"context"
	"crypto/ed25519"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

var (
	//go:embed workflow.yaml
	workflowYAML string
	//go:embed deployment.yaml
	deploymentYAML string
)

// A project is a folder with the example's files and keys, pointed at the application.
type project struct {
	dir                string
	app                *application
	author, controller ed25519.PrivateKey
}

func newProject(app *application, dir string) (p *project, err error) {
	p = &project{dir: dir, app: app}
	if err := os.MkdirAll(p.path("keys"), 0o755); err != nil {
		return nil, err
	}
	keys := map[string]*ed25519.PrivateKey{"author": &p.author, "controller": &p.controller, "runner": new(ed25519.PrivateKey)}
	for role, key := range keys {
		if *key, err = gate.GenerateKey(p.path("keys/" + role)); err != nil {
			return nil, err
		}
	}
	deployment := strings.Replace(deploymentYAML, "127.0.0.1:8000", app.server.greeting, 1)
	return p, errors.Join(p.write("workflow.yaml", workflowYAML), p.write("deployment.yaml", deployment))
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, text string) error {
	return os.WriteFile(p.path(name), []byte(text), 0o644)
}

func referenceOf(bill int) string { return fmt.Sprintf("B-%04d", bill) }

// writeItems makes a worklist of the bills numbered first to last, each with one to three lines.
func (p *project) writeItems(first, last int) error {
	var items strings.Builder
	for n := first; n <= last; n++ {
		var lines []string
		for i, goods := range []string{"Paper", "Toner", "Freight"}[:1+n%3] {
			lines = append(lines, fmt.Sprintf(`{"description": "%s for order %d", "amount": "%d.%02d"}`, goods, 7000+n, 10+n+37*i, n*7%100))
		}
		fmt.Fprintf(&items, `{"reference": "%s", "vendor": "V-%03d", "due": "2026-05-%02d", "lines": [%s]}`+"\n",
			referenceOf(n), 1+n%20, 1+n%28, strings.Join(lines, ", "))
	}
	return p.write("items.jsonl", items.String())
}

// An openProject is a project's files, read, with the store open.
type openProject struct {
	*runner.Runner
	workflow   *gate.Workflow
	deployment *gate.Deployment
	inputs     gate.Inputs
}

func (p *project) open(ctx context.Context, progress func(runner.Event)) (j openProject, err error) {
	if j.workflow, err = gate.LoadWorkflow(p.dir); err != nil {
		return j, err
	}
	if j.inputs.Items, err = worklist.Read(p.path("items.jsonl"), j.workflow.Items); err != nil {
		return j, err
	}
	if j.deployment, err = gate.LoadDeployment(p.path("deployment.yaml")); err != nil {
		return j, err
	}
	j.Runner, err = runner.Open(ctx, j.deployment, runner.Options{Getenv: p.app.getenv, Progress: progress})
	return j, err
}

// run does what the commands seal, authorize and run do, with the evidence in run/.
func (p *project) run(ctx context.Context, progress func(runner.Event)) (*runner.Result, error) {
	j, err := p.open(ctx, progress)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	sealed, err := gate.Seal(j.workflow, p.author)
	if err != nil {
		return nil, err
	}
	bundle, err := j.OpenBundle(sealed)
	if err != nil {
		return nil, err
	}
	store, err := j.StoreID(ctx)
	if err != nil {
		return nil, err
	}
	request := gate.Request{Bundle: bundle, Inputs: j.inputs, Deployment: j.deployment.Digest(), Store: store}
	authorization, err := gate.Authorize(request, p.controller, time.Now(), time.Hour)
	if err != nil {
		return nil, err
	}
	result, err := j.Run(ctx, runner.Request{Bundle: bundle, Inputs: j.inputs, Authorization: authorization})
	if result == nil {
		return nil, err
	}
	return result, errors.Join(err, j.Export(ctx, result.Run, p.path("run")))
}
