// Package suggest words the hint that follows an unknown name.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Instead names the likeliest of known, or lists them if none is close.
func Instead(name string, known []string) string {
	best, least := "", max(2, len(name)/3)+1
	for _, k := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}
	const most = 20
	sorted := slices.Sorted(slices.Values(known))
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "there are none to choose from"
	case len(known) > most:
		return "choose from " + strings.Join(sorted[:most], ", ") + ", …"
	}
	return "choose from " + strings.Join(sorted, ", ")
}
