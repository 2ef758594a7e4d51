package recording

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image/png"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision"
	"github.com/countersign/countersign/internal/flow"
	"github.com/countersign/countersign/runner/internal/healpatch"
)

func (c *compiler) still(scene int) (vision.Still, error) {
	if _, decoded := c.stills[scene]; !decoded {
		shot, err := png.Decode(bytes.NewReader(c.Scenes[scene].PNG))
		if err != nil {
			return vision.Still{}, fmt.Errorf("%s: %w; record the task again", c.Scenes[scene].Image, err)
		}
		c.stills[scene] = c.ladder.Still(shot)
	}
	return c.stills[scene], nil
}

// untouched returns the earliest scene of an event's page that shows its
// control just so. There the pointer has not yet lit it up, nor typing filled it.
func (c *compiler) untouched(i int) int {
	e, from := c.Events[i], 0
	for _, earlier := range c.Events[:i] {
		if earlier.submits() {
			from = earlier.Scene + 1
		}
	}
	for scene := from; scene < e.Scene && e.Node >= 0; scene++ {
		want := c.Scenes[e.Scene].Nodes[e.Node]
		same := func(n screen.Node) bool {
			return n.Ref == want.Ref && n.Bounds == want.Bounds && n.Disabled == want.Disabled
		}
		if c.Scenes[scene].Image != "" && slices.ContainsFunc(c.Scenes[scene].Nodes, same) {
			return scene
		}
	}
	return e.Scene
}

func (s Scene) region(i int) int {
	for i = s.Nodes[i].Parent; i >= 0; i = s.Nodes[i].Parent {
		roles := []string{"region", "group", "form", "dialog", "alertdialog", "table", "navigation", "frame"}
		if slices.Contains(roles, s.Nodes[i].Role) && s.Nodes[i].Name != "" {
			break
		}
	}
	return i
}

// single describes a node so that the tree finds it and no other.
func (c *compiler) single(s Scene, node int, row []string) screen.Target {
	n := s.Nodes[node]
	t := screen.Target{Role: n.Role, Name: tidy(n.Name), Row: row}
	finds := func(t screen.Target) bool {
		found, err := s.tree().Resolve(t)
		return err == nil && found.Ref == n.Ref
	}
	if finds(t) {
		return t
	}
	for r := s.region(node); r >= 0; r = s.region(r) {
		if t.Within = (&screen.Target{Role: s.Nodes[r].Role, Name: tidy(s.Nodes[r].Name)}); finds(t) {
			return t
		}
	}
	// The label cell of a table that lays out a form.
	if t.Within = nil; s.row(node) >= 0 && len(row) == 0 {
		for _, text := range s.texts(s.row(node)) {
			if t.Row = []string{text}; finds(t) {
				return t
			}
		}
		t.Row = nil
	}
	for t.Index = 1; t.Index < len(s.Nodes) && !finds(t); t.Index++ {
	}
	c.note("%s is told from its namesakes only by its position; name its row or region if you can", t)
	return t
}

// target describes an event's control for every rung, and tries the description
// on the pixels that it came from.
func (c *compiler) target(ctx context.Context, i int) (screen.Target, error) {
	e := c.Events[i]
	s := c.Scenes[e.Scene]
	var t screen.Target
	if e.Node >= 0 {
		t = c.single(s, e.Node, c.rows[i])
	}
	if s.Image == "" {
		return t, nil
	}
	still, err := c.still(c.untouched(i))
	if err != nil {
		return t, err
	}
	control := vision.Control{Role: t.Role, Name: t.Name, Steady: func(text string) bool { return c.steady(s, text) }}
	if e.Node < 0 {
		if control.Bounds, control.Caption, err = still.ControlAt(ctx, e.Point); err != nil {
			return t, err
		}
	} else if control.Bounds = s.Nodes[e.Node].Bounds; !isField(t.Role) {
		control.Caption = strings.Join(s.texts(e.Node), " ")
	}
	// The image of a caption that holds an item's value would find the recorded item every time.
	if varies := e.Node >= 0 && !isField(t.Role) && c.template(t.Name) != literal(t.Name); !varies {
		if t.Look, err = still.Describe(ctx, control); err != nil && screen.CodeOf(err) == "" {
			return t, err
		}
	}
	if t.Look != nil {
		name := slug(cmp.Or(t.Name, control.Caption), cmp.Or(t.Role, "control"), func(name string) bool {
			old, taken := c.draft.Assets["assets/"+name+".png"]
			return taken && !bytes.Equal(old, t.Look.PNG)
		})
		t.Look.Asset = "assets/" + name + ".png"
		c.draft.Assets[t.Look.Asset] = t.Look.PNG
	}
	if m, err := still.Find(ctx, t); err != nil && screen.CodeOf(err) == "" {
		return t, err
	} else if err != nil || !m.Place.Point.In(control.Bounds) {
		c.note("pixels alone do not single out %s, so a vision-only run will halt there", t)
	}
	return t, nil
}

// steady reports whether a text is part of the application and not of its data.
func (c *compiler) steady(s Scene, text string) bool {
	return c.template(text) == literal(text) && slices.ContainsFunc(s.Nodes, func(n screen.Node) bool {
		furniture := isControl(n.Role) && n.Role != "link" && n.Role != "option" || n.Role == "heading" || n.Role == "columnheader"
		return furniture && tidy(n.Name) == text
	})
}

