package intake

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listFiles expands folders. A file that is reached twice is listed once.
func listFiles(paths []string) ([]string, error) {
	l := lister{seen: map[string]bool{}}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil {
			err = l.add(filepath.Clean(path), info.Mode())
		}
		if err != nil {
			return nil, fmt.Errorf("%w; give a document, a mail or a folder that can be read", err)
		}
	}
	return l.files, nil
}

type lister struct {
	files []string
	seen  map[string]bool
}

func (l *lister) add(path string, mode fs.FileMode) error {
	identity, err := filepath.Abs(path)
	if err == nil && mode.IsDir() {
		identity, err = filepath.EvalSymlinks(identity)
	}
	if err != nil || l.seen[identity] {
		return err
	}
	l.seen[identity] = true
	if !mode.IsDir() {
		l.files = append(l.files, path)
		return nil
	}
	entries, err := entriesOf(path)
	for _, e := range entries {
		if e.mode&fs.ModeSymlink != 0 {
			// A broken link stays in the list, and is rejected when it is read.
			e.mode = 0
			if target, err := os.Stat(e.path); err == nil {
				e.mode = target.Mode()
			}
		}
		if err == nil && (e.mode.IsDir() || e.mode.IsRegular()) {
			err = l.add(e.path, e.mode)
		}
	}
	return err
}

type entry struct {
	path string
	mode fs.FileMode
}

// entriesOf lists what is not hidden. Of a Maildir it lists the delivered mail
// and the folders within, but neither tmp nor the mail server's own files.
func entriesOf(folder string) ([]entry, error) {
	entries, err := visibleEntries(folder)
	named := func(names ...string) func(entry) bool {
		return func(e entry) bool { return e.mode.IsDir() && slices.Contains(names, filepath.Base(e.path)) }
	}
	if err != nil || !slices.ContainsFunc(entries, named("cur")) || !slices.ContainsFunc(entries, named("new")) {
		return entries, err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		name := filepath.Base(e.path)
		return named("new", "cur", "tmp")(e) || strings.HasPrefix(name, "dovecot") || strings.HasPrefix(name, "courier") ||
			slices.Contains([]string{"maildirsize", "maildirfolder", "subscriptions"}, name)
	})
	for _, box := range []string{"new", "cur"} {
		mail, err := visibleEntries(filepath.Join(folder, box))
		if err != nil {
			return nil, err
		}
		entries = append(entries, mail...)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(filepath.Base(a.path), filepath.Base(b.path)) })
	return entries, nil
}

func visibleEntries(folder string) ([]entry, error) {
	all, err := os.ReadDir(folder)
	var entries []entry
	for _, e := range all {
		if !strings.HasPrefix(e.Name(), ".") {
			entries = append(entries, entry{filepath.Join(folder, e.Name()), e.Type()})
		}
	}
	return entries, err
}
