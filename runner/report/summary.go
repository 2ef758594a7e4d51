package report

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/ledger"
)

// A summary is what the page and the Markdown report both say of a run.
type summary struct {
	Opening *journal.Opening
	Result  *journal.Result
	// Only is the key of the one item that the report is about, and OnlyOutcome how it ended.
	Only, OnlyOutcome string
	Began, Profile    string
	Verdict           verdict
	// Doubts, Incidents and Excused are the first of DoubtCount, IncidentCount and Result.Foreign.
	Doubts                    []doubt
	Incidents                 []incident
	Excused                   []excusedChange
	DoubtCount, IncidentCount int
	History                   []moment
	Params                    []pair
	Totals                    totals
	Written                   writtenTotals
	// AllDecimals is set if the workflow does not say which fields are money.
	AllDecimals     bool
	Decisions       []decision
	Amendments      []amendment
	SetAside        []aside
	Skipped         []journal.Done
	Screen          screenTally
	Limits          limits
	Locked, Refused bool
	// MadeWrong counts the abandoned writes that saved something else.
	MadeWrong  int
	Checkpoint string
	Proof      []pair
}

func (r *run) summary(items []item) summary {
	o := r.state.Opening
	s := summary{
		Opening: o, Result: r.result, Only: r.only, Began: utc(r.state.Began), Profile: r.profileWords(), Verdict: r.verdict(),
		Doubts: r.doubts(), DoubtCount: r.result.Doubts, Incidents: r.incidents, Excused: r.excused, Skipped: r.skipped(),
		History: r.history, Params: pairsOf(nil, r.inputs.Params), Decisions: r.decisions, AllDecimals: o.Money == nil || !o.Money.Declared,
		SetAside: r.asides(), Amendments: r.amendments, Screen: r.screen, Limits: r.limits(), Locked: r.locked, Refused: len(r.result.Failures) > 0,
	}
	if r.only == "" {
		s.Totals, s.Written = r.totals(), r.written.totals(r.fewestPlaces())
	} else {
		s.narrow(items)
	}
	for _, it := range r.state.Work() {
		s.MadeWrong += r.madeWrong(it)
	}
	s.IncidentCount = len(s.Incidents)
	s.Incidents = s.Incidents[:min(len(s.Incidents), maxListed)]
	amended := ""
	if len(r.amendments) > 0 {
		amended = r.state.Deployment()
	}
	s.Checkpoint = r.checkpoint()
	for _, p := range []pair{
		{"Journal, " + count(r.state.Seq, "record"), r.state.Head}, {"Sealed workflow", o.Bundle}, {"Deployment", o.Deployment},
		{"Items and parameters", o.Inputs}, {"Approval", o.Authorization}, {"Deployment as amended", amended}, {"Ledger checkpoint", s.Checkpoint},
	} {
		if p.Value != "" {
			s.Proof = append(s.Proof, p)
		}
	}
	return s
}

// checkpoint describes the store's ledger as it was when the folder was written. Older folders have none.
func (r *run) checkpoint() string {
	data, _ := fs.ReadFile(r.folder, "checkpoint.txt") // verify is what misses a file
	c, err := ledger.ParseCheckpoint(string(data))
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s, size %d, root %s", c.Origin, c.Size, c.Root)
}

// fewestPlaces pads the written totals, since a system may keep 12.50 as 12.5.
func (r *run) fewestPlaces() (places int32) {
	for i, f := range r.money {
		if i == 0 || f.Places < places {
			places = f.Places
		}
	}
	return places
}

// narrow keeps the doubts and incidents that bear on the report's one item, which is in items unless the run left it out.
func (s *summary) narrow(items []item) {
	if len(items) == 0 {
		s.OnlyOutcome, s.Doubts, s.DoubtCount, s.Incidents = "Left out as already done", nil, 0, nil
		if len(s.SetAside) > 0 {
			s.OnlyOutcome = "Set aside"
		}
		return
	}
	number := items[0].Number
	s.OnlyOutcome = items[0].Label()
	if items[0].Decided {
		s.OnlyOutcome += ", after a signed decision"
	}
	s.Doubts = slices.DeleteFunc(s.Doubts, func(d doubt) bool { return d.Item != number && !d.suspects.has(number) })
	s.DoubtCount = len(s.Doubts)
	s.Incidents = slices.DeleteFunc(slices.Clone(s.Incidents), func(i incident) bool { return i.Item != number && !i.suspects.has(number) })
}

// Marks are the verdict's remarks whose sections the report has.
func (s summary) Marks() []remark {
	return slices.DeleteFunc(slices.Clone(s.Verdict.Marks), func(m remark) bool {
		return m.Section == "incidents" || m.Section == "skipped" && len(s.Skipped) == 0 || m.Section == "aside" && len(s.SetAside) == 0
	})
}
