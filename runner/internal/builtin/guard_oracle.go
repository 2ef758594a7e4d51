package builtin

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/oracle"
)

// oracle wraps an open oracle. The result is a Feed or a Versioner only if the oracle
// is one. It is always a Warner, a Tracer and an Attributor, since those can say that they know nothing.
func (g *guard) oracle(inner oracle.Oracle) oracle.Oracle {
	o := guardedOracle{g, inner}
	feed, isFeed := inner.(oracle.Feed)
	versioner, isVersioner := inner.(oracle.Versioner)
	f, v := guardedFeed{g, feed}, guardedVersioner{g, versioner}
	switch {
	case isFeed && isVersioner:
		return struct {
			guardedOracle
			oracle.Feed
			oracle.Versioner
		}{o, f, v}
	case isFeed:
		return struct {
			guardedOracle
			oracle.Feed
		}{o, f}
	case isVersioner:
		return struct {
			guardedOracle
			oracle.Versioner
		}{o, v}
	}
	return o
}

type guardedOracle struct {
	*guard
	inner oracle.Oracle
}

func (o guardedOracle) Close() error { return o.call(func() error { return o.inner.Close() }) }

func (o guardedOracle) Surfaces(ctx context.Context) ([]oracle.Surface, error) {
	return ask(o.guard, func() ([]oracle.Surface, error) { return o.inner.Surfaces(ctx) })
}

func (o guardedOracle) Scan(ctx context.Context, visit oracle.Visitor) error {
	return o.call(func() error { return o.inner.Scan(ctx, visit) })
}

func (o guardedOracle) Find(ctx context.Context, surface string, where []oracle.Term) ([]oracle.Record, error) {
	found, err := ask(o.guard, func() ([]oracle.Record, error) { return o.inner.Find(ctx, surface, where) })
	if o.custom == nil {
		return found, err
	}
	for _, record := range found {
		if !oracle.Matches(record, where) {
			return nil, fmt.Errorf("the kind %q found a record that was not asked for; filter Find by oracle.Matches", o.custom.Kind)
		}
	}
	return found, err
}

func (o guardedOracle) Warnings(ctx context.Context) ([]string, error) {
	warner, warns := o.inner.(oracle.Warner)
	if !warns {
		return nil, nil
	}
	var redacted []string
	err := o.call(func() error {
		warnings, err := warner.Warnings(ctx)
		for _, warning := range warnings {
			redacted = append(redacted, o.secrets.Scrub(warning))
		}
		return err
	})
	return redacted, err
}

func (o guardedOracle) Sources(ctx context.Context, surface string) (sources []string, known bool, err error) {
	if tracer, traces := o.inner.(oracle.Tracer); traces {
		err = o.call(func() (err error) {
			sources, known, err = tracer.Sources(ctx, surface)
			return err
		})
	}
	return sources, known, err
}

func (o guardedOracle) LastWriter(ctx context.Context, surface string, where []oracle.Term) (string, error) {
	attributor, ok := o.inner.(oracle.Attributor)
	if !ok {
		return "", nil
	}
	return ask(o.guard, func() (string, error) { return attributor.LastWriter(ctx, surface, where) })
}

type guardedFeed struct {
	*guard
	inner oracle.Feed
}

func (f guardedFeed) Touched(ctx context.Context) ([]oracle.Touch, error) {
	return ask(f.guard, func() ([]oracle.Touch, error) { return f.inner.Touched(ctx) })
}

type guardedVersioner struct {
	*guard
	inner oracle.Versioner
}

func (v guardedVersioner) Version(ctx context.Context) (string, error) {
	return ask(v.guard, func() (string, error) { return v.inner.Version(ctx) })
}
