package driver_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/driver"
)

func TestTheEvidenceNamesTheKinds(t *testing.T) {
	p := newProject(t)
	result := p.run(p.request())
	require.Equal(t, runner.Verified, result.Outcome, result.Reason)
	assert.Equal(t, []string{"N-1", "N-2"}, p.saved())
	assert.Contains(t, p.read("out/journal.jsonl"), `"drivers":[{"oracle":"book","kind":"reader"},{"target":"pen","kind":"writer"}]`)
	for _, words := range []string{"book is of the custom kind “reader”", "pen is of the custom kind “writer”"} {
		assert.Contains(t, p.read("out/report.html"), words)
	}
}

func TestAFaultyActionLeavesTheWriteInDoubt(t *testing.T) {
	for detail, send := range map[string]func(over <-chan struct{}) actuate.Report{
		"the driver panicked: with [secret]": func(<-chan struct{}) actuate.Report { panic("with " + getenv("PEN")) },
		"which is no delivery":               func(<-chan struct{}) actuate.Report { return actuate.Report{Delivery: "NOT_SENT"} },
		`reported \"\"`:                      func(<-chan struct{}) actuate.Report { return actuate.Report{} },
		"without a report": func(<-chan struct{}) actuate.Report {
			runtime.Goexit()
			return actuate.Report{}
		},
		"may still be at work": func(over <-chan struct{}) actuate.Report {
			<-over
			return actuate.Report{Delivery: actuate.NotSent}
		},
		"it said [secret]": func(<-chan struct{}) actuate.Report {
			return actuate.Report{Delivery: actuate.Unknown, Detail: "it said " + secret + "session", Heals: []actuate.Heal{{Asset: secret}}}
		},
	} {
		t.Run(detail, func(t *testing.T) {
			p := newProject(t)
			if detail == "may still be at work" {
				p.editDeployment("timeout: 20s", "timeout: 10ms")
			}
			p.send = func(context.Context, func()) actuate.Report { return send(t.Context().Done()) }
			result := p.run(p.request())
			assert.Equal(t, runner.ReconciliationRequired, result.Outcome)
			assert.Equal(t, 1, result.Writes)
			assert.Contains(t, p.read("out/journal.jsonl"), `"delivery":"unknown"`)
			assert.Contains(t, p.read("out/journal.jsonl"), detail)
		})
	}
}

func TestAWriteThatLandedBeforeAPanicIsConfirmed(t *testing.T) {
	p := newProject(t)
	p.send = func(_ context.Context, save func()) actuate.Report {
		save()
		panic("afterwards")
	}
	result := p.run(p.request())
	assert.Equal(t, runner.Verified, result.Outcome, result.Reason)
	assert.Equal(t, []string{"N-1", "N-2"}, p.saved())
}

// The action saves and says that it did not, so an oracle that passed for empty would prove a false absence.
func TestAFaultyOracleIsUnreadable(t *testing.T) {
	for reason, fail := range map[string]func() error{
		"the driver panicked: with [secret]": func() error { panic("with " + getenv("BOOK")) },
		"no entry with [secret]":             func() error { return errors.New("no entry with " + getenv("BOOK")) },
	} {
		t.Run(reason, func(t *testing.T) {
			p := newProject(t)
			p.send = func(_ context.Context, save func()) actuate.Report {
				save()
				return actuate.Report{Delivery: actuate.Refused}
			}
			p.onRead = func(ids []string) error {
				if len(ids) == 0 {
					return nil
				}
				return fail()
			}
			result := p.run(p.request())
			assert.Equal(t, runner.ReconciliationRequired, result.Outcome)
			assert.Contains(t, result.Reason, "book is unreadable: "+reason)
			assert.Equal(t, []string{"N-1"}, p.saved())
		})
	}
}

func TestAnUnknownKindLeavesTheAuthorizationUnused(t *testing.T) {
	p := newProject(t)
	request, kinds := p.request(), p.kinds()
	for want, given := range map[string]driver.Kinds{
		`deployment.yaml:9: the oracle "book": this program has no kind of oracle named "reader"; use a program`: {Actions: kinds.Actions},
		`deployment.yaml:7: the target "pen": this program has no kind of action named "writer"; did you mean "writers"?`: {
			Oracles: kinds.Oracles, Actions: map[string]driver.ActionKind{"writers": kinds.Actions["writer"]},
		},
	} {
		result, err := p.runner(given).Run(t.Context(), request)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, result)
	}
	assert.Equal(t, runner.Verified, p.run(request).Outcome)
}

func TestWorkersTakeKinds(t *testing.T) {
	p := newProject(t)
	server := pgtest.Start(t)
	p.editDeployment("store.db", `"`+server.URL(server.NewDatabase(t))+`"`)
	request, withoutActions := p.request(), driver.Kinds{Oracles: p.kinds().Oracles}
	options := runner.WorkerOptions{Getenv: getenv, Kinds: withoutActions, Log: slog.New(slog.DiscardHandler)}

	// Neither opens the target, so each must find out by itself.
	_, err := p.runner(withoutActions).Submit(t.Context(), request)
	require.ErrorContains(t, err, `no kind of action named "writer"`)
	require.ErrorContains(t, runner.Work(t.Context(), p.deployment(), options), `no kind of action named "writer"`)

	r := p.runner(p.kinds())
	submitted, err := r.Submit(t.Context(), request)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	options.Kinds = p.kinds()
	worked := make(chan error, 1)
	go func() {
		defer stop()
		worked <- runner.Work(ctx, p.deployment(), options)
	}()
	assert.NoError(t, r.Watch(ctx, submitted.Run, func(runner.Status) bool { return true }))
	stop()
	require.NoError(t, <-worked)
	assert.Equal(t, runner.Verified, must(r.Result(t.Context(), submitted.Run)).Outcome)
	assert.Equal(t, []string{"N-1", "N-2"}, p.saved())
}
