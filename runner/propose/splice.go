package propose

import (
	"bytes"
	"slices"

	"github.com/goccy/go-yaml"

	"github.com/countersign/countersign/gate"
)

// Splice returns a workflow's source with the keys that draft gives added at the
// end of each step. The author's own text and comments stay as they are.
func Splice(w *gate.Workflow, draft func(*gate.Step) []byte) []byte {
	lines := slices.Collect(bytes.Lines(append(bytes.Clone(bytes.TrimRight(w.Source(), "\r\n")), '\n')))
	added := make([][]byte, len(lines))
	for s := range w.AllSteps() {
		first := s.At.Line - 1
		column := len(lines[first]) - len(bytes.TrimLeft(lines[first], " -"))
		last := first
		for i := first + 1; i < len(lines); i++ {
			text := bytes.TrimSpace(lines[i])
			indent := len(lines[i]) - len(bytes.TrimLeft(lines[i], " "))
			if len(text) > 0 && indent >= column {
				last = i
			} else if len(text) > 0 && text[0] != '#' {
				break
			}
		}
		var keys []byte
		for line := range bytes.Lines(draft(s)) {
			keys = slices.Concat(keys, bytes.Repeat([]byte(" "), column), line)
		}
		// A step comes before those inside it, and its keys go after theirs.
		added[last] = append(keys, added[last]...)
	}
	var out []byte
	for i, line := range lines {
		out = append(append(out, line...), added[i]...)
	}
	return out
}

// CheckRoom reports a wanted step to which Splice could not add a proposal.
func CheckRoom(w *gate.Workflow, wanted func(*gate.Step) bool) error {
	for step := range w.AllSteps() {
		if !wanted(step) {
			continue
		}
		trial := Splice(w, func(s *gate.Step) []byte {
			if s == step {
				return Proposal{identified: s.Require != nil}.StepYAML()
			}
			return nil
		})
		var parsed any
		if yaml.Unmarshal(trial, &parsed) != nil {
			return step.At.Errorf("a proposal cannot be added to %q; write the step one key a line, without effects or proposed", step.ID)
		}
	}
	return nil
}
