package engine

import (
	"errors"
	"fmt"
	"slices"
)

// Scrub returns the error without any secret, in its message or in what it wraps.
// errors.Is answers as before. errors.As finds a *Refusal, with its failures
// scrubbed, and any other error that held no secret.
func (h *Host) Scrub(err error) error {
	if scrubbed := h.scrubbedCopy(err); scrubbed != nil {
		return scrubbed
	}
	return err
}

// scrubbedCopy returns nil if the error holds no secret.
func (h *Host) scrubbedCopy(err error) error {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // each link of the chain is looked at by itself
	case nil:
		return nil
	case *Refusal:
		failures := slices.Clone(err.Failures)
		for i := range failures {
			failures[i].Message = h.scrub(failures[i].Message)
		}
		if slices.Equal(failures, err.Failures) {
			return nil
		}
		return &Refusal{Failures: failures}
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = slices.Clone(err.Unwrap())
	}
	shown := fmt.Sprintf("%v %#v", err, err) // a field may hold what the message leaves out
	clean := h.scrub(shown) == shown
	for i, cause := range causes {
		if scrubbed := h.scrubbedCopy(cause); scrubbed != nil {
			causes[i], clean = scrubbed, false
		}
	}
	if clean {
		return nil
	}
	causes = slices.DeleteFunc(causes, func(cause error) bool { return cause == nil })
	return &scrubbedError{h.scrub(err.Error()), causes, func(target error) bool { return errors.Is(err, target) }}
}

// A scrubbedError stands in for one that held a secret.
type scrubbedError struct {
	message string
	causes  []error
	// is asks the original, which a closure keeps out of reach of printing and reflection.
	is func(error) bool
}

func (e *scrubbedError) Error() string        { return e.message }
func (e *scrubbedError) Unwrap() []error      { return e.causes }
func (e *scrubbedError) Is(target error) bool { return e.is(target) }
