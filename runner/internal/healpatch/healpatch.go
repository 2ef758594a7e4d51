// Package healpatch writes how targets look into workflow files: when a recording
// is compiled, and as a patch when a run has healed.
package healpatch

import (
	"fmt"
	"image"
	"strings"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/internal/flow"
)

// YAML returns a look on one line.
func YAML(l *screen.Look) string { return withText(l, escaped(l.Text)) }

func withText(l *screen.Look, template string) string {
	m := flow.Map{}.With("image", flow.Text(l.Asset)).With("box", box(l.Box))
	if template != "" {
		m = m.With("text", flow.Text(template))
	}
	if len(l.Landmarks) > 0 {
		m = m.With("landmarks", landmarks(l))
	}
	return m.String()
}

func landmarks(l *screen.Look) string {
	var all []string
	for _, mark := range l.Landmarks {
		all = append(all, flow.Map{}.With("text", flow.Text(escaped(mark.Text))).With("box", box(mark.Box)).String())
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func box(r image.Rectangle) string {
	return fmt.Sprintf("[%d, %d, %d, %d]", r.Min.X, r.Min.Y, r.Dx(), r.Dy())
}

// escaped keeps what was on a screen from being read as an expression.
func escaped(s string) string { return strings.ReplaceAll(s, "${", "$${") }
