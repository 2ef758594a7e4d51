package adjudicate

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// The folders of a run's evidence.
const (
	SourceDir = "source" // the source data
	BeforeDir = "before" // all persisted state before the run
	AfterDir  = "after"  // and after it
)

const (
	format       = 1
	manifestFile = "manifest.json"
	claimFile    = "claim.json"
)

// A manifest pins what must not change once the run has started.
type manifest struct {
	Format    int               `json:"format"`
	Benchmark string            `json:"benchmark"`
	Digests   map[string]string `json:"sha256"`
}

// A statement is what is added to the evidence after the run.
type statement struct {
	Format     int   `json:"format"`
	Claim      Claim `json:"claim"`
	Finishable bool  `json:"finishable"`
}

// Pin records the digests of the source and before folders in dir, and the
// benchmark that they belong to. Call it before the run.
func Pin(dir, benchmark string) error {
	digests, err := digestsOf(dir)
	if err != nil {
		return err
	}
	return writeJSON(filepath.Join(dir, manifestFile), manifest{format, benchmark, digests})
}

// Record adds the arm's claim to the evidence in dir, and whether the scenario
// allowed the work to be finished and confirmed.
func Record(dir string, claim Claim, finishable bool) error {
	return writeJSON(filepath.Join(dir, claimFile), statement{format, claim, finishable})
}

// Folder judges the evidence in dir with the model that its manifest names.
// Evidence that is unreadable or has changed is [Unjudgeable].
func Folder(dir string, models map[string]Model) Verdict {
	c, err := Open(dir, models)
	if err != nil {
		return unjudgeable(err)
	}
	var s statement
	if err := readJSON(filepath.Join(dir, claimFile), &s, &s.Format); err != nil {
		return unjudgeable(err)
	}
	return c.JudgeBusy(filepath.Join(dir, AfterDir), dir, s.Claim, s.Finishable)
}

// A Case is the work and the state before it. It can judge any number of runs
// that started from that state, concurrently.
type Case struct {
	reader reader
	before state
	// courses holds the items, then the closing steps, and second those of a second run.
	courses, second []course
}

// Open checks the pinned part of the evidence in dir, and reads it.
func Open(dir string, models map[string]Model) (*Case, error) {
	var m manifest
	if err := readJSON(filepath.Join(dir, manifestFile), &m, &m.Format); err != nil {
		return nil, err
	}
	if err := m.check(dir); err != nil {
		return nil, err
	}
	model := models[m.Benchmark]
	if model == nil {
		return nil, fmt.Errorf("%s names the unknown benchmark %q", manifestFile, m.Benchmark)
	}
	work, err := model(os.DirFS(filepath.Join(dir, SourceDir)))
	if err != nil {
		return nil, fmt.Errorf("derive the work of %s: %w", m.Benchmark, err)
	}
	second, busy, err := secondWork(dir, model)
	if err != nil {
		return nil, fmt.Errorf("derive the second run's work: %w", err)
	}
	c := &Case{reader: readerFor(work)}
	c.reader.busy = busy
	if c.before, err = c.reader.read(filepath.Join(dir, BeforeDir)); err != nil {
		return nil, err
	}
	if c.courses, err = plot(work, c.before); err == nil && busy {
		c.second, err = plot(second, c.before)
	}
	return c, err
}

// Judge reads the state in the folder after, and labels the claim.
func (c *Case) Judge(after string, claim Claim, finishable bool) Verdict {
	return c.readAndJudge(after, others{}, claim, finishable)
}

// JudgeBusy is [Case.Judge] for a run that others may have worked beside. It
// reads [EditsFile] and what [RecordSecond] wrote from the folder dir.
func (c *Case) JudgeBusy(after, dir string, claim Claim, finishable bool) Verdict {
	if !c.reader.busy {
		return c.Judge(after, claim, finishable)
	}
	o, err := readOthers(dir)
	if err != nil {
		return unjudgeable(err)
	}
	return c.readAndJudge(after, o, claim, finishable)
}

func (c *Case) readAndJudge(after string, o others, claim Claim, finishable bool) Verdict {
	if !slices.Contains([]Says{Succeeded, Stopped, InDoubt}, claim.Says) {
		return unjudgeable(fmt.Errorf("the claim says %q; it must say %s, %s or %s", claim.Says, Succeeded, Stopped, InDoubt))
	}
	final, err := c.reader.read(after)
	if err != nil {
		return unjudgeable(err)
	}
	return c.judge(final, o, claim, finishable)
}

func (m manifest) check(dir string) error {
	digests, err := digestsOf(dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(m.Digests)) {
		if digests[name] != m.Digests[name] {
			return fmt.Errorf("%s was changed or removed after it was pinned", name)
		}
		delete(digests, name)
	}
	if len(digests) > 0 {
		return fmt.Errorf("%s was added after the evidence was pinned", slices.Min(slices.Collect(maps.Keys(digests))))
	}
	return nil
}

func digestsOf(dir string) (map[string]string, error) {
	digests := map[string]string{}
	visit := func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			digests[name], err = fileDigest(filepath.Join(dir, name))
		}
		return err
	}
	return digests, errors.Join(fs.WalkDir(os.DirFS(dir), SourceDir, visit), fs.WalkDir(os.DirFS(dir), BeforeDir, visit))
}

func fileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	// Hiding the file's WriteTo keeps io.CopyBuffer to this small buffer.
	_, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, make([]byte, 8<<10))
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func writeJSON(path string, document any) error {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

func readJSON(path string, document any, version *int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%w; give a run's folder, as kept by countersign bench", err)
	}
	if err := json.Unmarshal(data, document); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if *version != format {
		return fmt.Errorf("%s has format %d, and this judge reads format %d", path, *version, format)
	}
	return nil
}
