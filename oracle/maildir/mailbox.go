package maildir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/countersign/countersign/oracle"
)

const (
	// Up to this many mails, a listing is cheaper than a watch is to set up and close.
	watchAbove = 64
	// maxRounds bounds the chase after mails that are being renamed.
	maxRounds = 20
)

var errRestless = errors.New("its mails kept moving while they were read; try again when the mail client is done")

// A mailbox is the parsed content of a folder, kept up to date file by file.
type mailbox struct {
	folder  folder
	files   map[string]*file
	indexes map[indexKey]index
	watch   *watch
}

type file struct {
	id     string
	digest string
	info   fs.FileInfo
	// aged is set if the file was old enough, when read, for any later edit to
	// give it another time stamp.
	aged   bool
	record oracle.Record
}

type indexKey struct {
	column string
	kind   oracle.Kind
}

// An index holds the files by the canonical spelling of one cell.
type index map[string][]*file

func newMailbox(f folder) *mailbox {
	return &mailbox{folder: f, files: map[string]*file{}, indexes: map[indexKey]index{}}
}

// catchUp reads what changed since the last call.
func (m *mailbox) catchUp(ctx context.Context) error {
	boxes, err := m.folder.boxes()
	if err != nil {
		return err
	}
	for round := 0; m.watch != nil && round < maxRounds; round++ {
		names, complete := m.watch.changes(boxes)
		if !complete {
			break
		}
		vanished := false
		for _, name := range names {
			exists, err := m.refresh(name, true)
			if err != nil {
				return err
			}
			vanished = vanished || !exists
		}
		// The new name of a mail that vanished may be in the next batch.
		if !vanished {
			return nil
		}
	}
	m.stopWatching()
	if len(m.files) > watchAbove {
		m.watch = startWatch(m.folder, boxes)
	}
	return m.review(ctx, false)
}

// review lists the folder and reads each file that may have changed, or all of
// them. A listing can miss a mail that is being renamed, so it is repeated
// until no mail has gone.
func (m *mailbox) review(ctx context.Context, all bool) error {
	for range maxRounds {
		boxes, err := m.folder.boxes()
		if err != nil {
			return err
		}
		names, err := m.folder.list(boxes)
		if err != nil {
			return err
		}
		vanished := false
		present := make(map[string]bool, len(names))
		for _, name := range names {
			if err := ctx.Err(); err != nil {
				return err
			}
			if present[name], err = m.refresh(name, all); err != nil {
				return err
			}
			vanished = vanished || !present[name]
		}
		for name := range m.files {
			if !present[name] {
				m.remove(name)
				vanished = true
			}
		}
		if !vanished {
			return nil
		}
	}
	return errRestless
}

// refresh reads one file if it may have changed, and reports whether it exists.
func (m *mailbox) refresh(name string, always bool) (exists bool, err error) {
	known, now, path := m.files[name], time.Now(), m.folder.path(name)
	info, err := os.Stat(path)
	var raw []byte
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		m.remove(name)
		return true, nil
	case known != nil && known.aged && !always && unchanged(known.info, info):
		return true, nil
	default:
		raw, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		m.remove(name)
		if link, err := os.Lstat(path); err == nil && link.Mode()&fs.ModeSymlink != 0 {
			return false, fmt.Errorf("%s is a link to nothing; mend or remove it", name)
		}
		return false, nil
	} else if err != nil {
		return false, err
	}
	f := &file{id: identity(name), digest: digest(raw), info: info, aged: aged(info, now)}
	if known != nil && known.digest == f.digest {
		known.info, known.aged = f.info, f.aged
		return true, nil
	}
	if f.record, err = parse(f.id, f.digest, raw); err != nil {
		return false, fmt.Errorf("%s is not a mail: %w; move it out of the folder", name, err)
	}
	m.remove(name)
	m.files[name] = f
	for key, idx := range m.indexes {
		idx.add(key, f)
	}
	return true, nil
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && changeTime(a).Equal(changeTime(b))
}

// aged allows for the tick of the file system's clock: a few milliseconds, or
// up to two seconds where time stamps have no fraction.
func aged(info fs.FileInfo, now time.Time) bool {
	changed, tick := changeTime(info), 25*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return now.Sub(changed) > tick
}

func (m *mailbox) remove(name string) {
	f := m.files[name]
	if f == nil {
		return
	}
	delete(m.files, name)
	for key, idx := range m.indexes {
		if value, ok := oracle.Canonical(key.kind, f.record.Cell(key.column)); ok {
			idx[value] = slices.DeleteFunc(idx[value], func(other *file) bool { return other == f })
		}
	}
}

func (idx index) add(key indexKey, f *file) {
	if value, ok := oracle.Canonical(key.kind, f.record.Cell(key.column)); ok {
		idx[value] = append(idx[value], f)
	}
}

// candidates returns the files that match the most selective term.
func (m *mailbox) candidates(where []oracle.Term) []*file {
	if len(where) == 0 {
		return slices.Collect(maps.Values(m.files))
	}
	var fewest []*file
	for i, term := range where {
		key := indexKey{term.Column, term.Kind}
		if term.Text == "" {
			key.kind = oracle.Text
		}
		if m.indexes[key] == nil {
			m.indexes[key] = index{}
			for _, f := range m.files {
				m.indexes[key].add(key, f)
			}
		}
		value, _ := oracle.Canonical(key.kind, oracle.Cell{Text: term.Text})
		if files := m.indexes[key][value]; i == 0 || len(files) < len(fewest) {
			fewest = files
		}
	}
	return slices.Clone(fewest)
}

// records sorts the files and returns their records. A mail that is moved by
// link and unlink has two names for a moment, but is one mail.
func records(files []*file) []oracle.Record {
	slices.SortFunc(files, func(a, b *file) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.digest, b.digest)) })
	files = slices.CompactFunc(files, func(a, b *file) bool { return a.id == b.id && os.SameFile(a.info, b.info) })
	all := make([]oracle.Record, len(files))
	for i, f := range files {
		all[i] = f.record
	}
	return all
}

func (m *mailbox) stopWatching() {
	if m.watch != nil {
		m.watch.close()
		m.watch = nil
	}
}
