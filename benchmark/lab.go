package benchmark

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/countersign/countersign/adjudicate"
	"github.com/countersign/countersign/benchmark/internal/suite"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

// A lab holds what runs can share: keys, sealed bundles and prepared data.
type lab struct {
	dir string
	// scratch, if set, is a folder in memory for the applications' files. The
	// runner's store stays in dir, so that its syncs are real.
	scratch          string
	tier             tier
	rig              rig
	sealer, approver ed25519.PrivateKey

	bundles  memo[*suite.Benchmark, *gate.Bundle]
	datasets memo[datasetKey, *dataset]
	// emptyStore returns a folder with a store that has had no run. A copy costs a fraction of a new store.
	emptyStore func() (string, error)
	// stopwatch keeps timed runs from overlapping.
	stopwatch sync.Mutex
}

// A memo computes each value once, however many ask for it.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (V, error))()
}

func newLab(ctx context.Context, dir string, t tier) (l *lab, err error) {
	l = &lab{tier: t}
	if l.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(l.key(""), 0o755); err != nil {
		return nil, err
	}
	if l.sealer, err = gate.GenerateKey(l.key("author")); err != nil {
		return nil, err
	}
	if l.approver, err = gate.GenerateKey(l.key("controller")); err != nil {
		return nil, err
	}
	if _, err = gate.GenerateKey(l.key("runner")); err != nil {
		return nil, err
	}
	l.emptyStore = sync.OnceValues(func() (string, error) { return l.createStore(ctx) })
	l.rig, err = t.start(ctx)
	return l, err
}

func (l *lab) key(name string) string { return filepath.Join(l.dir, "keys", name) }

// storeFile is the name of a cell's store.
const storeFile = "countersign.db"

// createStore has the runner open the least deployment that there can be, which creates its store.
func (l *lab) createStore(ctx context.Context) (dir string, err error) {
	path := filepath.Join(l.dir, "empty-store.yaml")
	const text = `countersign: 1
profile: demo
store: empty-store/` + storeFile + `
key: keys/runner.key
trust: {sealers: [keys/author.pub], approvers: [keys/controller.pub]}
oracles: {none: {csv: unread.csv}}
`
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return "", err
	}
	d, err := gate.LoadDeployment(path)
	if err != nil {
		return "", err
	}
	r, err := runner.Open(ctx, d, runner.Options{})
	if err != nil {
		return "", err
	}
	return filepath.Join(l.dir, "empty-store"), r.Close()
}

func (l *lab) bundleFile(b *suite.Benchmark) string { return filepath.Join(l.dir, b.Name+".bundle") }

func (l *lab) bundle(b *suite.Benchmark) (*gate.Bundle, error) {
	return l.bundles.get(b, func() (*gate.Bundle, error) {
		workflow, err := gate.ParseWorkflow([]byte(b.Workflow), nil)
		if err != nil {
			return nil, err
		}
		sealed, err := gate.Seal(workflow, l.sealer)
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(l.bundleFile(b), sealed, 0o644); err != nil {
			return nil, err
		}
		return gate.OpenBundle(sealed)
	})
}

type datasetKey struct {
	benchmark *suite.Benchmark
	data      *suite.Data
	load      load
}

// A dataset is a source made ready: its pinned evidence, from whose before
// folder each run takes its own copy, and the worklist that intake made of it.
type dataset struct {
	evidence string
	items    string // the worklist's file
	params   map[string]string
	inputs   gate.Inputs
	bundle   *gate.Bundle
	judge    func() (*adjudicate.Case, error)
	// second is the work of a busy stage's second run.
	second gate.Inputs
}

func (d *dataset) openCase() (*adjudicate.Case, error) { return adjudicate.Open(d.evidence, Models()) }

func (l *lab) dataset(ctx context.Context, b *suite.Benchmark, data *suite.Data, load load) (*dataset, error) {
	return l.datasets.get(datasetKey{b, data, load}, func() (*dataset, error) {
		if data == nil {
			data = &suite.Data{Source: b.Pinned}
		}
		d, err := l.prepare(ctx, b, data, load)
		if err != nil {
			return nil, fmt.Errorf("prepare %s: %w", b.Name, err)
		}
		return d, nil
	})
}

func (l *lab) prepare(ctx context.Context, b *suite.Benchmark, data *suite.Data, load load) (*dataset, error) {
	dir, err := os.MkdirTemp(l.dir, "data-")
	if err != nil {
		return nil, err
	}
	d := &dataset{evidence: filepath.Join(dir, "evidence"), items: filepath.Join(dir, "items.csv")}
	d.judge = sync.OnceValues(d.openCase)
	if d.bundle, err = l.bundle(b); err != nil {
		return nil, err
	}
	seen := filepath.Join(d.evidence, adjudicate.BeforeDir)
	source := data.Source
	if load != quiet {
		source = func() (fixtures.Source, error) { return d.makeBusy(ctx, b, data, load) }
	}
	if err := create(source, seen, filepath.Join(d.evidence, adjudicate.SourceDir)); err != nil {
		return nil, err
	}
	if data.AtIntake != nil {
		seen = filepath.Join(dir, "at-intake")
		if err := create(data.AtIntake, seen, ""); err != nil {
			return nil, err
		}
	}
	if err := d.takeIn(ctx, b, seen); err != nil {
		return nil, err
	}
	return d, adjudicate.Pin(d.evidence, b.Name)
}

// makeBusy returns the source of a busy site, and takes in the second run's work.
func (d *dataset) makeBusy(ctx context.Context, b *suite.Benchmark, data *suite.Data, load load) (fixtures.Source, error) {
	plain, err := data.Source()
	if err != nil {
		return nil, err
	}
	first, second, err := fixtures.Busy(plain, load.oldDocuments())
	if err != nil {
		return nil, err
	}
	state := filepath.Join(filepath.Dir(d.evidence), "second")
	if err := second.Create(state, filepath.Join(d.evidence, adjudicate.SourceDir, adjudicate.SecondDir)); err != nil {
		return nil, err
	}
	other := dataset{bundle: d.bundle, items: state + ".csv"}
	if err := other.takeIn(ctx, b, state); err != nil {
		return nil, err
	}
	d.second.Items = other.inputs.Items
	d.second.Params, err = d.bundle.Workflow().ParseParams(map[string]string{"run_date": fixtures.SecondRunDate})
	return first, err
}

func create(load func() (fixtures.Source, error), state, record string) error {
	source, err := load()
	if err != nil {
		return err
	}
	return source.Create(state, record)
}

func (d *dataset) takeIn(ctx context.Context, b *suite.Benchmark, state string) error {
	site, err := fixtures.Open(state, fixtures.Options{})
	if err != nil {
		return err
	}
	list, err := b.Intake(ctx, site, state)
	if err := errors.Join(err, site.Close()); err != nil {
		return err
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(list.Rows); err != nil {
		return err
	}
	if err := os.WriteFile(d.items, text.Bytes(), 0o644); err != nil {
		return err
	}
	d.params = list.Params
	if d.inputs.Params, err = d.bundle.Workflow().ParseParams(list.Params); err != nil {
		return err
	}
	d.inputs.Items, err = worklist.Read(d.items, d.bundle.Workflow().Items)
	return err
}
