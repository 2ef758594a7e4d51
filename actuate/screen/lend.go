package screen

import "context"

type lentKey struct{ target string }

// Lend makes a run under the returned context write to the named target on s,
// instead of opening a screen itself. The run does not close s.
func Lend(ctx context.Context, target string, s Screen) context.Context {
	return context.WithValue(ctx, lentKey{target}, s)
}

// Lent returns the screen that ctx holds for a target, or nil.
func Lent(ctx context.Context, target string) Screen {
	s, _ := ctx.Value(lentKey{target}).(Screen)
	return s
}
