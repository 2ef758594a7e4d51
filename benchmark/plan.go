package benchmark

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/benchmark/internal/suite"
	"github.com/countersign/countersign/fixtures"
)

const healthy = "healthy"

// A plan is options whose names have been looked up.
type plan struct {
	Options
	benchmarks []*suite.Benchmark
	tier       tier
	arms       []arm
}

// A row is a scenario, to be run by every arm.
type row struct {
	benchmark *suite.Benchmark
	scenario  suite.Scenario
	section   Section
	// flags select the row on the command line.
	flags []string
}

// A cell is one run to be made.
type cell struct {
	row
	*plan
	arm   arm
	trial int
}

func tierNamed(name string) (tier, error) {
	return pick("tier", cmp.Or(name, "api"), tiers(), func(t tier) string { return t.name })
}

func newPlan(o Options) (p *plan, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	p = &plan{Options: o}
	if p.tier, err = tierNamed(o.Tier); err != nil {
		return nil, err
	}
	if len(o.Benchmarks) == 0 {
		p.benchmarks = benchmarks()
	}
	for _, name := range distinct(o.Benchmarks) {
		b, err := benchmarkNamed(name)
		if err != nil {
			return nil, err
		}
		p.benchmarks = append(p.benchmarks, b)
	}
	names := distinct(o.Arms)
	switch {
	case len(names) > 0:
	case o.Busy:
		names = []string{Governed}
	case o.Sweep || o.Random > 0:
		names = []string{Naive, Readback, Governed, AlwaysHalt}
	default:
		names = []string{Naive, Governed}
	}
	for _, name := range names {
		a, err := armNamed(name)
		if err != nil {
			return nil, err
		}
		if o.Busy && (a.foreign || p.tier.name != "api") {
			return nil, unfit("--busy paces the others by the runner's journal, on the api tier; leave out --tier and any exec arm")
		}
		p.arms = append(p.arms, a)
	}
	return p, nil
}

func distinct[T comparable](values []T) (unique []T) {
	seen := map[T]bool{}
	for _, v := range values {
		if !seen[v] {
			seen[v], unique = true, append(unique, v)
		}
	}
	return unique
}

