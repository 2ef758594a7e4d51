package report

import (
	"github.com/countersign/countersign/runner/internal/journal"
)

// A summary is what the page and the Markdown report both say of a run.
type summary struct {
	Opening   *journal.Opening
	Result    *journal.Result
	Began     string
	Verdict   verdict
	Doubts    []doubt
	History   []moment
	Params    []pair
	Totals    totals
	Decisions []decision
	// Accepted and Foreign are the first of AcceptedCount and Result.Foreign changes.
	Accepted, Foreign []sighting
	AcceptedCount     int
	Screen            screenTally
	Limits            limits
	Locked, Refused   bool
	Proof             []pair
}

func (r *run) summary() summary {
	o := r.state.Opening
	s := summary{
		Opening: o, Result: r.result, Began: utc(r.state.Began), Verdict: r.verdict(), Doubts: r.doubts(),
		History: r.history, Params: pairsOf(nil, r.inputs.Params), Totals: r.totals(), Decisions: r.decisions,
		Foreign: r.changes.foreign, Screen: r.screen, Limits: r.limits(), Locked: r.locked, Refused: len(r.result.Failures) > 0,
	}
	s.Accepted, s.AcceptedCount = r.accepted()
	for _, p := range []pair{
		{"Journal, " + count(r.state.Seq, "record"), r.state.Head}, {"Sealed workflow", o.Bundle}, {"Deployment", o.Deployment},
		{"Items and parameters", o.Inputs}, {"Approval", o.Authorization},
	} {
		if p.Value != "" {
			s.Proof = append(s.Proof, p)
		}
	}
	return s
}
