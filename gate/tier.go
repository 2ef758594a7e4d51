package gate

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/gate/internal/strictyaml"
)

// A Tier is a way to act on a system.
type Tier string

// The tiers.
const (
	API     Tier = "api"
	GUI     Tier = "gui"
	Desktop Tier = "desktop"
)

// A tierEntry is all that the gate knows of a tier.
type tierEntry struct {
	tier   Tier
	screen bool
	// action returns what a step does in the tier, and whether it does anything.
	action func(*Step) (action, bool)
}

// tierTable is the one list of tiers. Workers' queues are named in its order, so a new tier goes last.
func tierTable() []tierEntry {
	return []tierEntry{
		{API, false, func(s *Step) (action, bool) { return s.API, s.API != nil }},
		{GUI, true, func(s *Step) (action, bool) { return s.GUI, s.GUI != nil }},
		{Desktop, true, func(s *Step) (action, bool) { return s.Desktop, s.Desktop != nil }},
	}
}

// Tiers returns every tier, in the order preferred by default.
func Tiers() (tiers []Tier) {
	for _, entry := range tierTable() {
		tiers = append(tiers, entry.tier)
	}
	return tiers
}

// IsScreen reports whether the tier types into an application before it commits,
// so that even a write that was not sent may have left something there. A tier
// that this version does not know counts as one, which is the careful answer.
func (t Tier) IsScreen() bool {
	for _, entry := range tierTable() {
		if entry.tier == t {
			return entry.screen
		}
	}
	return true
}

func tierNames() (names []string) {
	for _, tier := range Tiers() {
		names = append(names, string(tier))
	}
	return names
}

func decodeTier(n *strictyaml.Node) (Tier, error) {
	if !slices.Contains(Tiers(), Tier(n.Text)) {
		return "", n.At.Errorf("tier cannot be %q; choose from %s", n.Text, strings.Join(tierNames(), ", "))
	}
	return Tier(n.Text), nil
}

// An action is what a write does in one tier.
type action interface {
	// target names the deployment's target.
	target() string
	compile(c *compiler, names *names)
	// gaps lists what keeps the action from being governed.
	gaps() []error
}

func (s *Step) actions() map[Tier]action {
	actions := map[Tier]action{}
	for _, entry := range tierTable() {
		if action, given := entry.action(s); given {
			actions[entry.tier] = action
		}
	}
	return actions
}
