package propose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/internal/flow"
)

// StepYAML returns the proposal as keys of a write step, with the mark that
// makes the gate refuse it, and its notes as comments.
func (p Proposal) StepYAML() []byte {
	out := []byte("# Proposed from one example. Check require and effects, then delete the next line.\nproposed: true\n")
	for _, note := range p.Notes {
		out = fmt.Appendf(out, "# Note: %s.\n", flow.Comment(note))
	}
	if !p.identified {
		out = appendEntries(out, "require", p.Require)
	}
	return appendEntries(out, "effects", p.Effects)
}

func appendEntries(out []byte, key string, entries []Entry) []byte {
	if len(entries) == 0 {
		return fmt.Appendf(out, "%s: []\n", key)
	}
	out = fmt.Appendf(out, "%s:\n", key)
	for _, e := range entries {
		out = fmt.Appendf(out, "  - %s: %s\n", e.Verb, flow.Text(e.Surface))
		if e.ForEach != "" {
			out = fmt.Appendf(out, "    for_each: %s\n    each: %s\n", flow.Text(e.ForEach), e.Each)
		}
		out = appendPairs(appendPairs(out, "where", e.Where), "has", e.Has)
		if len(e.Any) > 0 {
			out = fmt.Appendf(out, "    any: %s\n", flow.List(e.Any))
		}
		if e.Absent {
			out = append(out, "    count: 0\n"...)
		}
		if e.As != "" {
			out = fmt.Appendf(out, "    as: %s\n", e.As)
		}
	}
	return out
}

func appendPairs(out []byte, key string, pairs []Pair) []byte {
	if len(pairs) == 0 {
		return out
	}
	var m flow.Map
	for _, p := range pairs {
		m = m.With(p.Column, flow.Text(p.Value))
	}
	if line := m.String(); len(line) <= 76 {
		return fmt.Appendf(out, "    %s: %s\n", key, line)
	}
	out = fmt.Appendf(out, "    %s:\n", key)
	for _, entry := range m {
		out = fmt.Appendf(out, "      %s\n", entry)
	}
	return out
}

// IgnoreYAML returns what to merge into the deployment, or nil.
func (p Proposal) IgnoreYAML() []byte {
	if len(p.Ignore) == 0 {
		return nil
	}
	out := []byte("oracles:\n")
	for _, name := range slices.Sorted(maps.Keys(p.Ignore)) {
		out = fmt.Appendf(out, "  %s:\n    ignore: %s\n", flow.Text(name), flow.List(slices.Sorted(slices.Values(p.Ignore[name]))))
	}
	return out
}
