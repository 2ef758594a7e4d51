package redact

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/countersign/countersign/internal/web"
	"github.com/countersign/countersign/runner/runtype"
)

// Secrets are the values that no text may show. The zero Secrets holds none.
type Secrets struct {
	mu     sync.Mutex
	values []string
}

// AddSecret is to be called before a secret is first used.
func (s *Secrets) AddSecret(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.values, secret) {
		s.values = append(s.values, secret)
	}
}

// Scrub returns the text without any secret.
func (s *Secrets) Scrub(text string) string {
	s.mu.Lock()
	values := s.values
	s.mu.Unlock()
	return web.Redact(text, values...)
}

// ScrubError returns the error without any secret, in its message or in what it wraps.
// errors.Is answers as before. errors.As finds a *Refusal, with its failures
// scrubbed, and any other error that held no secret.
func (s *Secrets) ScrubError(err error) error {
	if scrubbed := s.scrubbedCopy(err); scrubbed != nil {
		return scrubbed
	}
	return err
}

// scrubbedCopy returns nil if the error holds no secret.
func (s *Secrets) scrubbedCopy(err error) error {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // each link of the chain is looked at by itself
	case nil:
		return nil
	case *runtype.Refusal:
		failures := slices.Clone(err.Failures)
		for i := range failures {
			failures[i].Message = s.Scrub(failures[i].Message)
		}
		if slices.Equal(failures, err.Failures) {
			return nil
		}
		return &runtype.Refusal{Failures: failures}
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = slices.Clone(err.Unwrap())
	}
	shown := fmt.Sprintf("%v %#v", err, err) // a field may hold what the message leaves out
	clean := s.Scrub(shown) == shown
	for i, cause := range causes {
		if scrubbed := s.scrubbedCopy(cause); scrubbed != nil {
			causes[i], clean = scrubbed, false
		}
	}
	if clean {
		return nil
	}
	causes = slices.DeleteFunc(causes, func(cause error) bool { return cause == nil })
	return &scrubbedError{s.Scrub(err.Error()), causes, func(target error) bool { return errors.Is(err, target) }}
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
