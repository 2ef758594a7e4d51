package gate

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	"github.com/countersign/countersign/gate/internal/strictyaml"
)

// A Workflow is a program whose steps run once for each item. Get one from
// [LoadWorkflow] or a [Bundle], and do not change it.
type Workflow struct {
	Format      int    `yaml:"countersign,required" doc:"The format's version: 1."`
	Name        string `yaml:"name,required"`
	Description string `yaml:"description"`
	Params      Fields `yaml:"params" doc:"Values given once for the whole run."`
	Items       Items  `yaml:"items,required"`
	Steps       []Step `yaml:"steps,required" doc:"Run once for each item."`
	After       []Step `yaml:"after" doc:"Run once, after the last item."`
	OnHalt      string `yaml:"on_halt" enum:"stop,next_item" doc:"What follows an item that halts; stop by default."`
	// OnDoubt and MaxDoubts give [Workflow.DoubtLimit].
	OnDoubt   string `yaml:"on_doubt" enum:"stop,next_item" doc:"What follows a write that is unknown, with nothing else changed; stop by default."`
	MaxDoubts *int   `yaml:"max_doubts" doc:"How many unknown writes on_doubt: next_item goes on past; 3 by default."`
	// AfterHalt is once, wait or repeat; empty means once.
	AfterHalt string     `yaml:"after_halt" enum:"once,wait,repeat" doc:"Whether the after steps go ahead once without a halted item, wait for it, or repeat for it."`
	SameWork  []SameWork `yaml:"same_work" doc:"Revisions of the steps that make no new work of items already verified."`
	// ReportTotals overrides the columns of [Workflow.Money].
	ReportTotals []string `yaml:"report_totals" doc:"The columns that reports add up, as SURFACE.COLUMN; by default those computed from money."`
	At           Position

	revision string
	// keyParams are the parameters that items.key names.
	keyParams []string
	source    []byte
	assets    map[string][]byte
	columns   []ColumnUse
	// looseColumns are read from records whose surface is not known until the workflow runs.
	looseColumns []string
}

// A Step is exactly one of a write, read, choose, for_each and halt.
type Step struct {
	ID          string     `yaml:"id" doc:"Names the step in reports. A write must have one."`
	Description string     `yaml:"description"`
	When        *Condition `yaml:"when" doc:"The step is passed over unless this holds."`

	Require    []Lookup   `yaml:"require" doc:"A write's identity: records that must be there, or must not."`
	API        *APIAction `yaml:"api"`
	GUI        *Script    `yaml:"gui"`
	Desktop    *Script    `yaml:"desktop"`
	Effects    []Effect   `yaml:"effects" doc:"Everything that the write changes."`
	IfDone     string     `yaml:"if_done" enum:"halt,skip,share" doc:"What to do when every effect already holds; halt by default. Only share counts what was done for another item."`
	Audit      string     `yaml:"audit" enum:"before" doc:"Audit before this write, however much is watched."`
	Compensate *Step      `yaml:"compensate" doc:"The write that undoes this one in a rollback."`
	Proposed   bool       `yaml:"proposed" doc:"Marks a machine's proposal, which the gate refuses until the author removes the mark."`

	Read   []Lookup `yaml:"read"`
	Choose []Branch `yaml:"choose" doc:"The first branch whose when holds is run."`

	ForEach *Expr  `yaml:"for_each" doc:"A list; steps run once for each element."`
	As      string `yaml:"as" doc:"The name of the element."`
	Steps   []Step `yaml:"steps"`

	Halt *Expr `yaml:"halt" doc:"Stops the item, with this reason."`
	At   Position

	number int
}

// Name is the step's id, or # and its number. No two steps of a workflow share one.
func (s *Step) Name() string { return cmp.Or(s.ID, "#"+strconv.Itoa(s.number)) }

// A Branch of a choose step. The last may leave out when.
type Branch struct {
	When  *Condition `yaml:"when"`
	Steps []Step     `yaml:"steps,required"`
	At    Position
}

// A Lookup reads records by their values.
type Lookup struct {
	Surface string `yaml:"surface,required"`
	Where   []Term `yaml:"where,required" doc:"Finds the records."`
	Has     []Term `yaml:"has" doc:"Values that each must have."`
	Count   Count  `yaml:"count" doc:"How many must be found: 1 by default. A read may say any."`
	As      string `yaml:"as" doc:"Names the record; or the list of them, if count is not 1."`
	At      Position
}

