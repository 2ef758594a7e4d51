// Package csv is the oracle for a delimited text file, such as a log of results
// that an application appends to.
package csv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/oracle"
)

// Config locates the file. The settings after Columns are detected when empty.
type Config struct {
	Path string
	// Key names the columns that identify a row, if any do.
	Key []string
	// Columns gives the spelling of columns, whatever their case and spacing in
	// the header. Those not named here or in Key are in lower_snake_case.
	Columns []string

	Encoding    string // a WHATWG or IANA label, such as utf-8 or windows-1250
	Delimiter   string // one character, or tab
	DecimalMark string // point or comma
	DateOrder   string // dmy, mdy or ymd
	HeaderRow   int
}

// An Oracle reads one file, as the surface with the empty name.
//
// Scan reads every byte, and so does Find while the file is under 32 KB. In a
// larger file Find reads what was appended and the rows that it returns, and
// everything whenever the file was replaced, shrank or changed at its end. An
// edit of equal length elsewhere, hidden behind an append, shows within one
// Find for each 32 KB of the file, or at the next Scan.
type Oracle struct {
	mu   sync.Mutex
	file file
}

// Open returns an oracle for the file, which need not exist yet.
func Open(c Config) (*Oracle, error) {
	if c.Path == "" {
		return nil, errors.New("a CSV oracle needs the path of its file")
	}
	return &Oracle{file: file{
		path: c.Path, key: slices.Clone(c.Key), names: slices.Concat(c.Key, c.Columns),
		format: table.Format{
			Encoding: c.Encoding, Delimiter: c.Delimiter, DecimalMark: c.DecimalMark,
			DateOrder: c.DateOrder, HeaderRow: c.HeaderRow, Prefix: "the oracle's format.",
		},
	}}, nil
}

// use calls read with the file to itself, and names the file in any error.
func (o *Oracle) use(ctx context.Context, read func(*file) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := read(&o.file); err != nil {
		return fmt.Errorf("%s: %w", o.file.path, err)
	}
	return nil
}

// Surfaces describes the file's one surface.
func (o *Oracle) Surfaces(ctx context.Context) (surfaces []oracle.Surface, err error) {
	err = o.use(ctx, func(f *file) error {
		if err := f.readAll(); err != nil {
			return err
		}
		surfaces = []oracle.Surface{f.sheet.Surface()}
		return nil
	})
	return surfaces, err
}

// Find returns the matching rows, and all of them where a key occurs twice.
func (o *Oracle) Find(ctx context.Context, surface string, where []oracle.Term) (found []oracle.Record, err error) {
	err = o.use(ctx, func(f *file) error {
		if surface != "" {
			return fmt.Errorf("%w: a CSV file has no surface %q; use the oracle's name alone", oracle.ErrUnknown, surface)
		}
		found, err = f.find(where)
		return err
	})
	return found, err
}

// Scan reads the whole file.
func (o *Oracle) Scan(ctx context.Context, visit oracle.Visitor) error {
	var scan func(oracle.Visitor)
	err := o.use(ctx, func(f *file) error {
		if err := f.readAll(); err != nil {
			return err
		}
		scan = f.sheet.Snapshot()
		return nil
	})
	if err == nil {
		scan(visit)
	}
	return err
}

// Warnings says when the encoding was assumed, and when the file has no final
// line end, which is all that tells a whole last value from one that is cut off.
func (o *Oracle) Warnings(ctx context.Context) (warnings []string, err error) {
	err = o.use(ctx, func(f *file) error {
		if err := f.readAll(); err != nil {
			return err
		}
		if f.lastRowOpen() {
			warnings = []string{f.path + " has no line end after its last row, so that row's last value could be cut off unnoticed; end the file with a line end"}
		}
		for _, warning := range f.table.Warnings {
			warnings = append(warnings, f.path+": "+warning)
		}
		return nil
	})
	return warnings, err
}

// Close does nothing: the file is open only while it is read.
func (o *Oracle) Close() error { return nil }
