package adjudicate

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// structure is the surface that holds schemas, headers, damage and the digests
// of any other files, so that nothing in a folder escapes the comparison.
const structure = "structure"

// A reader turns a folder into a state. Damage that an application could have
// done is part of the state; only what keeps it from reading is an error.
type reader struct {
	waived  []string
	changed map[string]bool // the surfaces that the work changes
	// busy is set if others work beside the run, and so may change any surface.
	busy bool
}

func readerFor(work Work) reader {
	r := reader{waived: work.Waived, changed: map[string]bool{}}
	for _, item := range append(slices.Clip(work.Items), Item{Steps: work.Closing}) {
		for _, step := range item.Steps {
			for _, change := range step.Changes {
				r.changed[change.Surface] = true
			}
		}
	}
	return r
}

// A reading is one folder being read.
type reading struct {
	reader
	state state
	// maildirs holds the names of the Maildirs met so far.
	maildirs map[string]bool
}

func (r reading) surface(name string, generated int, columns ...string) *surface {
	r.state[name] = &surface{columns: columns, generated: generated, records: map[packed]int{}, mayFold: !r.changed[name] && !r.busy}
	return r.state[name]
}

func (r reading) note(name, content string) { r.state[structure].add(name, content) }

func (r reader) read(dir string) (state, error) {
	in := reading{r, state{}, map[string]bool{}}
	in.surface(structure, 0, "part", "content")
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = in.entry(filepath.Join(dir, name), name, entry)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			err = fmt.Errorf("read %s: %w", filepath.Join(dir, name), err)
		}
		return err
	})
	for _, s := range in.state {
		s.finish()
	}
	return in.state, err
}

func (r reading) entry(file, name string, entry fs.DirEntry) error {
	parent := path.Dir(name)
	switch {
	case entry.IsDir() && entry.Name() == "tmp" && r.maildirs[parent]:
		return fs.SkipDir // mail that is not delivered yet
	case entry.IsDir() && isMaildir(file):
		r.maildirs[name] = true
		return r.maildir(file, name)
	case entry.IsDir():
		return nil
	case r.maildirs[path.Dir(parent)] && slices.Contains(mailFolders, path.Base(parent)):
		return nil // read with its Maildir
	}
	switch path.Ext(name) {
	case ".db":
		return r.sqlite(file, name)
	case ".db-wal", ".db-shm":
		return nil // read with their database
	case ".csv":
		return r.csv(file, name)
	}
	digest, err := fileDigest(file)
	r.note(name, digest)
	return err
}

func (r reading) csv(file, name string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if !bytes.HasSuffix(data, []byte("\n")) {
		r.note(name+" ending", "the last line is cut off")
	}
	lines := csv.NewReader(bytes.NewReader(data))
	lines.FieldsPerRecord = -1
	var s *surface
	for {
		cells, err := lines.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			r.note(name+" syntax", err.Error())
			return nil
		case s == nil:
			s = r.surface(name, 0, cells...)
			r.note(name+" header", strings.Join(cells, ","))
			continue
		}
		for i := range cells {
			if slices.Contains(r.waived, s.column(i)) {
				cells[i] = ""
			}
		}
		s.add(cells...)
	}
}