// describe returns the keys of a target in a workflow.
func (c *compiler) describe(t screen.Target) flow.Map {
	var m flow.Map
	if t.Role != "" {
		m = m.With("role", flow.Text(t.Role))
	}
	// A field's label is fixed, even when it happens to read like a value.
	if isField(t.Role) && t.Role != "radio" && t.Role != "checkbox" && t.Name != "" {
		m = m.With("name", flow.Text(literal(t.Name)))
	} else if t.Name != "" {
		m = m.With("name", flow.Text(c.template(t.Name)))
	}
	if len(t.Row) > 0 {
		m = m.With("row", c.list(t.Row))
	}
	if t.Within != nil {
		m = m.With("within", c.describe(*t.Within).String())
	}
	if t.Index > 0 {
		m = m.With("index", strconv.Itoa(t.Index))
	}
	if t.Look != nil {
		m = m.With("look", healpatch.YAML(t.Look))
	}
	return m
}

func (c *compiler) list(texts []string) string {
	templates := make([]string, len(texts))
	for i, text := range texts {
		templates[i] = c.template(text)
	}
	return flow.List(templates)
}

// identity returns the check that shows which record an event acts on, or nil.
func (c *compiler) identity(ctx context.Context, i int) (flow.Map, error) {
	scene := c.Events[i].Scene
	s := c.Scenes[scene]
	var condition screen.Condition
	var nodes []int
	for _, v := range c.fields() {
		if node := s.showing(v.example); node >= 0 && c.ledTo(v, i) {
			condition.Shows, nodes = append(condition.Shows, v.example), append(nodes, node)
		}
	}
	if len(nodes) == 0 || s.Image == "" {
		return nil, nil
	}
	still, err := c.still(scene)
	if err != nil {
		return nil, err
	}
	// Other records may be on the page too, so the texts are sought where they stood together.
	for r := s.region(nodes[0]); r >= 0 && condition.Target.IsZero(); r = s.region(r) {
		within := screen.Condition{Target: screen.Target{Role: s.Nodes[r].Role, Name: tidy(s.Nodes[r].Name)}, Shows: condition.Shows}
		_, unique := s.tree().Resolve(within.Target)
		if _, err := s.tree().Check(ctx, within); err == nil && unique == nil && still.Check(ctx, within) == nil {
			condition = within
		}
	}
	if err := still.Check(ctx, condition); screen.CodeOf(err) != "" {
		c.note("OCR does not read %s, so a vision-only run will halt there", condition)
	} else if err != nil {
		return nil, err
	}
	return c.describe(condition.Target).With("shows", c.list(condition.Shows)), nil
}

// ledTo reports whether a value was picked or typed on the way to an event's
// page. One that is only picked later stands there among many, and proves nothing.
func (c *compiler) ledTo(v value, i int) bool {
	for k, e := range c.Events[:i] {
		typed := e.Verb == screen.SetText && c.given[k].name == v.name
		if (typed || slices.Contains(c.rows[k], v.example)) && slices.ContainsFunc(c.Events[k:i], Event.submits) {
			return true
		}
	}
	return false
}

// weakIdentity stands in where no value of the item shows at the commit, as on
// a form for a new record.
func (c *compiler) weakIdentity(i int) flow.Map {
	s := c.Scenes[c.Events[i].Scene]
	if h := slices.IndexFunc(s.Nodes, func(n screen.Node) bool { return n.Role == "heading" && n.Name != "" }); h >= 0 {
		c.note("no value of the item shows where it is saved, so the check only knows the page by its heading; name the record if the page does")
		return c.describe(screen.Target{Role: "heading", Name: tidy(s.Nodes[h].Name)})
	}
	c.note("nothing shows which record is saved; add a check before the commit, without which the gate refuses the write")
	return nil
}

// acknowledgement returns the banner that appeared after a commit, or nil.
func (c *compiler) acknowledgement(commit int) flow.Map {
	before, to := c.Scenes[c.Events[c.onPage(commit)].Scene], len(c.Scenes)
	if commit+1 < len(c.Events) {
		to = c.Events[commit+1].Scene + 1
	}
	for _, s := range c.Scenes[min(to, c.Events[commit].Scene+1):to] {
		for i, n := range s.Nodes {
			texts := s.texts(i)
			if n.Role != "status" && n.Role != "alert" || len(texts) == 0 || before.showing(texts[0]) >= 0 {
				continue
			}
			banner := flow.Map{}.With("role", n.Role)
			if words := c.withoutNumbers(texts[0]); words == texts[0] {
				return banner.With("shows", c.list(texts[:1]))
			} else if words != "" {
				return banner.With("contains", flow.Text(c.template(words)))
			}
		}
	}
	return nil
}

// withoutNumbers returns the longest run of words that holds no number but the
// item's own. Any other, such as a new record's id, will differ next time.
func (c *compiler) withoutNumbers(text string) (longest string) {
	var run []string
	for word := range strings.FieldsSeq(text) {
		if run = append(run, word); strings.ContainsAny(word, "0123456789") && c.template(word) == literal(word) {
			run = nil
		}
		if words := strings.Join(run, " "); len(words) > len(longest) {
			longest = words
		}
	}
	return longest
}
