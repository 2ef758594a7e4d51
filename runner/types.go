package runner

import (
	"github.com/countersign/countersign/runner/internal/engine"
	"github.com/countersign/countersign/runner/internal/evidence"
	"github.com/countersign/countersign/runner/internal/journal"
)

// What a Runner takes and gives. The JSON of each is what the command line prints.
type (
	// Options adjust a Runner: Getenv for secrets, and Progress for each journal entry.
	Options = engine.Options
	// An Event is one journal entry, as evidence shows it.
	Event = engine.Event
	// A Request asks for a run: Bundle, Inputs, Authorization, SkipDone and Parallel.
	Request = engine.Request
	// A Result is the content of result.json.
	Result = journal.Result
	// An ItemResult is how one item ended.
	ItemResult = journal.ItemResult
	// Done is an item that was left out, because an earlier run verified it.
	Done = journal.Done
	// An Outcome is how an item or a run ended.
	Outcome = journal.Outcome
	// A Refusal is an error that lists why the gate will not go on with a run.
	Refusal = engine.Refusal
	// Checked is the answer of [Runner.Check].
	Checked = engine.Checked
	// A Summary is one run in the list of runs.
	Summary = engine.Summary
	// Doubts is what a run cannot settle by itself.
	Doubts = engine.Doubts
	// A Doubt is an unknown or conflicting write, or an unexplained change.
	Doubt = engine.Doubt
	// A Recheck is the answer of [Runner.Audit].
	Recheck = engine.Recheck
	// A Verification says what [Verify] found to be true.
	Verification = evidence.Verification
)

// The outcomes. Verified is the only production success.
const (
	Verified               = journal.Verified
	RejectedPolicy         = journal.RejectedPolicy
	HaltedBeforeEffect     = journal.HaltedBeforeEffect
	Canceled               = journal.CanceledOutcome
	FailedPlatform         = journal.FailedPlatform
	PartiallyCompleted     = journal.PartiallyCompleted
	RolledBack             = journal.RolledBackOutcome
	ReconciliationRequired = journal.ReconciliationRequired
	CompletedUnverified    = journal.CompletedUnverified
	NotStarted             = journal.NotStarted
)
