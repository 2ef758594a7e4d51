// Package xlsx is the oracle for an Excel workbook. It reads what was saved,
// never what is open and unsaved in a spreadsheet program.
package xlsx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/internal/sheet"
)

// Config locates the workbook. The settings after Columns are detected when empty.
type Config struct {
	Path string
	// Key names the columns that identify a row, in each sheet that has them.
	Key []string
	// Columns gives the spelling of columns, whatever their case and spacing in
	// the header. Those not named here or in Key are in lower_snake_case.
	Columns []string

	// Sheet is the main sheet. By default it is the only sheet, or the only one with the Key.
	Sheet       string
	DecimalMark string // point or comma, for numbers stored as text
	DateOrder   string // dmy, mdy or ymd, for dates stored as text
	HeaderRow   int    // in the main sheet, or in all if there is none
}

// An Oracle reads a workbook. The main sheet is the surface with the empty
// name, and every other sheet, hidden or not, is a surface with its own.
//
// Saving rewrites a workbook whole, so each read takes all its bytes, and
// parses them if any changed.
type Oracle struct {
	config Config
	format table.Format

	mu     sync.Mutex
	data   []byte
	sheets []*sheet.Sheet
	// refusal is why data could not be parsed. The runner asks again and again, and the same bytes fail the same way.
	refusal error
}

// Open returns an oracle for the workbook, which need not exist yet.
func Open(c Config) (*Oracle, error) {
	if c.Path == "" {
		return nil, errors.New("an XLSX oracle needs the path of its workbook")
	}
	c.Key, c.Columns = slices.Clone(c.Key), slices.Concat(c.Key, c.Columns)
	return &Oracle{config: c, format: table.Format{
		Sheet: c.Sheet, DecimalMark: c.DecimalMark, DateOrder: c.DateOrder, HeaderRow: c.HeaderRow, Prefix: "the oracle's format.",
	}}, nil
}

// each calls read for every sheet as it is saved now.
func (o *Oracle) each(ctx context.Context, read func(*sheet.Sheet) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	data, err := table.ReadFile(o.config.Path, table.MaxFileBytes)
	if err != nil {
		return err
	}
	if o.data == nil || !bytes.Equal(data, o.data) {
		o.data, o.sheets = data, nil // frees the old sheets before the new are read
		o.sheets, o.refusal = o.parse(data)
	}
	err = o.refusal
	for i := 0; err == nil && i < len(o.sheets); i++ {
		err = read(o.sheets[i])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", o.config.Path, err)
	}
	return nil
}

func (o *Oracle) parse(data []byte) ([]*sheet.Sheet, error) {
	book, err := table.OpenWorkbook(data)
	if err != nil {
		return nil, err
	}
	main := -1
	if o.format.Sheet != "" {
		if main, err = book.Named(o.format); err != nil {
			return nil, err
		}
	} else if len(book.Sheets()) == 1 {
		main = 0
	}
	var tables []*table.Table
	var keyed []int
	for i := range book.Sheets() {
		format := o.format
		if main >= 0 && i != main {
			format.HeaderRow = 0
		}
		t, err := book.Table(i, format, o.config.Columns)
		if err != nil {
			return nil, err
		}
		if tables = append(tables, t); len(o.config.Key) > 0 && t.Has(o.config.Key) {
			keyed = append(keyed, i)
		}
	}
	if main < 0 && len(keyed) == 1 {
		main = keyed[0]
	}
	sheets := make([]*sheet.Sheet, len(tables))
	for i, t := range tables {
		name, key := t.Sheet, o.config.Key
		if i == main {
			name = ""
		} else if len(keyed) > 0 && !slices.Contains(keyed, i) || main >= 0 && len(keyed) == 0 {
			key = nil
		}
		if sheets[i], err = sheet.New(name, t, o.format, key, o.config.Columns); err != nil {
			return nil, fmt.Errorf("sheet %q: %w", t.Sheet, err)
		}
	}
	return sheets, nil
}

// Surfaces describes the sheets.
func (o *Oracle) Surfaces(ctx context.Context) (surfaces []oracle.Surface, err error) {
	err = o.each(ctx, func(s *sheet.Sheet) error {
		surfaces = append(surfaces, s.Surface())
		return nil
	})
	return surfaces, err
}

// Find returns the matching rows, and all of them where a key occurs twice.
func (o *Oracle) Find(ctx context.Context, surface string, where []oracle.Term) (found []oracle.Record, err error) {
	var names []string
	err = o.each(ctx, func(s *sheet.Sheet) (err error) {
		name := s.Surface().Name
		if names = append(names, name); name == surface {
			found, _, err = s.Find(where)
		}
		return err
	})
	if err == nil && !slices.Contains(names, surface) {
		err = fmt.Errorf("%s: %w: %q is not among the surfaces %q; name one of them, or set the oracle's format.sheet", o.config.Path, oracle.ErrUnknown, surface, names)
	}
	return found, err
}

// Scan reads every sheet from one version of the file.
func (o *Oracle) Scan(ctx context.Context, visit oracle.Visitor) error {
	var scans []func(oracle.Visitor)
	err := o.each(ctx, func(s *sheet.Sheet) error {
		scans = append(scans, s.Snapshot())
		return nil
	})
	for _, scan := range scans {
		scan(visit)
	}
	return err
}

// Close does nothing: the file is open only while it is read.
func (o *Oracle) Close() error { return nil }
