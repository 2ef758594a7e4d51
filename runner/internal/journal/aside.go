package journal

import (
	"fmt"
	"strings"
)

// allowForAside keeps a run that set items aside from passing for a whole one.
// They count as items that halted before any effect would.
func allowForAside(r *Result) {
	if len(r.SetAside) == 0 || r.Outcome != Verified && r.Outcome != CompletedUnverified {
		return
	}
	if r.Outcome = PartiallyCompleted; r.Confirmed == 0 {
		r.Outcome = HaltedBeforeEffect
	}
	which := r.SetAside[0].Name() + " was"
	if len(r.SetAside) > 1 {
		which = fmt.Sprintf("%s and %d more were", r.SetAside[0].Name(), len(r.SetAside)-1)
	}
	r.Reason = strings.TrimSuffix(which+" set aside, and not done; "+r.Reason, "; ")
}