// A Term gives a value to a name, such as a column or a form field.
type Term struct {
	Name  string `yaml:",key"`
	Value *Expr  `yaml:",value"`
}

// A Count is how many records a lookup must find. The zero Count is one.
type Count struct {
	lessOne   int
	unbounded bool
}

// Exactly returns the number wanted, or false if any will do.
func (c Count) Exactly() (int, bool) { return c.lessOne + 1, !c.unbounded }

// IsOne reports whether exactly one record is wanted.
func (c Count) IsOne() bool { return c == Count{} }

func decodeCount(n *strictyaml.Node) (Count, error) {
	if n.Text == "any" {
		return Count{unbounded: true}, nil
	}
	count, err := strconv.Atoi(n.Text)
	if err != nil || count < 0 {
		return Count{}, n.At.Errorf("count is %q; write 0 or more, or any", n.Text)
	}
	return Count{lessOne: count - 1}, nil
}

// An Effect is a change to one record. Exactly one of Insert, Update and Delete
// names its surface.
type Effect struct {
	Insert  string     `yaml:"insert"`
	Update  string     `yaml:"update"`
	Delete  string     `yaml:"delete"`
	Where   []Term     `yaml:"where,required" doc:"Finds the record."`
	Has     []Term     `yaml:"has" doc:"Its values afterwards."`
	Any     []string   `yaml:"any" doc:"Columns that may take any value."`
	As      string     `yaml:"as" doc:"Names the record as it is afterwards, for sibling effects and later steps."`
	When    *Condition `yaml:"when" doc:"The effect is expected only if this holds."`
	ForEach *Expr      `yaml:"for_each" doc:"A list; the effect is expected once for each element."`
	Each    string     `yaml:"each" doc:"The name of the element."`
	At      Position

	needs []string
}

// Surface returns the surface that the effect changes.
func (e *Effect) Surface() string { return e.Insert + e.Update + e.Delete }

// Needs names the sibling effects whose records the effect's where uses. A
// step's effects are ordered so that those come first.
func (e *Effect) Needs() []string { return e.needs }

// IsWrite reports whether the step can change a system.
func (s *Step) IsWrite() bool {
	return len(s.actions()) > 0 || s.Require != nil || s.Effects != nil
}

// Source returns the workflow file as written.
func (w *Workflow) Source() []byte { return w.source }

// Asset returns a file of the bundle by its path, such as assets/save.png.
func (w *Workflow) Asset(name string) ([]byte, bool) {
	data, ok := w.assets[name]
	return data, ok
}

// KeyScope returns the scope in which item keys are claimed.
func (w *Workflow) KeyScope() string {
	if w.Items.Scope != "" {
		return w.Items.Scope
	}
	return w.Name
}

// AllSteps yields every step, nested ones and compensations included.
func (w *Workflow) AllSteps() iter.Seq[*Step] {
	return func(yield func(*Step) bool) { _ = walk(w.Steps, yield) && walk(w.After, yield) }
}

func walk(steps []Step, yield func(*Step) bool) bool {
	for i := range steps {
		s := &steps[i]
		if !yield(s) || (s.Compensate != nil && !yield(s.Compensate)) || !walk(s.Steps, yield) {
			return false
		}
		for _, branch := range s.Choose {
			if !walk(branch.Steps, yield) {
				return false
			}
		}
	}
	return true
}

// A ColumnUse is a place where a workflow names a surface or one of its columns.
type ColumnUse struct {
	Surface string
	// Column is empty for the surface itself.
	Column string
	At     Position
	// free is set where the column may take any value.
	free bool
}

// DoubtLimit returns how many unknown writes a run goes on past.
func (w *Workflow) DoubtLimit() int {
	switch {
	case w.OnDoubt != "next_item":
		return 0
	case w.MaxDoubts == nil:
		return 3
	}
	return *w.MaxDoubts
}

// ReliesOn reports whether the workflow may read, compare or give a column's value.
func (w *Workflow) ReliesOn(surface, column string) bool {
	return slices.Contains(w.looseColumns, column) ||
		slices.ContainsFunc(w.columns, func(u ColumnUse) bool { return u.Surface == surface && u.Column == column && !u.free })
}

// Columns lists every surface and column that the workflow names, so that a
// misspelt one is found before anything is sent.
func (w *Workflow) Columns() []ColumnUse { return w.columns }
