package oracle

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// An Op is a kind of change to a record.
type Op string

// The kinds of change.
const (
	Insert Op = "insert"
	Update Op = "update"
	Delete Op = "delete"
)

// An Effect is a change to one record that a write declares.
type Effect struct {
	Op      Op       `json:"op"`
	Surface string   `json:"surface"`
	Where   []Term   `json:"where"`
	Has     []Term   `json:"has,omitempty"`
	Any     []string `json:"any,omitempty"`
}

// Names reports whether the effect lets the column change.
func (e Effect) Names(column string) bool {
	return slices.Contains(e.Any, column) || hasTerm(e.Has, column)
}

// Afterwards returns terms that the record matches once the effect holds.
func (e Effect) Afterwards() []Term {
	kept := slices.DeleteFunc(slices.Clone(e.Where), func(t Term) bool { return e.Op == Update && e.Names(t.Column) })
	return append(kept, e.Has...)
}

func hasTerm(terms []Term, column string) bool {
	return slices.ContainsFunc(terms, func(t Term) bool { return t.Column == column })
}

// An Observation is one read made twice: before a write and after it.
type Observation struct {
	Before, After []Record
	// Surface says which columns the system fills.
	Surface Surface
	// Ignored reports the columns that are not watched. It may be nil.
	Ignored func(column string) bool
}

// A Comparison says how an observation stands to an effect.
type Comparison struct {
	// Gone and Came are the records that differ between the two reads.
	Gone, Came []Record
	// Record is the effect's record as it is now, if there is just one.
	Record Record
	// Problems is empty if, and only if, exactly the effect happened.
	Problems []string
}

// Changed reports whether the two reads differ at all.
func (c Comparison) Changed() bool { return len(c.Gone)+len(c.Came) > 0 }

// Compare judges an observation against an effect. What the effect does not
// name may not change: an updated record keeps its other columns, and an
// inserted record's other columns are empty.
func Compare(e Effect, o Observation) Comparison {
	if o.Ignored == nil {
		o.Ignored = func(string) bool { return false }
	}
	var c Comparison
	c.Gone, c.Came = subtract(o.Before, o.After, o.Ignored), subtract(o.After, o.Before, o.Ignored)
	if len(c.Came) == 1 {
		c.Record = c.Came[0]
	}
	if e.Op == Insert {
		c.insert(e, o)
		return c
	}
	targets := o.Before
	if len(targets) > 1 {
		targets = slices.DeleteFunc(slices.Clone(targets), func(r Record) bool { return !Matches(r, e.Where) })
	}
	switch {
	case len(targets) != 1:
		c.problem("%s matched before the write, not one", records(len(targets)))
	case len(c.Gone) > 1 || (len(c.Gone) == 1 && !Same(c.Gone[0], targets[0], o.Ignored)):
		c.problem("another record was changed")
	case e.Op == Update:
		c.update(e, o, targets[0])
	case len(c.Gone) == 0 || len(c.Came) > 0:
		c.problem("the record is still there")
	}
	return c
}

func (c *Comparison) insert(e Effect, o Observation) {
	switch {
	case len(o.Before) > 0:
		c.problem("%s matched before the write, not none", records(len(o.Before)))
	case len(c.Came) == 0:
		c.problem("the record is not there")
	case len(c.Came) > 1:
		c.problem("%s are there, not one", records(len(c.Came)))
	default:
		c.Problems = Mismatches(c.Record, e.Afterwards())
		for _, cell := range c.Record {
			free := e.Names(cell.Column) || hasTerm(e.Where, cell.Column) || slices.Contains(o.Surface.Generated, cell.Column) || o.Ignored(cell.Column)
			if cell.Text != "" && !free {
				c.problem("%s is %q, but the effect does not name it", cell.Column, cell.Text)
			}
		}
	}
}

