package statement

import "slices"

// A format is one kind of export. Formats are bits, so that one value holds a set of them.
type format uint8

const (
	mt940Format format = 1 << iota
	camt052
	camt053
	camt054
)

// warnOfMixedExports finds the days on which two kinds of export of one account each have an entry that the other lacks.
// Such entries may be one payment under two references, or a batch and its details, which would then be done twice.
// An export that only has fewer entries, as an intraday report does, is no cause for doubt.
func (r *reader) warnOfMixedExports(entries []*entry) {
	type accountDay struct{ account, currency, day string }
	seen, warned := map[accountDay][]*entry{}, map[accountDay]bool{}
	for _, e := range entries {
		item := e.items[0]
		at := accountDay{item.Account, item.Currency, e.day()}
		if warned[at] || slices.ContainsFunc(seen[at], func(other *entry) bool { return other.foundIn == e.foundIn }) {
			continue
		}
		apart := slices.IndexFunc(seen[at], func(other *entry) bool { return other.foundIn&e.foundIn == 0 })
		if apart >= 0 {
			warned[at] = true
			r.warn(item.Source, "it and %s are different kinds of export with different entries on %s, so a payment may be listed twice; "+
				"compare them, or give one kind only", seen[at][apart].items[0].Source, at.day)
		}
		seen[at] = append(seen[at], e)
	}
}
