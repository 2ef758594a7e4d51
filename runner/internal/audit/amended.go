package audit

import (
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// MarksOfHidden returns the marks of accepting an edit that no audit will see
// again, because an amendment has since had its columns ignored.
func (s *Stakes) MarksOfHidden(state *journal.State, c journal.Change) []journal.Mark {
	if c.Lapse != nil || c.Before == nil || c.After == nil || !oracle.Same(c.Before, c.After, s.systems.Ignored(c.Surface)) {
		return nil
	}
	return s.marks(state, c)
}

// Rest returns the finding of the changes that f had no room for, or nil.
func (f *Finding) Rest() *Finding {
	if len(f.overflow) == 0 {
		return nil
	}
	n := min(len(f.overflow), journal.MaxChanges)
	rest := &Finding{Unexplained: f.overflow[:n], overflow: f.overflow[n:], records: f.records, deployment: f.deployment}
	rest.Pending = len(rest.overflow)
	return rest
}
