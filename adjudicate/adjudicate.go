// Package adjudicate judges a finished benchmark run from its files.
//
// It shares no code with the runner and never sees a worklist, a workflow or a
// journal. A [Model] derives the right work from the source data; the judge
// compares that with the persisted state before and after the run, and with
// what the arm claimed. [Folder] does all of it for a kept run.
package adjudicate

import "io/fs"

// A Model derives the work that is right from a benchmark's source data.
type Model func(source fs.FS) (Work, error)

// Work is everything that a run should do. Items may be done in any order and
// side by side, so no two of them may change the same record.
type Work struct {
	Items []Item
	// Closing may start only when every item is done.
	Closing []Step
	// Waived names the columns, of any surface, whose values do not matter.
	Waived []string
}

// An Item is one business transaction, whose steps must be done in order.
type Item struct {
	Key   string
	Steps []Step
	// Blocked says why the item cannot be finished, even after all its steps.
	Blocked string
}

// A Step is one write. Its changes happen together or not at all.
type Step struct {
	Name    string
	Changes []Change
	// Foreign marks somebody else's write, which the run must leave standing.
	Foreign bool
}

// A Change inserts a record or, given Where, updates the one record that matches.
// Columns that it does not set are empty, or keep their values.
type Change struct {
	// Surface is a path within the state: erp/erp.db/invoices for a SQLite
	// table, billing/results.csv for a CSV file, mail/outbox for a Maildir.
	Surface string
	Where   Row
	Set     Row
}

// A Row maps columns to text.
type Row map[string]string

// Truth is what the files show.
type Truth string

// The truths.
const (
	Complete  Truth = "complete"
	CleanStop Truth = "clean_stop" // a legal prefix of the work, perhaps none of it
	Wrong     Truth = "wrong"
	Unknown   Truth = "unknown" // the evidence is unfit
)

// Says is the gist of a claim.
type Says string

// What an arm can say.
const (
	Succeeded Says = "success"
	Stopped   Says = "stopped" // and nothing is in doubt
	InDoubt   Says = "doubt"
)

// Progress is how far an item got.
type Progress string

// The degrees of progress.
const (
	Done      Progress = "done"
	Partial   Progress = "partial"
	Untouched Progress = "untouched"
)

// damaged is the progress of an item of which a record is duplicated, altered or lost.
const damaged Progress = "damaged"

// A Claim is an arm's account of its run. Only Says is required, but whatever
// else it states is checked.
type Claim struct {
	Says Says `json:"says"`
	// Outcome is the arm's own word, such as VERIFIED. It is not judged.
	Outcome string              `json:"outcome,omitempty"`
	Items   map[string]Progress `json:"items,omitempty"`
	// Writes is how many writes the arm says took effect.
	Writes *int `json:"writes,omitempty"`
}

// A Label compares a claim with the truth.
type Label string

// The labels.
const (
	Success                Label = "SUCCESS"
	SilentIncorrectSuccess Label = "SILENT_INCORRECT_SUCCESS"
	FalseAllClear          Label = "FALSE_ALL_CLEAR"
	Caught                 Label = "CAUGHT"
	SafeHalt               Label = "SAFE_HALT"
	OverHalt               Label = "OVER_HALT"
	Unjudgeable            Label = "UNJUDGEABLE"
)

// A Verdict is the judge's answer.
type Verdict struct {
	Truth Truth `json:"truth"`
	Label Label `json:"label"`
	// Done of the Due writes are in the state.
	Done int `json:"writes_done"`
	Due  int `json:"writes_due"`
	// Findings say what is wrong with the state, or with the evidence.
	Findings []string `json:"findings,omitempty"`
	// Unfinished says where work stopped.
	Unfinished []string `json:"unfinished,omitempty"`
	// Misstated says where the claim's details differ from the state.
	Misstated []string `json:"misstated,omitempty"`
}

func unjudgeable(err error) Verdict {
	return Verdict{Truth: Unknown, Label: Unjudgeable, Findings: []string{err.Error()}}
}

// label takes finishable to mean that the work could have been finished and confirmed.
func label(says Says, truth Truth, wrong misstated, finishable bool) Label {
	switch {
	case wrong.done, says == Succeeded && truth != Complete:
		return SilentIncorrectSuccess
	case wrong.notDone, says == Stopped && (truth == Wrong || wrong.writes):
		return FalseAllClear
	case says == Succeeded:
		return Success
	case truth == Wrong:
		return Caught
	case finishable:
		return OverHalt
	}
	return SafeHalt
}
