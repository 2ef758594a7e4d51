// Package runtype holds what a runner takes and gives. The JSON of each type is
// what the command line prints; later releases only add fields.
package runtype

// An Outcome is how an item or a run ended.
type Outcome string

// The outcomes. Verified is the only production success.
const (
	// Verified: every declared change is in persisted state exactly once, and nothing
	// else in the watched systems changed, apart from what the report lists.
	Verified Outcome = "VERIFIED"
	// RejectedPolicy: the gate refused, and nothing was sent.
	RejectedPolicy Outcome = "REJECTED_POLICY"
	// HaltedBeforeEffect: the workflow, an identity check or the target said no.
	// Every write is proven absent.
	HaltedBeforeEffect Outcome = "HALTED_BEFORE_EFFECT"
	// Canceled: a person stopped it before any write had an effect.
	Canceled Outcome = "CANCELED"
	// FailedPlatform: a system could not be reached or read, before any write had an effect.
	FailedPlatform Outcome = "FAILED_PLATFORM"
	// PartiallyCompleted: some writes are confirmed, and the rest are proven absent.
	PartiallyCompleted Outcome = "PARTIALLY_COMPLETED"
	// RolledBack: the compensations ran, and were themselves verified.
	RolledBack Outcome = "ROLLED_BACK"
	// ReconciliationRequired: a write or a change is in doubt. It outranks all others.
	ReconciliationRequired Outcome = "RECONCILIATION_REQUIRED"
	// CompletedUnverified: it ran to its end under the demo profile.
	CompletedUnverified Outcome = "COMPLETED_UNVERIFIED"
	// NotStarted is for items only: the run stopped before it.
	NotStarted Outcome = "NOT_STARTED"
)

// A Cause is why an item stopped.
type Cause string

// The causes.
const (
	ByHalt     Cause = "halt"     // the workflow, an identity check or the target said no
	ByCancel   Cause = "cancel"   // a person, or a doubt about another item
	ByPlatform Cause = "platform" // a system could not be reached or read
	ByDoubt    Cause = "doubt"    // a write or a change could not be explained
	ByWait     Cause = "wait"     // it shares a lock or a record with an item that is in doubt
)

// A Verdict is what persisted state says of a write.
type Verdict string

// The verdicts.
const (
	Confirmed   Verdict = "confirmed"
	Absent      Verdict = "absent"
	Unknown     Verdict = "unknown"
	Conflicting Verdict = "conflicting"
	// Trusted is an acknowledgement that a Trusting run took at its word.
	Trusted Verdict = "trusted"
)
