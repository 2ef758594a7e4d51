package redact

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/runtype"
)

type terseError struct{ Detail string }

func (terseError) Error() string { return "it failed" }

func assertHidden(t *testing.T, secret string, err error) {
	assert.NotContains(t, fmt.Sprintf("%v %#v", err, err), secret)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, cause := range joined.Unwrap() {
			assertHidden(t, secret, cause)
		}
	} else if cause := errors.Unwrap(err); cause != nil {
		assertHidden(t, secret, cause)
	}
}

func TestScrubKeepsWhatAnErrorIs(t *testing.T) {
	// The second is a word of ErrLive's own text.
	for _, secret := range []string{"hunter2", "process"} {
		h := &Secrets{values: []string{secret}}
		refusal := &runtype.Refusal{Failures: []gate.Failure{{Check: gate.CheckDeployment, Message: "no " + secret}}}
		clean := &fs.PathError{Op: "open", Path: "file", Err: fs.ErrNotExist}
		err := h.ScrubError(fmt.Errorf("with %s: %w", secret, errors.Join(store.ErrLive, refusal, clean, terseError{secret})))

		assertHidden(t, secret, err)
		assert.ErrorIs(t, err, store.ErrLive)
		assert.NotErrorIs(t, err, store.ErrBehind)
		path, _ := errors.AsType[*fs.PathError](err)
		assert.Same(t, clean, path)
		scrubbed, ok := errors.AsType[*runtype.Refusal](err)
		require.True(t, ok)
		assert.Equal(t, []gate.Failure{{Check: gate.CheckDeployment, Message: "no [secret]"}}, scrubbed.Failures)
		assert.Equal(t, "no "+secret, refusal.Error(), "the original is left as it was")
		assert.Same(t, clean, h.ScrubError(clean))
		assert.NoError(t, h.ScrubError(nil))
	}
}
