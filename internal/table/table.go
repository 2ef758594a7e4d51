// Package table reads delimited text and XLSX workbooks as people save them,
// and the numbers and dates in them as people write them. It refuses whatever
// could be read in two ways, and names the setting that decides.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
)

// Limits, far above real use, past which a file is refused.
const (
	MaxFileBytes     = 256 << 20
	maxExpandedBytes = 512 << 20
	maxCells         = 20_000_000
	// A workbook is parsed many times more slowly than text, and a small file can hold a great one.
	maxWorkbookCells = 6_000_000
	maxWorkbookRows  = 2_000_000
	maxElements      = 25_000_000
	maxElementBytes  = 4 << 20
	maxColumns       = 16_384
	// HeaderWindow is how many rows, empty ones aside, are searched for the header.
	HeaderWindow = 50
)

// Format holds the settings for a file. Empty ones are detected.
type Format struct {
	Encoding    string
	Delimiter   string
	DecimalMark string
	DateOrder   string
	Sheet       string
	HeaderRow   int
	// ByPosition says that the wanted names are column numbers, unless the file's header has those very names.
	// There is then no header but the one in HeaderRow. NoHeader says so for certain.
	ByPosition, NoHeader bool
	// Lenient leaves it to the caller to judge each delimited row's width and malformed cells,
	// and reads quotes that were left undoubled inside a value.
	Lenient bool
	// MaxRows and MaxCells, unless 0, are tighter limits for delimited text.
	MaxRows, MaxCells int
	// Prefix is what messages put before a setting's name, such as "items.format.".
	Prefix string
}

// A LimitError says that a file is too large, which is not to say that it is damaged.
type LimitError struct {
	Limit int
	Unit  string
}

func (e LimitError) Error() string {
	return fmt.Sprintf("it has more than the limit of %d %s; split the file", e.Limit, e.Unit)
}

// A Kind says what the file itself knows of a cell.
type Kind uint8

// The kinds of cell. All but Written are in plain notation.
const (
	Written Kind = iota // text, which may spell a number or date in any notation
	Number
	Date
	Bool
)

// A Cell is one value.
type Cell struct {
	Text string
	Kind Kind
	// Currency is the sign that a spreadsheet shows beside a Number.
	Currency string
	// Problem says why Text cannot be trusted, and what to do.
	Problem string
}

// A Row is one record of a file.
type Row struct {
	// Number is the sheet's row, or the line on which the record starts.
	Number int
	Cells  []Cell
	Hidden bool
	// LooseQuotes says that a value has undoubled quotes, so that its end had to be inferred.
	LooseQuotes bool
	// Start and End are the record's offsets in a delimited file's bytes, if [Delimited.Appendable].
	Start, End int
}

// Cell returns a column's cell, which is empty where the row stops short.
func (r Row) Cell(column int) Cell {
	if column < len(r.Cells) {
		return r.Cells[column]
	}
	return Cell{}
}

// filled counts the cells that hold something.
func (r Row) filled() int {
	n := 0
	for _, c := range r.Cells {
		if c.Problem != "" || strings.TrimSpace(c.Text) != "" {
			n++
		}
	}
	return n
}

// A Table is a header and the rows around it. Empty rows are left out.
type Table struct {
	// Sheet is the worksheet's name, in a workbook.
	Sheet  string
	Above  []Row
	Header Row
	Rows   []Row
	// ByPosition says that columns are known by number. The Header may then be empty.
	ByPosition bool
}

// byPosition reports whether columns go by number, given how the likeliest header fits.
func (f Format) byPosition(header fit, wanted []string) bool {
	return f.ByPosition && (f.NoHeader || header.names < len(wanted))
}

// Names returns the header's names, without surrounding space.
func (t *Table) Names() []string {
	names := make([]string, len(t.Header.Cells))
	for i, c := range t.Header.Cells {
		names[i] = strings.TrimSpace(c.Text)
	}
	return names
}

// Has reports whether the header has all the names, in any case and spacing.
func (t *Table) Has(names []string) bool { return countNames(t.Header, names) == len(names) }

// Fold returns the spelling that a name shares with those that differ from it
// only in case, spacing and the way accents are stored.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, Compose(name))
}

// A fit says how much a row looks like the header.
type fit struct {
	row   int // index of the row, or -1
	names int // wanted names that it has
	width int // cells that it fills
}

func (f fit) beats(other fit) bool {
	if f.names != other.names {
		return f.names > other.names
	}
	return f.width > other.width
}

// findHeader picks the first row with the most wanted names. Where no row has
// any, it picks the first that is as wide as the rows below, which a title is not.
func findHeader(rows []Row, wanted []string, headerRow int) fit {
	best, widest := fit{row: -1}, 0
	for i, row := range rows {
		if headerRow == 0 && i == HeaderWindow {
			break
		}
		if headerRow != 0 && row.Number != headerRow {
			continue
		}
		widest = max(widest, row.filled())
		if f := (fit{i, countNames(row, wanted), row.filled()}); best.row < 0 || f.names > best.names {
			best = f
		}
	}
	if best.names > 0 || headerRow != 0 {
		return best
	}
	for i, row := range rows[:min(len(rows), HeaderWindow)] {
		// A header may leave one column unnamed. A title has a single cell.
		if n := row.filled(); n == widest || n > 1 && n == widest-1 && !hasDigitCell(row) {
			return fit{row: i, width: n}
		}
	}
	return best
}

func hasDigitCell(row Row) bool {
	for _, c := range row.Cells {
		if c.Text != "" && isDigit(c.Text[0]) {
			return true
		}
	}
	return false
}

func countNames(row Row, wanted []string) int {
	if len(wanted) == 0 {
		return 0
	}
	has := make(map[string]bool, len(row.Cells))
	for _, c := range row.Cells {
		has[Fold(c.Text)] = true
	}
	n := 0
	for _, name := range wanted {
		if has[Fold(name)] {
			n++
		}
	}
	return n
}

func (f Format) noHeader() error {
	if f.HeaderRow != 0 {
		return fmt.Errorf("row %d is empty, so it cannot be the header; correct %sheader_row", f.HeaderRow, f.Prefix)
	}
	return errors.New("the file is empty, without even a header; export it again")
}

// ReadFile reads a file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return ReadOpen(file, info, limit)
}

// ReadOpen is [ReadFile] for a file that is already open.
func ReadOpen(file *os.File, info os.FileInfo, limit int64) ([]byte, error) {
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file", file.Name())
	}
	if info.Size() <= limit {
		buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if _, err := buffer.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
			return nil, err
		}
		if int64(buffer.Len()) <= limit {
			return buffer.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%s is larger than the limit of %d MB; split it", file.Name(), limit>>20)
}

// Quote quotes a value for a message, shortened if it is long.
func Quote(text string) string {
	const most = 60
	n := 0
	for i := range text {
		if n++; n > most {
			return fmt.Sprintf("%q…", text[:i])
		}
	}
	return fmt.Sprintf("%q", text)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func allDigits(s string) bool {
	for i := range len(s) {
		if !isDigit(s[i]) {
			return false
		}
	}
	return s != ""
}
