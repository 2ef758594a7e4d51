package gate

import (
	"slices"
	"strings"
)

// Waivers say which of an oracle's changes do not stop a run. Reports list them.
type Waivers struct {
	Ignore  []string   `yaml:"ignore" doc:"Surfaces and columns that are not watched: sessions, orders.note, *.updated_at."`
	Foreign *Condition `yaml:"foreign" doc:"Over surface, kind, before, after, transaction, related and idle: holds for a change that someone else made."`
	Shared  []string   `yaml:"shared" doc:"Columns that other people may change, even in the run's own records: bills.synced_at."`
	Protect []string   `yaml:"protect" doc:"Surfaces and columns in which neither foreign nor shared excuses a change: vendors.iban."`
}

func (o *Oracle) checkWaivers() error {
	if o.Name == "item" || o.Name == "params" || strings.Contains(o.Name, ".") {
		return o.At.Errorf("an oracle cannot be named %q; choose a name with no dot, other than item and params", o.Name)
	}
	if o.Foreign == nil {
		return nil
	}
	return o.compileForeign()
}

// OracleOf returns the oracle of a surface such as db.orders, or nil.
func (d *Deployment) OracleOf(surface string) *Oracle {
	name, _, _ := strings.Cut(surface, ".")
	if i := slices.IndexFunc(d.Oracles, func(o Oracle) bool { return o.Name == name }); i >= 0 {
		return &d.Oracles[i]
	}
	return nil
}

// Ignores reports whether a column of a surface is not watched. With no
// column it asks about the whole surface.
func (d *Deployment) Ignores(surface, column string) bool {
	o := d.OracleOf(surface)
	return o != nil && covers(o.Ignore, surface, column)
}

// Protects reports whether no waiver may excuse a change to a column of a surface.
func (d *Deployment) Protects(surface, column string) bool {
	o := d.OracleOf(surface)
	return o != nil && (covers(o.Protect, surface, column) || covers(o.Protect, surface, ""))
}

// Shares reports whether the deployment names a column as other people's to change.
func (d *Deployment) Shares(surface, column string) bool {
	o := d.OracleOf(surface)
	return o != nil && column != "" && covers(o.Shared, surface, column) && !d.Protects(surface, column)
}

func covers(patterns []string, surface, column string) bool {
	_, name, _ := strings.Cut(surface, ".")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if column == "" {
			return glob(pattern, name)
		}
		// The only surface of a file has no name, so its columns may go bare.
		return glob(pattern, name+"."+column) || (name == "" && glob(pattern, column))
	})
}

// Masks reports whether evidence hides a column of a surface, or a field of
// "item" or "params".
func (d *Deployment) Masks(surface, column string) bool {
	return slices.ContainsFunc(d.Mask, func(pattern string) bool { return glob(pattern, surface+"."+column) })
}

// glob matches name against a pattern in which * is any text.
func glob(pattern, name string) bool {
	first, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == name
	}
	name, ok := strings.CutPrefix(name, first)
	for i := 0; ok && i <= len(name); i++ {
		if glob(rest, name[i:]) {
			return true
		}
	}
	return false
}
