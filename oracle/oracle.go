// Package oracle reads persisted state and compares it with declared effects.
//
// An [Oracle] is a read-only view of one system; each subpackage is one kind.
// [Compare] and [Matches] are pure, and every kind shares them.
package oracle

import (
	"context"
	"errors"
)

// An Oracle reads the persisted state of one system. It never writes, and it
// is safe for concurrent use.
//
// Any error means that the state is unreadable. An oracle never answers with
// fewer records than there are: a missing file, an error page and a cut-off
// row are errors, not emptiness. An oracle stays usable after an error.
type Oracle interface {
	// Surfaces describes the surfaces that exist now.
	Surfaces(ctx context.Context) ([]Surface, error)
	// Find returns exactly the records of a surface for which [Matches] holds,
	// as persisted now. Its cost should not grow with the surface.
	Find(ctx context.Context, surface string, where []Term) ([]Record, error)
	// Scan reads everything afresh, as one snapshot where the system has them.
	Scan(ctx context.Context, visit Visitor) error
	Close() error
}

// A Visitor is called once for each surface of a scan, empty ones included. It
// returns the function that takes the surface's records, or nil to skip them.
// That function must copy the slice if it keeps it; the strings are its own.
type Visitor func(Surface) func(Record)

// A Versioner can tell cheaply that nothing was committed.
type Versioner interface {
	// Version returns a token. Two equal tokens prove that nothing changed
	// between the two calls.
	Version(ctx context.Context) (string, error)
}

// A Feed can name what was touched, so that an audit need not read the rest.
type Feed interface {
	// Touched returns everything committed since the previous call, or since
	// the oracle was opened. After an error the caller must scan everything.
	Touched(ctx context.Context) ([]Touch, error)
}

// A Touch says that a record, a surface or anything at all may have changed.
type Touch struct {
	// Everything is set when the feed lost track, or the schema changed.
	Everything bool
	Surface    string
	// Key finds the record through Find. It is empty when the whole surface
	// must be read again.
	Key []Term
	// Transaction names the database transaction, where that is known.
	Transaction string
	// Op and Values are what that transaction did to the record, where that is
	// known. Values is spelled as Find would, and lacks only unchanged columns.
	// An insert into a surface without a key may have them too.
	Op     Op
	Values Record
}

// An Attributor is a [Feed] that can say something of a change which it missed.
type Attributor interface {
	// LastWriter names the transaction that last wrote the record which matches
	// where, as [Touch] would. It is empty if that is not known.
	LastWriter(ctx context.Context, surface string, where []Term) (string, error)
}

// A Warner knows of limits to what it can promise, such as a role that could
// write or a table that it cannot see.
type Warner interface {
	Warnings(ctx context.Context) ([]string, error)
}

// A Tracer can tell what a derived surface is computed from.
type Tracer interface {
	// Sources names every surface that a derived one reads, through views too.
	// Known is false if it may also read something that is no surface, or if the
	// oracle cannot tell.
	Sources(ctx context.Context, surface string) (sources []string, known bool, err error)
}

// ErrUnknown is wrapped by errors about a surface or column that does not exist.
var ErrUnknown = errors.New("no such surface or column")

// A Surface is one table, sheet, mailbox or collection.
type Surface struct {
	// Name is empty for the only surface of a CSV file or a Maildir.
	Name string `json:"name"`
	// Columns is nil where records bring their own, as in REST.
	Columns []string `json:"columns,omitempty"`
	// Key names the columns that identify a record; a faulty system may still
	// hold a key twice. Without a key, a record is known by its values.
	Key []string `json:"key,omitempty"`
	// Generated names the columns that the system fills on insert.
	Generated []string `json:"generated,omitempty"`
	// Computed names the columns that follow from others, on an update too.
	Computed []string `json:"computed,omitempty"`
	// Derived is set on a query over other surfaces. Those are audited; it is not.
	Derived bool `json:"derived,omitempty"`
	// Schema is any text that changes when the surface's definition does.
	Schema string `json:"schema,omitempty"`
}

// A Record is one row, mail or object.
type Record []Cell

// A Cell is one column of a record, as text. Numbers are written out in full,
// never with an exponent, and bytes as \x and hex digits.
type Cell struct {
	Column string `json:"column"`
	Text   string `json:"text"`
	Null   bool   `json:"null,omitempty"`
	// Local is set by Find on a number or date written in a file's own
	// notation, such as 1.234,56.
	Local *Reading `json:"local,omitempty"`
}

// A Reading is what a cell in local notation means.
type Reading struct {
	// Plain is the number as 1234.56, or the date as 2026-04-03.
	Plain string `json:"plain,omitempty"`
	// Problem is set instead when the cell could go either way. It names the
	// setting that decides it.
	Problem string `json:"problem,omitempty"`
}

// Cell returns the named cell. A column that the record lacks reads as null.
func (r Record) Cell(column string) Cell {
	for i := range r {
		if r[i].Column == column {
			return r[i]
		}
	}
	return Cell{Column: column, Null: true}
}

// A Kind says how a term is compared with a cell.
type Kind string

// The kinds of term.
const (
	Text    Kind = "text"    // the same characters; "" also matches null
	Decimal Kind = "decimal" // the same number
	Integer Kind = "integer" // the same number
	Date    Kind = "date"    // 2026-04-03, alone or with a time of midnight
	Bool    Kind = "bool"    // true, t, yes or 1; false, f, no or 0
)

// A Term is the value expected in one column.
type Term struct {
	Column string `json:"column"`
	Kind   Kind   `json:"kind"`
	Text   string `json:"text"`
}
