package gate

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/countersign/countersign/internal/attest"
)

// A Background is what a request tells an approver who has neither the deployment nor the store.
// The authorization binds it, and the runner refuses to start if it was not true.
type Background struct {
	Deployment Outline `json:"deployment"`
	// Last is nil if the store has no authorized run of the workflow.
	Last *LastRun `json:"last,omitempty"`
}

// A LastRun is the latest authorization of a workflow that a run has used.
type LastRun struct {
	Run      string    `json:"run"`
	Approver string    `json:"approver"`
	Approved time.Time `json:"approved"`
	// Bundle and Deployment are digests.
	Bundle     string `json:"bundle"`
	Deployment string `json:"deployment"`
	Count      int    `json:"count"`
	// Workflow, Settings and Totals are nil if the store lacks them, or if they are encrypted for others.
	Workflow Outline `json:"workflow,omitempty"`
	Settings Outline `json:"settings,omitempty"`
	Totals   []Total `json:"totals,omitempty"`
}

// Shown binds, by digests, what an approver was told of the deployment and the store.
type Shown struct {
	Outline string `json:"outline"`
	// Run names the last run, and Last is the digest of what was said of it. Both are empty if none was shown.
	Run      string   `json:"run,omitempty"`
	Last     string   `json:"last,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func digestOf(v any) string {
	data, _ := json.Marshal(v) // texts, numbers, and a time that was read from JSON
	return attest.Sum(data)
}

func (r Request) shown() *Shown {
	if r.Background == nil {
		return nil
	}
	s := &Shown{Outline: digestOf(r.Background.Deployment)}
	if last := r.Background.Last; last != nil {
		s.Run, s.Last = last.Run, digestOf(last)
	}
	for _, warning := range r.AllWarnings() {
		s.Warnings = append(s.Warnings, digestOf(warning))
	}
	return s
}

// HadOutline reports whether the approver was shown this outline of the deployment.
func (s *Shown) HadOutline(o Outline) bool { return s.Outline == digestOf(o) }

// HadLast reports whether the approver was shown this account of the last run.
func (s *Shown) HadLast(last *LastRun) bool { return s.Last == digestOf(last) }

// HadWarning reports whether the approver was shown a warning.
func (s *Shown) HadWarning(warning string) bool {
	return slices.Contains(s.Warnings, digestOf(warning))
}

// AllWarnings returns the request's Warnings, after those that follow from its bundle and inputs,
// which whoever made the request cannot leave out.
func (r Request) AllWarnings() []string {
	own := r.Bundle.workflow.Warnings(r.Inputs)
	if r.Background == nil {
		own = append(own, "this request does not say which systems the run writes to, nor what is waived there, "+
			"and the signature covers both; "+
			"ask for one made by a current countersign request")
	}
	return append(append([]string{}, own...), without(r.Warnings, own)...)
}