func (c *Comparison) update(e Effect, o Observation, target Record) {
	switch {
	case !c.Changed():
		c.Record = o.After[slices.IndexFunc(o.After, func(r Record) bool { return Same(r, target, o.Ignored) })]
	case len(c.Came) == 0:
		c.problem("the record is gone")
		return
	case len(c.Came) > 1 || len(c.Gone) == 0:
		c.problem("%s are there, not one", records(len(c.Came)-len(c.Gone)+1))
		return
	}
	c.Problems = Mismatches(c.Record, e.Has)
	free := func(column string) bool {
		return e.Names(column) || o.Ignored(column) || slices.Contains(o.Surface.Computed, column)
	}
	for _, column := range Differences(target, c.Record, free) {
		c.problem("%s went from %s to %s, but the effect does not name it", column, target.Cell(column), c.Record.Cell(column))
	}
}

func (c *Comparison) problem(format string, args ...any) {
	c.Problems = append(c.Problems, fmt.Sprintf(format, args...))
}

func records(n int) string {
	if n == 1 {
		return "1 record"
	}
	return fmt.Sprintf("%d records", n)
}

// subtract returns a without b, counting copies: two equal rows are not one.
func subtract(a, b []Record, ignored func(string) bool) []Record {
	// Records are sorted into heaps first, so that each is compared with few.
	seed, heaps := maphash.MakeSeed(), map[uint64][]int{}
	heapOf := func(r Record) uint64 {
		if len(a) <= 1 {
			return 0
		}
		return hashValues(seed, r, ignored)
	}
	for i, r := range a {
		heap := heapOf(r)
		heaps[heap] = append(heaps[heap], i)
	}
	rest, taken := slices.Clone(a), make([]bool, len(a))
	for _, r := range b {
		heap := heapOf(r)
		like := heaps[heap]
		if n := slices.IndexFunc(like, func(i int) bool { return Same(a[i], r, ignored) }); n >= 0 {
			taken[like[n]] = true
			copy(like[1:], like[:n])
			heaps[heap] = like[1:]
		}
	}
	rest = rest[:0]
	for i, r := range a {
		if !taken[i] {
			rest = append(rest, r)
		}
	}
	return rest
}

// hashValues is equal for records that are the Same.
func hashValues(seed maphash.Seed, r Record, ignored func(string) bool) (sum uint64) {
	hashes := make([]uint64, 0, 16)
	for _, cell := range r {
		if !cell.Null && !ignored(cell.Column) {
			hashes = append(hashes, maphash.Comparable(seed, [2]string{cell.Column, cell.Text}))
		}
	}
	// Neither the order of the columns nor a repeated one makes a difference.
	slices.Sort(hashes)
	for _, hash := range slices.Compact(hashes) {
		sum += hash
	}
	return sum
}

// Same reports whether two records agree in every column that is not ignored.
func Same(a, b Record, ignored func(column string) bool) bool {
	return len(Differences(a, b, ignored)) == 0
}

// Differences names the columns, ignored ones aside, in which two records
// differ. Null differs from empty text. Ignored may be nil.
func Differences(a, b Record, ignored func(column string) bool) (columns []string) {
	note := func(x, y Cell) {
		if (x.Text != y.Text || x.Null != y.Null) && (ignored == nil || !ignored(x.Column)) && !slices.Contains(columns, x.Column) {
			columns = append(columns, x.Column)
		}
	}
	for _, cell := range a {
		note(cell, b.Cell(cell.Column))
	}
	for _, cell := range b {
		note(cell, a.Cell(cell.Column))
	}
	return columns
}

// Mismatches describes each term that does not hold in the record.
func Mismatches(r Record, terms []Term) (problems []string) {
	for _, t := range terms {
		cell := r.Cell(t.Column)
		if t.Holds(cell) {
			continue
		}
		problem := fmt.Sprintf("%s is %s, not %q", t.Column, cell, t.Text)
		if cell.Local != nil && cell.Local.Problem != "" {
			problem += " (" + cell.Local.Problem + ")"
		}
		problems = append(problems, problem)
	}
	return problems
}

// String quotes the cell's text, or says null.
func (c Cell) String() string {
	if c.Null {
		return "null"
	}
	return fmt.Sprintf("%q", c.Text)
}

// Describe spells terms for a person, as in: id = "7" and state = "open".
func Describe(terms []Term) string {
	if len(terms) == 0 {
		return "anything"
	}
	parts := make([]string, len(terms))
	for i, t := range terms {
		parts[i] = fmt.Sprintf("%s = %q", t.Column, t.Text)
	}
	return strings.Join(parts, " and ")
}
