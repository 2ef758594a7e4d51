package builtin

import (
	"cmp"
	"fmt"
	"image"
	"strings"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/gate"
)

// A scripting evaluates one write's script.
type scripting struct {
	evaluation
	workflow *gate.Workflow
	baseURL  string
	secrets  map[string]string
}

func (v *scripting) script(s *gate.Script) (screen.Script, error) {
	script := screen.Script{Actions: v.actions(s.Do)}
	if s.SignIn != nil {
		script.SignIn = &screen.SignIn{If: v.condition(&s.SignIn.If), Actions: v.actions(s.SignIn.Do)}
	}
	if s.Ack != nil {
		script.Ack = new(v.condition(s.Ack))
	}
	for i := range s.Refused {
		script.Refused = append(script.Refused, v.condition(&s.Refused[i]))
	}
	if err := cmp.Or(v.err, script.Validate()); err != nil {
		return script, s.At.Errorf("%w", err)
	}
	return script, nil
}

func (v *scripting) actions(steps []gate.ScriptStep) (actions []screen.Action) {
	for i := range steps {
		s := &steps[i]
		wanted, err := s.When.Holds(v.scope)
		v.err = cmp.Or(v.err, err)
		if !wanted {
			continue
		}
		if s.ForEach == nil {
			actions = append(actions, v.action(s))
			continue
		}
		outer := v.scope
		scopes, err := s.ForEach.Each(outer, s.As)
		v.err = cmp.Or(v.err, err)
		for _, v.scope = range scopes {
			actions = append(actions, v.actions(s.Do)...)
		}
		v.scope = outer
	}
	return actions
}

func (v *scripting) action(s *gate.ScriptStep) screen.Action {
	a := screen.Action{
		Input: screen.Input{
			Text: v.text(cmp.Or(s.Text, s.Type)), Chords: s.Keys, Button: s.Button, Double: s.Double,
			Direction: s.Scroll, Pages: s.Pages, Commit: s.Commit,
		},
		Target:   v.control(cmp.Or(s.Click, s.SetText, s.Select, s.SetChecked, s.Drag, s.In)),
		ToTarget: v.control(s.To),
		Cleared:  s.Cleared,
	}
	if s.Secret != "" {
		a.Text, a.Secret = v.secrets[s.Secret], true
	}
	if s.ReadsAs != nil {
		a.ReadsAs = new(v.text(s.ReadsAs))
	}
	switch {
	case s.Open != nil:
		a.Verb, a.Text = screen.Open, v.baseURL+v.path(s.Open)
	case s.Click != nil:
		a.Verb = screen.Click
	case s.SetText != nil:
		a.Verb = screen.SetText
	case s.Select != nil:
		a.Verb = screen.Select
	case s.SetChecked != nil:
		a.Verb = screen.SetChecked
	case s.Scroll != "":
		a.Verb, a.Pages = screen.Scroll, cmp.Or(s.Pages, 1)
	case s.Drag != nil:
		a.Verb = screen.Drag
	case s.Wait != nil:
		a.Verb, a.Condition = screen.Wait, v.condition(s.Wait)
	case s.Check != nil:
		a.Verb, a.Condition = screen.Check, v.condition(s.Check)
	default:
		a.Verb = screen.Keys
	}
	return a
}

// sought evaluates a text that is looked for. Were it empty, it would match anything.
func (v *scripting) sought(e *gate.Expr) string {
	text := v.text(e)
	if e != nil && strings.TrimSpace(text) == "" {
		v.err = cmp.Or(v.err, fmt.Errorf("%q is empty, so it cannot be looked for on screen; use a value that is never empty", e))
	}
	return text
}

func (v *scripting) allSought(list []*gate.Expr) (texts []string) {
	for _, e := range list {
		texts = append(texts, v.sought(e))
	}
	return texts
}

func (v *scripting) condition(s *gate.Sight) screen.Condition {
	return screen.Condition{Target: v.control(&s.Control), Shows: v.allSought(s.Shows), Contains: v.sought(s.Contains), Gone: s.Gone}
}

func (v *scripting) control(c *gate.Control) screen.Target {
	if c == nil {
		return screen.Target{}
	}
	t := screen.Target{Role: c.Role, Name: v.sought(c.Name), Row: v.allSought(c.Row), Index: c.Index}
	if c.Within != nil {
		t.Within = new(v.control(c.Within))
	}
	if l := c.Look; l != nil {
		t.Look = &screen.Look{Asset: l.Image, Text: v.text(l.Text), Box: rectangle(l.Box)}
		t.Look.PNG, _ = v.workflow.Asset(l.Image) // the gate has checked that a named one exists
		for _, mark := range l.Landmarks {
			t.Look.Landmarks = append(t.Look.Landmarks, screen.Landmark{Text: v.sought(mark.Text), Box: rectangle(mark.Box)})
		}
	}
	return t
}

func rectangle(box []int) image.Rectangle {
	if len(box) != 4 {
		return image.Rectangle{}
	}
	return image.Rect(box[0], box[1], box[0]+box[2], box[1]+box[3])
}
