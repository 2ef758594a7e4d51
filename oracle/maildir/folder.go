package maildir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A folder is the path of a Maildir. This file holds all that is known of the
// layout. A mail's name is relative to the folder, such as "cur/17.host:2,S".
type folder string

// A box is new/ or cur/.
type box struct {
	name string
	info fs.FileInfo
}

// boxes returns new/ and then cur/, the order in which a mail passes through
// them, so that a listing cannot miss one on its way. Some applications make
// no cur/ until a mail is read.
func (f folder) boxes() ([]box, error) {
	var boxes []box
	for _, name := range []string{"new", "cur"} {
		info, err := os.Stat(f.path(name))
		switch {
		case err == nil:
			boxes = append(boxes, box{name, info})
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case name == "new":
			return nil, fmt.Errorf("new/: %w; check the path, or make the folders new, cur and tmp in it", fs.ErrNotExist)
		}
	}
	return boxes, nil
}

func (f folder) list(boxes []box) ([]string, error) {
	var names []string
	for _, b := range boxes {
		dir, err := os.Open(f.path(b.name))
		if err != nil {
			return nil, err
		}
		entries, err := dir.Readdirnames(0)
		if err := errors.Join(err, dir.Close()); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if name, ok := b.mail(entry); ok {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// mail returns the name of the mail that an entry of the box is, if it is one.
func (b box) mail(entry string) (string, bool) {
	return b.name + "/" + entry, !strings.HasPrefix(entry, ".")
}

func (f folder) path(name string) string {
	return string(f) + string(filepath.Separator) + filepath.FromSlash(name)
}

// identity is the part of a name that stays when a mail is moved or flagged.
// Where a file name cannot hold a colon, the flags follow "!2," or ";2,".
func identity(name string) string {
	id := path.Base(name)
	for _, separator := range []string{":", "!2,", ";2,"} {
		id, _, _ = strings.Cut(id, separator)
	}
	return id
}
