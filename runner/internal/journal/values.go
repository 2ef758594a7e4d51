package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/oracle"
)

// Masked stands in evidence for a value that the deployment masks.
const Masked = "[masked]"

// Values are the business data of an entry.
type Values struct {
	// Detail is the part of an entry's reason that may quote values.
	Detail string `json:"detail,omitempty"`
	// Inputs holds the run's items, in the order of Opening.Keys.
	Inputs *gate.Inputs `json:"inputs,omitempty"`
	// Action is one line, such as POST /orders/7/refund.
	Action   string         `json:"action,omitempty"`
	Found    []Found        `json:"found,omitempty"`
	Planned  []Planned      `json:"planned,omitempty"`
	Steps    []actuate.Step `json:"steps,omitempty"`
	Heals    []actuate.Heal `json:"heals,omitempty"`
	Observed []Observed     `json:"observed,omitempty"`

	// What an audit found. Accepted changes are those that a decision allowed.
	Unexplained []Change `json:"unexplained,omitempty"`
	Foreign     []Change `json:"foreign,omitempty"`
	Accepted    []Change `json:"accepted,omitempty"`
}

// Found is the result of one lookup: a write's identity evidence, or a read.
type Found struct {
	Surface string          `json:"surface"`
	Where   []oracle.Term   `json:"where"`
	Has     []oracle.Term   `json:"has,omitempty"`
	Records []oracle.Record `json:"records"`
}

// Planned is an effect as known before the write, with its baseline.
type Planned struct {
	oracle.Effect
	// Late names the columns of where and has that depend on a sibling's record.
	Late []string `json:"late,omitempty"`
	// Locator finds the record both before and after, when Where would not.
	Locator *[]oracle.Term  `json:"locator,omitempty"`
	Before  []oracle.Record `json:"before,omitempty"`
	// Wide is set if Before holds every record that a late where could find.
	Wide bool `json:"wide,omitempty"`
}

// Observed is an effect and what persisted state showed of it.
type Observed struct {
	oracle.Effect
	// Name is the effect's as, and Record what it names.
	Name    string        `json:"name,omitempty"`
	Record  oracle.Record `json:"record,omitempty"`
	Changes []Change      `json:"changes,omitempty"`
	// Problems is empty if the effect holds.
	Problems []string `json:"problems,omitempty"`
}

// A Change is a record before and after, or a change to a surface itself.
type Change struct {
	Surface string `json:"surface"`
	// Key names the columns that identify the record.
	Key    []string      `json:"key,omitempty"`
	Before oracle.Record `json:"before,omitempty"`
	After  oracle.Record `json:"after,omitempty"`
	Schema *SchemaChange `json:"schema,omitempty"`
	Lapse  *Lapse        `json:"lapse,omitempty"`
	// Excuse is set on a change in [Values.Foreign].
	Excuse *Excuse `json:"excuse,omitempty"`
	// Unexcused says why a waiver or another run's journal did not explain a change in [Values.Unexplained].
	Unexcused string `json:"unexcused,omitempty"`
}

// A Lapse is a declared effect that no longer holds, in a place that is not
// watched: an ignored column, or a named query.
type Lapse struct {
	// Steps are those that wrote the record, in order. They have no Kind yet.
	Steps   []Mark `json:"steps"`
	Problem string `json:"problem"`
	// Refused is set for the opposite: the effect of a refused write has come about.
	Refused bool `json:"refused,omitempty"`
}

// A SchemaChange is a surface that was added, dropped or redefined.
type SchemaChange struct {
	Before *oracle.Surface `json:"before,omitempty"`
	After  *oracle.Surface `json:"after,omitempty"`
}

// Op says what happened to the record.
func (c Change) Op() oracle.Op {
	switch {
	case c.Before == nil:
		return oracle.Insert
	case c.After == nil:
		return oracle.Delete
	}
	return oracle.Update
}

