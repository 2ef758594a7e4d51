//go:build !linux

package maildir

import (
	"io/fs"
	"os"
	"time"
)

// A modification time can be set back, so here a scan reads every file.
const hasChangeTime = false

func changeTime(info fs.FileInfo) time.Time { return info.ModTime() }

// A stamp tells one version of a file from another.
type stamp struct{ info fs.FileInfo }

func stampOf(info fs.FileInfo) stamp { return stamp{info} }

func (s stamp) sameFile(other stamp) bool { return os.SameFile(s.info, other.info) }

func (s stamp) equal(other stamp) bool {
	return s.sameFile(other) && s.info.Size() == other.info.Size() && s.info.ModTime().Equal(other.info.ModTime())
}

// Other systems announce changes only after a delay, so the folder is listed.
type watch struct{}

func startWatch(folder, []box) *watch { return nil }

func (*watch) changes([]box) ([]string, bool) { return nil, false }

func (*watch) close() {}
