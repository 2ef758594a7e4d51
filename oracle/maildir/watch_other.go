//go:build !linux

package maildir

import (
	"io/fs"
	"time"
)

// A modification time can be set back, so here a scan reads every file.
const hasChangeTime = false

func changeTime(info fs.FileInfo) time.Time { return info.ModTime() }

// Other systems announce changes only after a delay, so the folder is listed.
type watch struct{}

func startWatch(folder, []box) *watch { return nil }

func (*watch) changes([]box) ([]string, bool) { return nil, false }

func (*watch) close() {}
