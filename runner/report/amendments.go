package report

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/runner/internal/journal"
)

// An amendment is an approver's signed change to the settings of a run that had begun.
type amendment struct {
	Changes                []string
	Reason, Approver, When string
	// Enacted is when its exceptions began to hold, or empty if they have not.
	Enacted string
}

func (a amendment) String() string {
	return fmt.Sprintf("Amended by %s, because “%s”: %s", a.Approver, a.Reason, strings.Join(a.Changes, " "))
}

func (r *run) takeAmendment(rec record) {
	switch a := rec.Amendment; rec.Kind {
	case journal.Amended:
		r.amendments = append(r.amendments, amendment{Changes: a.Changes, Reason: a.Reason, Approver: a.Approver.String(), When: utc(rec.Time)})
	case journal.Enacted:
		for i := range r.amendments {
			if r.amendments[i].Enacted == "" {
				r.amendments[i].Enacted = utc(rec.Time)
			}
		}
	}
}
