//go:build linux

package main

import (
	"context"
	"crypto/ed25519"
	_ "embed"
	"errors"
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
	//go:embed items.csv
	itemsCSV string
	//go:embed company.py
	companyScript string
	//go:embed grants.sql
	grants string
)

// A project is a folder with the example's files and keys, pointed at one company
// of the ERP and at a Postfix of its own.
type project struct {
	dir                string
	secrets            map[string]string
	postfix            *daemon
	author, controller ed25519.PrivateKey
}

// newProject needs a dir that Postfix's unprivileged user can reach.
func newProject(ctx context.Context, e *erp, database, dir string) (p *project, err error) {
	p = &project{dir: dir, secrets: e.secrets(database)}
	if err := errors.Join(e.newCompany(ctx, database), os.MkdirAll(p.path("keys"), 0o755)); err != nil {
		return nil, err
	}
	for role, key := range map[string]*ed25519.PrivateKey{"author": &p.author, "controller": &p.controller, "runner": new(ed25519.PrivateKey)} {
		if *key, err = gate.GenerateKey(p.path("keys/" + role)); err != nil {
			return nil, err
		}
	}
	if p.postfix, err = startPostfix(ctx, p.path("postfix"), p.path("mail")); err != nil {
		return nil, err
	}
	deployment := strings.NewReplacer("127.0.0.1:8000/erp", e.tryton.address+"/"+database, "127.0.0.1:2525", p.postfix.address).Replace(deploymentYAML)
	for name, text := range map[string]string{"workflow.yaml": workflowYAML, "deployment.yaml": deployment, "items.csv": itemsCSV} {
		if err := os.WriteFile(p.path(name), []byte(text), 0o644); err != nil {
			p.postfix.stop()
			return nil, err
		}
	}
	return p, nil
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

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
	if j.inputs.Items, err = worklist.Read(p.path("items.csv"), j.workflow.Items); err != nil {
		return j, err
	}
	if j.deployment, err = gate.LoadDeployment(p.path("deployment.yaml")); err != nil {
		return j, err
	}
	j.Runner, err = runner.Open(ctx, j.deployment, runner.Options{Getenv: func(name string) string { return p.secrets[name] }, Progress: progress})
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
