package maildir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"time"
)

const (
	// Up to this many mails, a listing is cheaper than a watch is to set up and close.
	watchAbove = 64
	// maxRounds bounds the chase after mails that are being renamed.
	maxRounds = 20
)

var errRestless = errors.New("its mails kept moving while they were read; try again when the mail client is done")

// A mailbox knows the files of a folder, and keeps up with them one by one. What
// it holds of each is small and of a fixed size, apart from a bounded cache.
type mailbox struct {
	folder folder
	files  map[string]*file
	// unread holds the files that may have changed since they were last read.
	unread map[*file]bool
	index  index
	// room is what is left of the cache, in bytes.
	room int
	// listings counts the times that the folder was listed.
	listings int
	watch    *watch
}

type file struct {
	name, id string
	stamp    stamp
	// aged is set if the file was old enough, when stamped, for any later edit to
	// give it another time stamp.
	aged bool
	gone bool
	// listing is the last of the mailbox's listings that had the file.
	listing int

	// These describe the content that was last read.
	digest [sha256.Size]byte
	hashes hashes
	cached *packed
}

func newMailbox(f folder) *mailbox {
	return &mailbox{folder: f, files: map[string]*file{}, unread: map[*file]bool{}, index: index{seed: maphash.MakeSeed()}, room: cacheBytes}
}

// catchUp learns which files changed since the last call.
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

// review lists the folder and marks as unread each file that may have changed, or
// all of them. A listing can miss a mail that is being renamed, so it is repeated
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
		m.listings++
		for _, name := range names {
			if err := ctx.Err(); err != nil {
				return err
			}
			exists, err := m.refresh(name, all)
			if err != nil {
				return err
			}
			vanished = vanished || !exists
		}
		for name, f := range m.files {
			if f.listing != m.listings {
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

// refresh marks one file as unread if it may have changed, and reports whether it exists.
func (m *mailbox) refresh(name string, always bool) (exists bool, err error) {
	now, path := time.Now(), m.folder.path(name)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		m.remove(name)
		if link, err := os.Lstat(path); err == nil && link.Mode()&fs.ModeSymlink != 0 {
			return false, fmt.Errorf("%s is a link to nothing; mend or remove it", name)
		}
		return false, nil
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		m.remove(name)
		return true, nil
	}
	f, current := m.files[name], stampOf(info)
	if f == nil {
		f = &file{name: name, id: identity(name)}
		m.files[name] = f
	}
	f.listing = m.listings
	if always || !f.aged || !f.stamp.equal(current) {
		f.stamp, f.aged = current, aged(info, now)
		m.unread[f] = true
	}
	return true, nil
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
	f.gone = true
	delete(m.files, name)
	delete(m.unread, f)
	m.uncache(f)
	m.index.outdate(len(m.files))
}

func (m *mailbox) stopWatching() {
	if m.watch != nil {
		m.watch.close()
		m.watch = nil
	}
}
