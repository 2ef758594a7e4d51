package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/internal/sheet"
)

const (
	// readAllowance is what each Find may spend on reading the whole file. It
	// saves up, so the cost of a Find does not grow with the file.
	readAllowance = 32 << 10
	// edge is how much of each end of the known bytes every Find checks.
	edge = 4 << 10
)

// A file is what was last read of the CSV file.
type file struct {
	path       string
	key, names []string
	format     table.Format

	info  os.FileInfo
	data  []byte
	table *table.Delimited
	sheet *sheet.Sheet

	allowance int
	// endsRows is set once the file was seen to end with a line end. From then
	// on, a last row without one is cut off.
	endsRows bool
	// bytesRead lets tests hold Find to its cost.
	bytesRead int
}

func (f *file) open() (*os.File, os.FileInfo, error) {
	handle, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w; create it with its header, or correct the oracle's path", fs.ErrNotExist)
	}
	if err != nil {
		return nil, nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		handle.Close()
		return nil, nil, err
	}
	return handle, info, nil
}

func (f *file) find(where []oracle.Term) ([]oracle.Record, error) {
	if f.allowance += readAllowance; f.allowance < len(f.data) && f.table.Appendable {
		if found, ok := f.findInAppended(where); ok {
			return found, nil
		}
	}
	if err := f.readAll(); err != nil {
		return nil, err
	}
	found, _, err := f.sheet.Find(where)
	return found, err
}

// findInAppended answers without reading everything, if all signs are that the
// file was only appended to.
func (f *file) findInAppended(where []oracle.Term) ([]oracle.Record, bool) {
	handle, info, err := f.open()
	if err != nil {
		return nil, false
	}
	defer handle.Close()
	known, size := len(f.data), int(info.Size())
	if !os.SameFile(info, f.info) || size < known || size > table.MaxFileBytes || size == known && !info.ModTime().Equal(f.info.ModTime()) ||
		!f.unchanged(handle, 0, edge) || !f.unchanged(handle, known-edge, known) {
		return nil, false
	}
	added := make([]byte, size-known)
	f.bytesRead += len(added)
	if _, err := handle.ReadAt(added, int64(known)); err != nil || !f.append(added) || f.checkEnd() != nil {
		return nil, false
	}
	f.info = info
	found, rows, err := f.sheet.Find(where)
	return found, err == nil && !slices.ContainsFunc(rows, func(row table.Row) bool { return !f.unchanged(handle, row.Start-1, row.End) })
}

func (f *file) unchanged(handle *os.File, start, end int) bool {
	now := make([]byte, end-start)
	f.bytesRead += len(now)
	_, err := handle.ReadAt(now, int64(start))
	return err == nil && bytes.Equal(now, f.data[start:end])
}

// append takes added bytes, or else forgets the file.
func (f *file) append(added []byte) bool {
	if f.table.Append(added) != nil {
		f.data, f.table, f.sheet = nil, nil, nil
		return false
	}
	f.data = append(f.data, added...)
	return true
}

// readAll reads every byte, and parses those that are new.
func (f *file) readAll() error {
	handle, info, err := f.open()
	if err != nil {
		return err
	}
	defer handle.Close()
	data, err := table.ReadOpen(handle, info, table.MaxFileBytes)
	if err != nil {
		return err
	}
	f.bytesRead += len(data)
	if f.table == nil || !bytes.HasPrefix(data, f.data) || !f.append(data[len(f.data):]) {
		if err := f.parse(data); err != nil {
			return err
		}
	}
	f.info, f.allowance = info, 0
	return f.checkEnd()
}

func (f *file) parse(data []byte) error {
	f.data, f.table, f.sheet = nil, nil, nil
	t, err := table.ReadDelimited(data, f.format, f.names)
	if err != nil {
		return err
	}
	s, err := sheet.New("", &t.Table, f.format, f.key, f.names)
	if err != nil {
		return err
	}
	f.data, f.table, f.sheet = data, t, s
	return nil
}

func (f *file) lastRowOpen() bool {
	rows := f.table.Rows
	return len(rows) > 0 && f.table.Unended(rows[len(rows)-1])
}

func (f *file) checkEnd() error {
	if f.endsRows && f.lastRowOpen() {
		return fmt.Errorf("row %d has no line end, so it is cut off or still being written; complete or remove it", f.table.Rows[len(f.table.Rows)-1].Number)
	}
	f.endsRows = f.endsRows || !f.table.OpenEnded
	return nil
}
