package journal

import (
	"slices"
	"strings"
)

// RunnerApproved reports whether the runner's own key signed the authorization, a decision or an amendment.
func (s *State) RunnerApproved() bool {
	o := s.Opening
	return o.Approver != nil && o.Approver.Key.Equal(o.Runner.Key) ||
		slices.ContainsFunc(s.Decisions, func(d *Decision) bool { return d.Approver.Key.Equal(o.Runner.Key) }) ||
		slices.ContainsFunc(s.Amendments, func(a *Amendment) bool { return a.Approver.Key.Equal(o.Runner.Key) })
}

// RunnerMayApprove reports whether the deployment trusted the runner's key as an approver's.
// A journal does not list the trusted keys, so this goes by the gate's warning.
func (o *Opening) RunnerMayApprove() bool {
	return slices.ContainsFunc(o.Warnings, func(w string) bool { return strings.HasPrefix(w, "the runner's key is also that of the approver ") })
}
