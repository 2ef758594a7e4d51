package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/countersign/countersign/oracle"
)

// A stored snapshot is a series of parts: a table's header as JSON, then its rows, then the next table.
type header struct {
	Name    string         `json:"name"`
	Surface oracle.Surface `json:"surface"`
	Columns []string       `json:"columns"`
	Rows    int            `json:"rows"`
}

// Encode gives put what the watch holds, part by part. Put must copy what it keeps.
func (w *Watch) Encode(put func(part []byte) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(w.tables)) {
		if err := w.tables[name].encodeAll(put); err != nil {
			return err
		}
	}
	return w.shelf.Err()
}

func (t *table) encodeAll(put func(part []byte) error) error {
	part, err := json.Marshal(header{t.name, t.surface, t.columns, t.live})
	if err != nil {
		return err
	}
	if err := put(part); err != nil {
		return err
	}
	var r oracle.Record
	for i := range t.all() {
		r = t.decode(r[:0], t.row(i))
		for j := range r {
			var known bool
			if r[j], known = t.shelf.whole(r[j]); !known {
				return errors.Join(fmt.Errorf("a large value of %s is not at hand", t.name), t.shelf.Err())
			}
		}
		part = t.encode(part[:0], r, wholeRow)
		if err := put(part); err != nil {
			return err
		}
	}
	return nil
}

// ErrMalformed is wrapped by Decode's error about parts that Encode did not give.
var ErrMalformed = errors.New("its opening snapshot is malformed")

// Decode fills a new watch from the parts that Encode gave. After an error the watch is of no use.
func (w *Watch) Decode(parts iter.Seq2[[]byte, error]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var t *table
	var r oracle.Record
	rowsLeft := 0
	for part, err := range parts {
		if err != nil {
			return err
		}
		if rowsLeft > 0 {
			if r = t.decode(r[:0], part); r == nil || part[0] != wholeRow {
				return fmt.Errorf("%w in %s", ErrMalformed, t.name)
			}
			if w.tables[t.name] != nil {
				t.add(r)
			}
			rowsLeft--
			continue
		}
		var head header
		if json.Unmarshal(part, &head) != nil || w.deployment.OracleOf(head.Name) == nil {
			return ErrMalformed
		}
		t, rowsLeft = w.newTable(head.Name, head.Surface), head.Rows
		// An amendment may have had the surface ignored since.
		if !w.deployment.Ignores(head.Name, "") {
			w.tables[head.Name] = t
		}
		for i, column := range head.Columns {
			t.number(column, i)
		}
	}
	if rowsLeft > 0 {
		return fmt.Errorf("%w in %s", ErrMalformed, t.name)
	}
	return w.shelf.Err()
}
