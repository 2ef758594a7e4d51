package worklist

import (
	"errors"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

// A run holds all its items in memory. These limits are checked here and not in
// admission, so that a larger run that is already stored can still be resumed.
const (
	maxItems   = 250_000
	maxEntries = 500_000
	// maxValues counts the declared fields of all items and entries.
	maxValues = 3_000_000
	// maxCells counts the cells or JSON values of the file, used or not.
	maxCells = 6_000_000
)

var errTooManyItems = table.LimitError{Limit: maxItems, Unit: "rows"}

// size is how much of a worklist has been read.
type size struct{ parsed, entries, values int }

func (s *size) addItems(n int, fields gate.Fields) error {
	if n > maxItems {
		return errTooManyItems
	}
	return s.addValues(n * len(fields))
}

func (s *size) addEntries(n int, fields gate.Fields) error {
	if s.entries += n; s.entries > maxEntries {
		return table.LimitError{Limit: maxEntries, Unit: "list entries"}
	}
	return s.addValues(n * len(fields))
}

func (s *size) addValues(n int) error {
	if s.values += n; s.values > maxValues {
		return table.LimitError{Limit: maxValues, Unit: "values of declared fields"}
	}
	return nil
}

func isLimit(err error) bool { return errors.As(err, new(table.LimitError)) }
