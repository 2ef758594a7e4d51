package clinic

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/vision"
	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/benchmark/clinic/internal/agent"
	app "github.com/countersign/countersign/fixtures/clinic"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/recording"
)

// A lab is what all runs share: a browser process, keys, and the one bundle.
type lab struct {
	agent *agent.Agent
	keep  benchmark.Keep
	// evidence is where runs are kept, or empty.
	evidence string

	dir      string
	browser  *gui.Browser
	approver ed25519.PrivateKey
	bundle   *gate.Bundle
}

func (l *lab) open(ctx context.Context) (err error) {
	probe := vision.New(vision.Options{})
	if err := errors.Join(probe.Start(), probe.Close()); err != nil {
		return err
	}
	if l.dir, err = os.MkdirTemp("", "countersign-clinic-"); err != nil {
		return err
	}
	if l.browser, err = gui.Launch(ctx, gui.Options{LoopbackOnly: true}); err != nil {
		return err
	}
	sealer, err := gate.GenerateKey(filepath.Join(l.dir, "author"))
	if err != nil {
		return err
	}
	if l.approver, err = gate.GenerateKey(filepath.Join(l.dir, "approver")); err != nil {
		return err
	}
	if _, err = gate.GenerateKey(filepath.Join(l.dir, "runner")); err != nil {
		return err
	}
	draft, err := l.compile(ctx)
	if err != nil {
		return fmt.Errorf("recording the demonstration: %w", err)
	}
	// The author's whole review: the proposal is confirmed as it stands.
	workflow, err := gate.ParseWorkflow(bytes.ReplaceAll(draft.Workflow, []byte("    proposed: true\n"), nil), draft.Assets)
	if err != nil {
		return err
	}
	sealed, err := gate.Seal(workflow, sealer)
	if err == nil {
		l.bundle, err = gate.OpenBundle(sealed)
	}
	return err
}

func (l *lab) close() (err error) {
	if l.browser != nil {
		err = l.browser.Close()
	}
	return errors.Join(err, os.RemoveAll(l.dir))
}

// compile records the demonstration, and compiles it from its files as a user would.
func (l *lab) compile(ctx context.Context) (*recording.Draft, error) {
	s, err := l.newStage(ctx, "demonstration", app.None)
	if err != nil {
		return nil, err
	}
	defer s.close()
	d, err := s.deploy(false)
	if err != nil {
		return nil, err
	}
	recorder, err := recording.Start(ctx, s.page, recording.Options{URL: s.app.URL + "/", Deployment: d})
	if err != nil {
		return nil, err
	}
	failure := demonstrate(ctx, s.page, recorder, taskFor(0))
	r, err := recorder.Finish(ctx)
	if err = errors.Join(failure, err); err != nil {
		return nil, err
	}
	keep := l.evidence
	if keep == "" {
		keep = s.dir
	}
	if err := r.Save(filepath.Join(keep, "recording")); err != nil {
		return nil, err
	}
	if r, err = recording.Load(filepath.Join(keep, "recording")); err != nil {
		return nil, err
	}
	draft, err := recording.Compile(ctx, r, name, "")
	if err != nil {
		return nil, err
	}
	return draft, draft.Save(filepath.Join(keep, "workflow"))
}

// A stage is a fresh application and a fresh browser context.
type stage struct {
	dir  string
	app  *app.Clinic
	page *gui.Page
}

func (l *lab) newStage(ctx context.Context, folder string, drift app.Drift) (s *stage, err error) {
	s = &stage{dir: filepath.Join(l.dir, folder)}
	if s.app, err = app.Start(s.dir, "127.0.0.1:0", drift); err != nil {
		return nil, err
	}
	if s.page, err = l.browser.NewPage(ctx, gui.PageOptions{}); err != nil {
		return nil, errors.Join(err, s.app.Close())
	}
	return s, nil
}

func (s *stage) close() {
	_ = errors.Join(s.page.Close(), s.app.Close(), os.RemoveAll(s.dir)) // the lab removes what is left
}

const passwordVariable = "CLINIC_PASSWORD"

func (s *stage) deploy(visionOnly bool) (*gate.Deployment, error) {
	file := filepath.Join(s.dir, "deployment.yaml")
	text := fmt.Sprintf(`countersign: 1
profile: standard
store: countersign.db
key: ../runner.key
trust: {sealers: [../author.pub], approvers: [../approver.pub]}
targets:
  clinic: {url: %q, timeout: 60s, vision_only: %t, secrets: {password: {env: %s}}}
oracles:
  db: {sqlite: clinic.db, ignore: [sessions]}
settle: {deadline: 10s, quiet: 50ms}
`, s.app.URL, visionOnly, passwordVariable)
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		return nil, err
	}
	return gate.LoadDeployment(file)
}