func (o Options) check() error {
	swept := o.Sweep || o.Random > 0
	switch {
	case min(o.Trials, o.Sample, o.Random, o.Scale, o.Archive, o.Parallel) < 0 || o.Latency < 0:
		return unfit("a count or a latency is negative; give zero or more")
	case swept && (o.Scale > 0 || len(o.Faults) > 0 || len(o.Scenarios) > 0):
		return unfit("--sweep and --random choose their own cells; leave out --scale, --fault and --scenario")
	case len(o.Scenarios) > 0 && (o.Scale > 0 || len(o.Faults) > 0):
		return unfit("--scale and --fault start from the healthy scenario; leave out --scenario")
	case len(o.Faults) > 0 && len(o.Benchmarks) != 1:
		return unfit("--fault needs the name of one benchmark, as in: countersign bench ap_invoice --fault phantom@batch")
	case !o.Sweep && (o.Sample > 0 || len(o.Classes) > 0):
		return unfit("--sample and --class narrow a sweep; add --sweep")
	case o.Busy && o.Random > 0:
		return unfit("--busy does not go with --random; use --sweep or --histories")
	case o.Archive > 0 && o.Scale == 0:
		return unfit("--archive adds rows to generated data; add --scale ITEMS")
	case !slices.Contains([]Keep{"", KeepAll, KeepFailed, KeepNone}, o.Keep):
		return unfit("--keep takes all, failed or none, not %q", o.Keep)
	}
	for _, name := range o.Classes {
		if _, err := pick("class of fault", name, sweptClasses(), func(c fixtures.Class) string { return string(c) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) cells(ctx context.Context, l *lab) ([]cell, error) {
	rows, err := p.rows(ctx, l)
	if err != nil {
		return nil, err
	}
	var cells []cell
	for _, r := range rows {
		trials := cmp.Or(p.Trials, 1)
		if r.section == Matrix {
			trials = cmp.Or(p.Trials, 3)
		}
		for _, a := range p.arms {
			if r.section == BlindSpot && p.Sweep && a.name != Governed {
				continue
			}
			for trial := 1; trial <= trials; trial++ {
				cells = append(cells, cell{r, p, a, trial})
			}
		}
	}
	if len(cells) == 0 {
		return nil, unfit("these options select no run; the class may not apply to this benchmark")
	}
	return cells, nil
}

func (p *plan) rows(ctx context.Context, l *lab) ([]row, error) {
	switch {
	case p.Sweep || p.Random > 0:
		return p.sweptRows(ctx, l)
	case len(p.Faults) > 0:
		r, err := p.replayedRow(ctx, l)
		return []row{r}, err
	}
	var rows, blind []row
	for _, b := range p.benchmarks {
		if p.Scale > 0 {
			rows = append(rows, p.healthyRow(b, Scaled))
			continue
		}
		rows = append(rows, namedRows(b, slices.Concat(b.Scenarios, p.tier.scenarios[b.Name]), Matrix)...)
		blind = append(blind, p.blindSpots(b)...)
	}
	if len(p.Scenarios) == 0 {
		return rows, nil
	}
	rows = append(rows, blind...)
	for _, name := range p.Scenarios {
		if _, err := pick("scenario", name, rows, func(r row) string { return r.scenario.Name }); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool { return !slices.Contains(p.Scenarios, r.scenario.Name) }), nil
}

func (p *plan) blindSpots(b *suite.Benchmark) []row {
	if p.Busy {
		return namedRows(b, b.BusyBlindSpots, BlindSpot)
	}
	return namedRows(b, b.BlindSpots, BlindSpot)
}

func namedRows(b *suite.Benchmark, scenarios []suite.Scenario, section Section) (rows []row) {
	for _, s := range scenarios {
		rows = append(rows, row{b, s, section, []string{"--scenario", s.Name}})
	}
	return rows
}

// healthyRow has the pinned source, or a generated one if the options scale it.
func (o Options) healthyRow(b *suite.Benchmark, section Section) row {
	r := row{benchmark: b, section: section, scenario: suite.Scenario{Name: healthy}}
	if o.Scale > 0 {
		r.scenario.Data = generated(b, o.Seed, o.Scale, o.Archive)
		r.flags = []string{"--scale", strconv.Itoa(o.Scale), "--seed", strconv.FormatUint(o.Seed, 10)}
	}
	if o.Archive > 0 {
		r.flags = append(r.flags, "--archive", strconv.Itoa(o.Archive))
	}
	return r
}

func generated(b *suite.Benchmark, seed uint64, items, archive int) *suite.Data {
	return &suite.Data{Source: func() (fixtures.Source, error) { return b.Generate(seed, items, archive) }}
}

// replay is the command that runs this cell alone.
func (c cell) replay() string {
	words := slices.Concat([]string{"countersign", "bench", c.benchmark.Name}, c.flags, []string{"--arm", c.arm.name})
	if c.section == Matrix {
		words = append(words, "-n", "1")
	}
	if c.Busy {
		words = append(words, "--busy")
	}
	if c.Busy && !slices.Contains(words, "--seed") {
		words = append(words, "--seed", strconv.FormatUint(c.Seed, 10))
	}
	if c.tier.name != "api" {
		words = append(words, "--tier", c.tier.name)
	}
	if c.Parallel > 1 {
		words = append(words, "--parallel", strconv.Itoa(c.Parallel))
	}
	if c.Latency > 0 {
		words = append(words, "--latency", c.Latency.String())
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = fmt.Sprintf("'%s'", strings.ReplaceAll(word, "'", `'\''`))
		}
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w@:./-]+$`)
