package journal

import "github.com/countersign/countersign/runner/runtype"

// The parts of a journal that programs see too are defined in runtype.
type (
	Outcome    = runtype.Outcome
	Result     = runtype.Result
	ItemResult = runtype.ItemResult
	Done       = runtype.Done
	Watched    = runtype.Watched
	Waiver     = runtype.Waiver
	Cause      = runtype.Cause
	Verdict    = runtype.Verdict
)

// The outcomes, causes and verdicts.
const (
	Verified               = runtype.Verified
	RejectedPolicy         = runtype.RejectedPolicy
	HaltedBeforeEffect     = runtype.HaltedBeforeEffect
	FailedPlatform         = runtype.FailedPlatform
	PartiallyCompleted     = runtype.PartiallyCompleted
	ReconciliationRequired = runtype.ReconciliationRequired
	CompletedUnverified    = runtype.CompletedUnverified
	NotStarted             = runtype.NotStarted
	ByHalt                 = runtype.ByHalt
	ByCancel               = runtype.ByCancel
	ByPlatform             = runtype.ByPlatform
	ByDoubt                = runtype.ByDoubt
	ByWait                 = runtype.ByWait
	Confirmed              = runtype.Confirmed
	Absent                 = runtype.Absent
	Unknown                = runtype.Unknown
	Conflicting            = runtype.Conflicting
	Trusted                = runtype.Trusted
	CanceledOutcome        = runtype.Canceled
	RolledBackOutcome      = runtype.RolledBack
)
