package runner

import "github.com/countersign/countersign/runner/runtype"

// What a Runner takes and gives. Package runtype documents each field.
type (
	// An Event is one journal entry, as evidence shows it.
	Event = runtype.Event
	// A Request asks for a run.
	Request = runtype.Request
	// A Result is the content of result.json.
	Result = runtype.Result
	// An ItemResult is how one item ended.
	ItemResult = runtype.ItemResult
	// Done is an item that was left out, because an earlier run verified it.
	Done = runtype.Done
	// An Outcome is how an item or a run ended.
	Outcome = runtype.Outcome
	// A Refusal is an error that lists why the gate will not go on with a run.
	Refusal = runtype.Refusal
	// Checked is the answer of [Runner.Check].
	Checked = runtype.Checked
	// A Summary is one run in the list of runs.
	Summary = runtype.Summary
	// Doubts is what a run cannot settle by itself.
	Doubts = runtype.Doubts
	// A Doubt is an unknown or conflicting write, or an unexplained change.
	Doubt = runtype.Doubt
	// A Recheck is the answer of [Runner.Audit].
	Recheck = runtype.Recheck
	// A Status is how far a run has come.
	Status = runtype.Status
	// Learned is the answer of [Runner.Learn].
	Learned = runtype.Learned
	// An Entry is one record of a journal, from [ReadJournal].
	Entry = runtype.Entry
	// A Verification says what [Verify] found to be true.
	Verification = runtype.Verification
)

// The outcomes. Verified is the only production success.
const (
	Verified               = runtype.Verified
	RejectedPolicy         = runtype.RejectedPolicy
	HaltedBeforeEffect     = runtype.HaltedBeforeEffect
	Canceled               = runtype.Canceled
	FailedPlatform         = runtype.FailedPlatform
	PartiallyCompleted     = runtype.PartiallyCompleted
	RolledBack             = runtype.RolledBack
	ReconciliationRequired = runtype.ReconciliationRequired
	CompletedUnverified    = runtype.CompletedUnverified
	NotStarted             = runtype.NotStarted
)
