package engine

import (
	"errors"
	"fmt"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A place is one visit to a step, by one item.
type place struct {
	item int
	path string
	step *gate.Step
}

// A stop ends an item early. Its reason quotes no values; its detail may.
type stop struct {
	cause          journal.Cause
	path           string
	reason, detail string
	found          []journal.Found
	// told is set when reason is a journaled entry's, and so complete.
	told bool
}

func (s *stop) Error() string {
	if s.detail == "" {
		return s.reason
	}
	return s.reason + ": " + s.detail
}

func halt(reason, format string, args ...any) *stop {
	return &stop{cause: journal.ByHalt, reason: reason, detail: fmt.Sprintf(format, args...)}
}

func badExpression(err error) error {
	if err == nil {
		return nil
	}
	return halt("an expression has no value", "%v", err)
}

// A visitor does what a read or a write stands for, and returns the scope with
// the records that it names.
type visitor func(at place, scope gate.Scope) (gate.Scope, error)

// walk follows the control flow of steps. Given the same records it takes the
// same path, which is what lets a journal be replayed.
func walk(item int, prefix string, steps []gate.Step, scope gate.Scope, do visitor) error {
	for i := range steps {
		at := place{item, prefix + steps[i].Name(), &steps[i]}
		var err error
		if scope, err = walkStep(at, prefix, scope, do); err != nil {
			if s, ok := errors.AsType[*stop](err); ok && s.path == "" {
				s.path = at.path
			}
			return err
		}
	}
	return nil
}

func walkStep(at place, prefix string, scope gate.Scope, do visitor) (gate.Scope, error) {
	step := at.step
	if wanted, err := step.When.Holds(scope); err != nil || !wanted {
		return scope, badExpression(err)
	}
	switch {
	case step.Halt != nil:
		reason, err := step.Halt.Text(scope)
		if err != nil {
			return scope, badExpression(err)
		}
		return scope, halt("the workflow halted", "%s", reason)
	case step.ForEach != nil:
		scopes, err := step.ForEach.Each(scope, step.As)
		for i, inner := range scopes {
			if err := walk(at.item, fmt.Sprintf("%s[%d]/", at.path, i+1), step.Steps, inner, do); err != nil {
				return scope, err
			}
		}
		return scope, badExpression(err)
	case step.Choose != nil:
		for _, branch := range step.Choose {
			if chosen, err := branch.When.Holds(scope); err != nil {
				return scope, badExpression(err)
			} else if chosen {
				return scope, walk(at.item, prefix, branch.Steps, scope, do)
			}
		}
		return scope, nil
	}
	return do(at, scope)
}

func evalTerms(declared []gate.Term, scope gate.Scope) ([]oracle.Term, error) {
	terms := make([]oracle.Term, len(declared))
	for i, t := range declared {
		v, err := t.Value.Value(scope)
		if err != nil {
			return nil, badExpression(err)
		}
		terms[i] = oracle.Term{Column: t.Name, Kind: oracle.Kind(v.Type), Text: v.Text}
	}
	return terms, nil
}

func toGate(r oracle.Record) gate.Record {
	columns := make(gate.Record, len(r))
	for i, c := range r {
		if columns[i] = (gate.Column{Name: c.Column, Text: c.Text}); c.Local != nil {
			columns[i].Plain, columns[i].Problem = c.Local.Plain, c.Local.Problem
		}
	}
	return columns
}
