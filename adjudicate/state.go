package adjudicate

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// state is all persisted state, by surface.
type state map[string]*surface

// A surface is a multiset of records, so their order never matters.
type surface struct {
	columns []string
	// generated counts the leading columns that the system fills on insert.
	// The first of them identifies a record.
	generated int
	records   map[packed]int

	// A large surface that no step changes is only summed up.
	mayFold bool
	count   int
	sum     [4]uint64
}

const foldAbove = 2000

// packed is a record's cells in one comparable string.
type packed string

func pack(cells []string) packed {
	var out []byte
	for _, cell := range cells {
		out = append(binary.AppendUvarint(out, uint64(len(cell))), cell...)
	}
	return packed(out)
}

func (p packed) cells() []string {
	var cells []string
	for len(p) > 0 {
		size, width := binary.Uvarint([]byte(p[:min(len(p), binary.MaxVarintLen32)]))
		end := width + int(size)
		cells, p = append(cells, string(p[width:end])), p[end:]
	}
	return cells
}

func (s *surface) add(cells ...string) {
	s.records[pack(cells)]++
	if s.count++; s.mayFold && s.count > foldAbove {
		for record, n := range s.records {
			digest := sha256.Sum256([]byte(record))
			for i := range s.sum {
				s.sum[i] += uint64(n) * binary.BigEndian.Uint64(digest[8*i:])
			}
		}
		if len(s.records) > 1 {
			s.records = map[packed]int{}
		}
		clear(s.records)
	}
}

// finish makes a summed-up surface a single record.
func (s *surface) finish() {
	if s.mayFold && s.count > foldAbove {
		s.columns, s.generated = []string{"content", "records", "digest"}, 0
		s.records[pack([]string{"all", strconv.Itoa(s.count), fmt.Sprintf("%x", s.sum)})] = 1
	}
}

func (s *surface) describe(record packed) string {
	var parts []string
	for i, cell := range record.cells() {
		if cell != "" {
			parts = append(parts, s.column(i)+"="+quote(cell))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (s *surface) column(i int) string {
	if i < len(s.columns) {
		return s.columns[i]
	}
	return "cell " + strconv.Itoa(i+1)
}

func quote(cell string) string { return fmt.Sprintf("%.80q", cell) }

// A located record knows its surface.
type located struct {
	surface string
	record  packed
}

// A difference counts records that appeared (positive) or vanished (negative).
// An update is one of each. New records have their generated columns blanked.
type difference map[located]int

func (d difference) add(at located, n int) {
	if d[at] += n; d[at] == 0 {
		delete(d, at)
	}
}

func subtract(after, before state) difference {
	d := difference{}
	replaced := map[[2]string]bool{}
	for name, old := range before {
		for record, n := range old.records {
			if now := after[name]; now != nil {
				n -= now.records[record]
			}
			if n > 0 {
				d.add(located{name, record}, -n)
				replaced[[2]string{name, record.cells()[0]}] = true
			}
		}
	}
	for name, now := range after {
		for record, n := range now.records {
			if old := before[name]; old != nil {
				n -= old.records[record]
			}
			if n <= 0 {
				continue
			}
			if cells := record.cells(); !replaced[[2]string{name, cells[0]}] {
				clear(cells[:now.generated])
				record = pack(cells)
			}
			d.add(located{name, record}, n)
		}
	}
	return d
}

// contains reports whether all of part happened.
func (d difference) contains(part difference) bool {
	for at, n := range part {
		if n > 0 && d[at] < n || n < 0 && d[at] > n {
			return false
		}
	}
	return true
}

// findings puts a difference into words. A vanished and a new record that share
// their first cell are told as one change.
func (d difference) findings(before, after state) []string {
	vanished := map[[2]string]packed{}
	for at, n := range d {
		if n < 0 {
			vanished[[2]string{at.surface, at.record.cells()[0]}] = at.record
		}
	}
	var findings []string
	changed := map[located]bool{}
	for at, n := range d {
		if n < 0 {
			continue
		}
		s, cells := after[at.surface], at.record.cells()
		if old, ok := vanished[[2]string{at.surface, cells[0]}]; ok {
			changed[located{at.surface, old}] = true
			findings = append(findings, fmt.Sprintf("%s: %s %s changed: %s", at.surface, s.column(0), quote(cells[0]), s.edits(old.cells(), cells)))
		} else {
			findings = append(findings, fmt.Sprintf("%s: %d unexpected %s", at.surface, n, s.describe(at.record)))
		}
	}
	for at, n := range d {
		if n < 0 && !changed[at] {
			findings = append(findings, fmt.Sprintf("%s: lost %s", at.surface, before[at.surface].describe(at.record)))
		}
	}
	slices.Sort(findings)
	return findings
}

func (s *surface) edits(old, now []string) string {
	var edits []string
	for i := range min(len(old), len(now)) {
		if old[i] != now[i] {
			edits = append(edits, fmt.Sprintf("%s from %s to %s", s.column(i), quote(old[i]), quote(now[i])))
		}
	}
	if len(old) != len(now) {
		edits = append(edits, fmt.Sprintf("%d cells became %d", len(old), len(now)))
	}
	return strings.Join(edits, ", ")
}
