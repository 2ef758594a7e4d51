// Package readback marks a runner whose runs check their declared records but
// never audit. It is internal, so that only this module's benchmark can make one.
package readback

// A Mark is unset unless it comes from [Set]. Outside this package, no literal can set it.
type Mark struct{ set bool }

// Set returns the mark. The runs of such a runner at best end COMPLETED_UNVERIFIED.
func Set() Mark { return Mark{set: true} }
