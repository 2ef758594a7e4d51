// Package readback marks a run that checks its declared records but never
// audits. It is internal, so that only this module's benchmark can build one.
package readback

import "context"

type key struct{}

// With marks the runs started under ctx. At best they end COMPLETED_UNVERIFIED.
func With(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// In reports whether ctx carries the mark.
func In(ctx context.Context) bool { return ctx.Value(key{}) != nil }
