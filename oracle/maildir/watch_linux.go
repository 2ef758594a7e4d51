package maildir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// hasChangeTime says that changeTime is one that no program can set back.
const hasChangeTime = true

func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

// A stamp tells one version of a file from another.
type stamp struct {
	device, inode uint64
	size, changed int64
}

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	device := uint64(stat.Dev) //nolint:unconvert // it is narrower on some processors
	return stamp{device: device, inode: stat.Ino, size: info.Size(), changed: stat.Ctim.Nano()}
}

func (s stamp) sameFile(other stamp) bool { return s.device == other.device && s.inode == other.inode }

func (s stamp) equal(other stamp) bool { return s == other }

// A watch is an inotify queue. The kernel adds an event before the call that
// made the change returns, so draining the queue leaves no window, as a
// goroutine that listens would.
type watch struct {
	fd     int
	boxes  []box
	byID   map[uint32]box
	buffer []byte
}

// startWatch returns nil if the folder cannot be watched reliably.
func startWatch(f folder, boxes []box) *watch {
	if slices.ContainsFunc(boxes, func(b box) bool { return !isLocal(f.path(b.name)) }) {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	w := &watch{fd: fd, boxes: boxes, byID: map[uint32]box{}, buffer: make([]byte, 64<<10)}
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE |
		unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	for _, b := range boxes {
		id, err := unix.InotifyAddWatch(fd, f.path(b.name), events)
		if err != nil {
			w.close()
			return nil
		}
		w.byID[uint32(id)] = b
	}
	return w
}

// isLocal rules out file systems that another machine can change unannounced.
func isLocal(path string) bool {
	const zfs = 0x2fc12fc1
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && slices.Contains([]uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs,
	}, uint32(stat.Type))
}

// changes returns the mails touched since the last call. It is not complete if
// the queue overflowed, or the boxes are no longer the ones being watched.
func (w *watch) changes(boxes []box) (names []string, complete bool) {
	if !slices.EqualFunc(boxes, w.boxes, func(a, b box) bool { return os.SameFile(a.info, b.info) }) {
		return nil, false
	}
	for {
		n, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			slices.Sort(names)
			return slices.Compact(names), errors.Is(err, unix.EAGAIN)
		}
		for events := w.buffer[:n]; len(events) > 0; {
			b, known := w.byID[binary.NativeEndian.Uint32(events)]
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			entry := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			if !known || len(entry) == 0 {
				return nil, false
			}
			if name, ok := b.mail(string(entry)); ok {
				names = append(names, name)
			}
			events = events[end:]
		}
	}
}

func (w *watch) close() { _ = unix.Close(w.fd) }