// Record returns the record as it last was.
func (c Change) Record() oracle.Record {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Describe says in one line what changed, leaving out the columns that skip names.
func (c Change) Describe(skip func(column string) bool) string {
	switch {
	case c.Lapse != nil && c.Lapse.Refused:
		return fmt.Sprintf("%s was refused, and yet its effect has come about: %s", c.Lapse.lastStep(), c.Lapse.Problem)
	case c.Lapse != nil:
		return fmt.Sprintf("an effect of %s no longer holds in %s: %s", c.Lapse.lastStep(), c.Surface, c.Lapse.Problem)
	case c.Schema != nil && c.Schema.Before == nil:
		return c.Surface + " was created"
	case c.Schema != nil && c.Schema.After == nil:
		return c.Surface + " was dropped"
	case c.Schema != nil:
		return "the definition of " + c.Surface + " changed"
	}
	var parts []string
	for _, column := range oracle.Differences(c.Before, c.After, skip) {
		if c.Op() == oracle.Update {
			parts = append(parts, fmt.Sprintf("%s went from %s to %s", column, c.Before.Cell(column), c.After.Cell(column)))
		} else if cell := c.Record().Cell(column); cell.Text != "" {
			parts = append(parts, fmt.Sprintf("%s = %s", column, cell))
		}
	}
	switch c.Op() {
	case oracle.Insert:
		return fmt.Sprintf("%s gained a record (%s)", c.Surface, strings.Join(parts, ", "))
	case oracle.Delete:
		return fmt.Sprintf("%s lost a record (%s)", c.Surface, strings.Join(parts, ", "))
	}
	which := ""
	if len(c.Key) > 0 {
		which = " where " + oracle.Describe(KeyTerms(c.Key, c.After))
	}
	return fmt.Sprintf("in %s%s, %s", c.Surface, which, strings.Join(parts, ", "))
}

// WhyUnexcused returns Unexcused for the end of a description.
func (c Change) WhyUnexcused() string {
	if c.Unexcused == "" {
		return ""
	}
	return " (" + c.Unexcused + ")"
}

// KeyTerms returns the terms that find a record by the given columns.
func KeyTerms(key []string, r oracle.Record) []oracle.Term {
	terms := make([]oracle.Term, len(key))
	for i, column := range key {
		terms[i] = oracle.Term{Column: column, Kind: oracle.Text, Text: r.Cell(column).Text}
	}
	return terms
}

// Open returns the entry's values. They are empty if it has none, or if they
// are encrypted and no identity is given.
func (e *Entry) Open(identities []age.Identity) (*Values, error) {
	data, values := []byte(e.Values), &Values{}
	var err error
	if e.Encrypted != nil && len(identities) > 0 {
		data, err = agefile.Decrypt(e.Encrypted, identities)
	}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, values)
	}
	if err != nil {
		return nil, fmt.Errorf("the values of journal record %d: %w", e.Seq, err)
	}
	return values, nil
}

// AllHold reports whether there are effects, and every one of them holds.
func AllHold(observed []Observed) bool {
	return len(observed) > 0 && !slices.ContainsFunc(observed, func(o Observed) bool { return len(o.Problems) > 0 })
}

// ChangesOf returns the changes that were seen of some effects.
func ChangesOf(observed []Observed) (changes []Change) {
	for _, o := range observed {
		changes = append(changes, o.Changes...)
	}
	return changes
}

// ChangesOrRecord returns an effect's changes or, if it had none to make, its
// record as it stood. Key names the columns that identify the record.
func (o Observed) ChangesOrRecord(key []string) []Change {
	if len(o.Changes) > 0 || o.Record == nil {
		return o.Changes
	}
	return []Change{{Surface: o.Surface, Key: key, Before: o.Record, After: o.Record}}
}

// Same reports whether two changes agree in every column.
func (c Change) Same(other Change) bool {
	return c.Surface == other.Surface && c.Op() == other.Op() && oracle.Same(c.Before, other.Before, nil) && oracle.Same(c.After, other.After, nil)
}
