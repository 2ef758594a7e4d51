package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

func lookupsOf(step *gate.Step) []gate.Lookup { return slices.Concat(step.Require, step.Read) }

// lookUp does a step's require or read, and halts unless each finds what it must.
func lookUp(ctx context.Context, find finder, step *gate.Step, scope gate.Scope) ([]journal.Found, gate.Scope, error) {
	var all []journal.Found
	for _, l := range lookupsOf(step) {
		found := journal.Found{Surface: l.Surface}
		var err error
		if found.Where, err = evalTerms(l.Where, scope); err != nil {
			return nil, scope, err
		}
		if found.Has, err = evalTerms(l.Has, scope); err != nil {
			return nil, scope, err
		}
		if count, exact := l.Count.Exactly(); !exact || count == 0 {
			found.Where, found.Has = append(found.Where, found.Has...), nil
		}
		if found.Records, err = find(ctx, l.Surface, found.Where); err != nil {
			return nil, scope, err
		}
		all = append(all, found)
		if problem := mismatch(l.Count, found); problem != "" {
			s := halt(l.Surface+" is not as required", "%s", problem)
			s.found = all
			return nil, scope, s
		}
		scope = bindFound(scope, l, found)
	}
	return all, scope, nil
}

func mismatch(count gate.Count, found journal.Found) string {
	if want, exact := count.Exactly(); exact && len(found.Records) != want {
		return countProblem(len(found.Records), want, found.Where)
	}
	for _, r := range found.Records {
		if problems := oracle.Mismatches(r, found.Has); problems != nil {
			return fmt.Sprintf("where %s, %s", oracle.Describe(found.Where), strings.Join(problems, "; "))
		}
	}
	return ""
}

func countProblem(got, want int, where []oracle.Term) string {
	switch {
	case got == 0:
		return "no record has " + oracle.Describe(where)
	case got == 1 && want == 0:
		return "a record already has " + oracle.Describe(where)
	case got == 1:
		return fmt.Sprintf("1 record, not %d, has %s", want, oracle.Describe(where))
	}
	return fmt.Sprintf("%d records, not %d, have %s", got, want, oracle.Describe(where))
}

func bindFound(scope gate.Scope, l gate.Lookup, found journal.Found) gate.Scope {
	switch {
	case l.As == "":
		return scope
	case l.Count.IsOne():
		return scope.WithRecord(l.As, toGate(found.Records[0]))
	}
	records := make([]gate.Record, len(found.Records))
	for i, r := range found.Records {
		records[i] = toGate(r)
	}
	return scope.WithRecords(l.As, records)
}

func bindObserved(scope gate.Scope, observed []journal.Observed) gate.Scope {
	for _, o := range observed {
		if o.Name != "" && o.Record != nil {
			scope = scope.WithRecord(o.Name, toGate(o.Record))
		}
	}
	return scope
}
