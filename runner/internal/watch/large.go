package watch

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch/spill"
)

const (
	// A value of more bytes than this is large. Journals hold abridged values, so it never changes.
	largestWhole = 4096
	// abridgedNote marks an abridged cell. It is not in the cell's text, which any system could imitate.
	abridgedNote = "only the digest of this large value is kept"
)

// Abridge replaces a large value by its size and digest. Two cells have the
// same value exactly if they are the same once abridged.
func Abridge(c oracle.Cell) oracle.Cell {
	if !isLarge(c.Text) {
		return c
	}
	text := fmt.Sprintf("[%d bytes, sha256:%x]", len(c.Text), sha256.Sum256([]byte(c.Text)))
	return abridgedCell(c.Column, text)
}

func abridgedCell(column, text string) oracle.Cell {
	return oracle.Cell{Column: column, Text: text, Local: &oracle.Reading{Problem: abridgedNote}}
}

func isAbridged(c oracle.Cell) bool { return c.Local != nil && c.Local.Problem == abridgedNote }

// isLarge is false of whatever may be a number, a date or a truth value, since
// a term can match those in another spelling, which a digest would hide.
func isLarge(text string) bool {
	if len(text) <= largestWhole {
		return false
	}
	text = strings.TrimSpace(text)
	return len(text) > len("false") && strings.TrimLeft(text, "0123456789+-.:eETZ ") != ""
}

// matches is oracle.Matches for a record that may be abridged.
func matches(r oracle.Record, where []oracle.Term) bool {
	for _, term := range where {
		cell := r.Cell(term.Column)
		if isAbridged(cell) {
			if term.Kind != oracle.Text || !isLarge(term.Text) || Abridge(oracle.Cell{Text: term.Text}).Text != cell.Text {
				return false
			}
		} else if !term.Holds(cell) {
			return false
		}
	}
	return true
}

// A shelf holds the bytes of all of a watch's tables.
type shelf struct {
	spill.Log
	// large finds each large value that the watch has met, by its abridged text.
	large map[string]int64
}

// abridge is Abridge, and keeps the value for whole.
func (s *shelf) abridge(c oracle.Cell) oracle.Cell {
	if !isLarge(c.Text) {
		return c
	}
	short := Abridge(c)
	if _, kept := s.large[short.Text]; !kept {
		s.large[short.Text] = s.Add([]byte(c.Text))
	}
	return short
}

// whole undoes abridge. It reports false for a value that is known only from a journal.
func (s *shelf) whole(c oracle.Cell) (oracle.Cell, bool) {
	if !isAbridged(c) {
		return c, true
	}
	at, kept := s.large[c.Text]
	if !kept {
		return c, false
	}
	text := string(s.Get(at))
	return oracle.Cell{Column: c.Column, Text: text}, s.Err() == nil
}

// recordUse finds where a foreign rule uses a record, and the column if it names just one.
var recordUse = regexp.MustCompile(`\b(before|after)\b(?:\.(\w+)\b(\s*\()?)?`)

// mayRead errs towards true: a rule that uses a record as a whole may read any column.
func mayRead(rule, record, column string) bool {
	return slices.ContainsFunc(recordUse.FindAllStringSubmatch(rule, -1), func(use []string) bool {
		name, isCall := use[2], use[3] != ""
		return use[1] == record && (name == "" || name == column || isCall)
	})
}

// ForRule returns a change with every large value whole that its oracle's foreign
// rule may read. It reports false if one is known only by its digest: then the
// rule cannot be evaluated.
func (w *Watch) ForRule(c journal.Change) (journal.Change, bool) {
	rule := w.deployment.OracleOf(c.Surface).Foreign
	if rule == nil {
		return c, true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known := true
	restore := func(name string, r oracle.Record) oracle.Record {
		r = slices.Clone(r)
		for i, cell := range r {
			if known && isAbridged(cell) && mayRead(rule.String(), name, cell.Column) {
				r[i], known = w.shelf.whole(cell)
			}
		}
		return r
	}
	c.Before, c.After = restore("before", c.Before), restore("after", c.After)
	return c, known
}
