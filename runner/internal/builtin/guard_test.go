package builtin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/driver"
)

// Each method of a broken oracle panics, on its nil interfaces.
type broken struct {
	oracle.Oracle
	oracle.Feed
	oracle.Versioner
	oracle.Warner
	oracle.Tracer
}

func openCustom(t *testing.T, settings string, kind driver.OracleKind) (oracle.Oracle, error) {
	file := filepath.Join(t.TempDir(), "d.yaml")
	text := "countersign: 1\nstore: s\nkey: k\ntrust: {sealers: []}\noracles: {it: {custom: {kind: mine, settings: " + settings + "}}}"
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	d, err := gate.LoadDeployment(file)
	require.NoError(t, err)
	return Oracle(t.Context(), &d.Oracles[0], nil, Env{Kinds: driver.Kinds{Oracles: map[string]driver.OracleKind{"mine": kind}}})
}

func giving(o oracle.Oracle) driver.OracleKind {
	return func(context.Context, driver.Config) (oracle.Oracle, error) { return o, nil }
}

func TestABadOpeningIsAnError(t *testing.T) {
	for want, kind := range map[string]driver.OracleKind{
		"nothing opens its kind": nil,
		"opened nothing":         giving(nil),
		"panicked: no":           func(context.Context, driver.Config) (oracle.Oracle, error) { panic("no") },
		`unknown key "limit"`:    giving(broken{}),
		`d.yaml:5: limit is "ten"; write`: func(_ context.Context, c driver.Config) (oracle.Oracle, error) {
			_ = c.Decode(&struct {
				Limit int `yaml:"limit"`
			}{})
			return broken{}, nil
		},
	} {
		_, err := openCustom(t, "{limit: ten}", kind)
		assert.ErrorContains(t, err, `d.yaml:5: the oracle "it": `)
		assert.ErrorContains(t, err, want)
	}
}

func second[T any](_ T, err error) error { return err }

func TestEveryPanicOfAnOracleIsAnError(t *testing.T) {
	ctx := t.Context()
	o, err := openCustom(t, "{}", giving(broken{}))
	require.NoError(t, err)
	_, _, traced := o.(oracle.Tracer).Sources(ctx, "")
	for i, err := range []error{
		second(o.Surfaces(ctx)), second(o.Find(ctx, "", nil)), o.Scan(ctx, nil), o.Close(), traced,
		second(o.(oracle.Feed).Touched(ctx)), second(o.(oracle.Versioner).Version(ctx)), second(o.(oracle.Warner).Warnings(ctx)),
	} {
		assert.ErrorContains(t, err, "the driver panicked", i)
	}
}

// An audit would believe a feed that reports nothing, and skip its scan.
func TestAGuardAddsNoFeedOrVersion(t *testing.T) {
	type plain struct{ oracle.Oracle }
	type fed struct {
		oracle.Oracle
		oracle.Feed
	}
	type versioned struct {
		oracle.Oracle
		oracle.Versioner
	}
	abilities := func(o oracle.Oracle) [2]bool {
		_, isFeed := o.(oracle.Feed)
		_, isVersioner := o.(oracle.Versioner)
		return [2]bool{isFeed, isVersioner}
	}
	for _, inner := range []oracle.Oracle{plain{}, fed{}, versioned{}, broken{}} {
		assert.Equal(t, abilities(inner), abilities(new(guard).oracle(inner)), "%T", inner)
	}
}

type careless struct{ oracle.Oracle }

func (careless) Find(_ context.Context, surface string, _ []oracle.Term) ([]oracle.Record, error) {
	if surface != "" {
		return nil, fmt.Errorf("%w: %s", oracle.ErrUnknown, surface)
	}
	return []oracle.Record{{{Column: "id", Text: "other"}}}, nil
}

func TestACarelessFind(t *testing.T) {
	o, err := openCustom(t, "{}", func(_ context.Context, c driver.Config) (oracle.Oracle, error) {
		c.Hide("s3cret")
		return careless{}, nil
	})
	require.NoError(t, err)
	_, err = o.Find(t.Context(), "", []oracle.Term{{Column: "id", Kind: oracle.Text, Text: "mine"}})
	assert.ErrorContains(t, err, "was not asked for")
	_, err = o.Find(t.Context(), "s3cret", nil)
	assert.ErrorIs(t, err, oracle.ErrUnknown)
	assert.NotContains(t, fmt.Sprintf("%v %#v", err, err), "s3cret")
}

type preparer func() driver.Action

func (p preparer) Prepare(driver.Write) (driver.Action, error) { return p(), nil }
func (preparer) Close() error                                  { return nil }

func TestABadPrepareIsAnError(t *testing.T) {
	for want, prepare := range map[string]preparer{
		"panicked: no":   func() driver.Action { panic("no") },
		"without a Send": func() driver.Action { return driver.Action{} },
	} {
		_, err := guardedActuator{guard: new(guard), inner: prepare}.Prepare(driver.Write{})
		assert.ErrorContains(t, err, want)
	}
}
