package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/driver"
	"github.com/countersign/countersign/runner/internal/redact"
)

// A guard stands between the runner and one open oracle or actuator. It turns
// panics into errors, and takes the driver's secrets out of all that it says.
type guard struct {
	// custom is nil for a built-in kind, which keeps its own time-outs and secrets.
	custom  *gate.Custom
	env     Env
	secrets redact.Secrets

	mu sync.Mutex
	// decoded is set once the driver has asked for its settings, and unfit to what was wrong with them.
	decoded bool
	unfit   error
}

// open calls an oracle kind or an action kind.
func open[T io.Closer](ctx context.Context, g *guard, kind func(context.Context, driver.Config) (T, error)) (opened T, err error) {
	if kind == nil {
		return opened, errors.New("nothing opens its kind")
	}
	err = g.call(func() (err error) {
		if opened, err = kind(ctx, driver.Config{Decode: g.decode, Hide: g.hide}); err == nil && any(opened) == nil {
			return errors.New("the driver opened nothing, and gave no error")
		}
		return err
	})
	if err != nil {
		return opened, err
	}
	if err = g.scrub(g.settingsError()); err != nil {
		_ = g.call(opened.Close) // the settings' error is the one to mend
	}
	return opened, err
}

// settingsError holds the settings to their strictness even if the driver never
// decoded them, or dropped the error. An approver has signed for every key.
func (g *guard) settingsError() error {
	g.mu.Lock()
	decoded, unfit := g.decoded, g.unfit
	g.mu.Unlock()
	if decoded || g.custom == nil {
		return unfit
	}
	return g.decode(&struct{}{})
}

func (g *guard) decode(settings any) error {
	if g.custom == nil {
		return errors.New("a built-in kind has no custom settings")
	}
	env := g.env
	env.OnSecret = g.hide
	err := g.custom.Decode(settings, env.secret)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.decoded, g.unfit = true, err
	return err
}

func (g *guard) hide(secret string) {
	if g.env.OnSecret != nil {
		g.env.OnSecret(secret)
	}
	g.secrets.AddSecret(secret)
}

// line makes a driver's words fit for the journal. It redacts first, since a secret that was cut is not recognised.
func (g *guard) line(text string) string {
	const longest = 2000
	if text = g.secrets.Scrub(text); len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// call runs the driver's code.
func (g *guard) call(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.New("the driver panicked: " + g.line(fmt.Sprint(cause)))
		}
	}()
	return g.scrub(do())
}

func (g *guard) scrub(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	if redacted := g.secrets.Scrub(message); redacted != message {
		return &redactedError{redacted, func(target error) bool { return errors.Is(err, target) }}
	}
	return err
}

// A redactedError stands in for one that held a secret, which a closure keeps from being printed.
type redactedError struct {
	message string
	is      func(error) bool
}

func (e *redactedError) Error() string        { return e.message }
func (e *redactedError) Is(target error) bool { return e.is(target) }

// ask runs driver's code that gives a value. With an error it gives none, since part of an answer could pass for the whole.
func ask[T any](g *guard, do func() (T, error)) (T, error) {
	var value, none T
	err := g.call(func() (err error) {
		value, err = do()
		return err
	})
	if err != nil {
		return none, err
	}
	return value, nil
}
