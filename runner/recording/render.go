package recording

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/internal/flow"
	"github.com/countersign/countersign/runner/propose"
)

// lines are YAML, indented from their own left edge.
type lines []string

func (l *lines) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

func (l *lines) nest(inner []string) {
	for _, line := range inner {
		*l = append(*l, "  "+line)
	}
}

// mapping adds a key and its entries, on one line if they are short.
func (l *lines) mapping(key string, m flow.Map) {
	if line := key + ": " + m.String(); len(line) <= 110 && !strings.Contains(line, "look: ") {
		l.add("%s", line)
		return
	}
	l.add("%s:", key)
	for _, entry := range m {
		l.add("%s%s", strings.Repeat(" ", 2+strings.Count(key, "- ")*2), entry)
	}
}

func (l lines) bytes() []byte { return []byte(strings.Join(l, "\n") + "\n") }

func (c *compiler) render(ctx context.Context, name string, signIn int, writes []write) error {
	var out lines
	out.add("countersign: 1")
	out.add("name: %s\n", flow.Text(name))
	var params, fields flow.Map
	for _, v := range c.values {
		if v.param {
			params, c.draft.Params = params.With(v.name, "text"), append(c.draft.Params, v.name+"="+v.example)
		} else {
			fields = fields.With(v.name, string(kindOf(v.example)))
		}
	}
	if len(params) > 0 {
		out.add("params: %s\n", params)
	}
	out.add("items:")
	out.add("  key: [%s] # a guess; no two items, in this run or a later one, may share a key", flow.Text(c.key()))
	out.add("  fields: %s\n", fields)
	out.add("steps:")

	ignore := propose.Proposal{Ignore: map[string][]string{}}
	var ids, records []string
	for n, w := range writes {
		script, err := c.script(ctx, w, signIn, n == 0)
		if err != nil {
			return err
		}
		p := c.proposal(w, records, &ignore)
		for _, entry := range slices.Concat(p.Require, p.Effects) {
			records = append(records, entry.As)
		}
		ids = append(ids, c.stepName(w, ids))
		step := lines(strings.Split(strings.TrimSpace(string(p.StepYAML())), "\n"))
		step.add("gui:")
		step.nest(script)
		item := lines{"- id: " + flow.Text(ids[n])}
		item.nest(step)
		out.nest(item)
	}
	c.draft.Workflow, c.draft.Deployment = out.bytes(), append(c.deployment(), ignore.IgnoreYAML()...)
	return c.worklist()
}

func (c *compiler) script(ctx context.Context, w write, signIn int, first bool) (lines, error) {
	out := lines{"target: " + flow.Text(c.Target)}
	if first && signIn > 0 {
		// A password field is the surest sign, if it is on the first page.
		sign := slices.IndexFunc(c.Events, func(e Event) bool { return e.Secret || e.submits() })
		if !c.Events[sign].Secret {
			sign = 0
		}
		asks, err := c.target(ctx, sign)
		if err != nil {
			return nil, err
		}
		var block, do lines
		block.mapping("if", c.describe(asks))
		for i := range signIn {
			if err := c.action(ctx, &do, i); err != nil {
				return nil, err
			}
		}
		block.add("do:")
		block.nest(do)
		out.add("sign_in:")
		out.nest(block)
	}
	var do lines
	if first {
		do.add("- open: %s", flow.Text(c.template(cmp.Or(c.Scenes[c.Events[w.first].Scene].Path, "/"))))
	}
	for i := w.first; i <= w.commit; i++ {
		if err := c.check(ctx, &do, w, i); err != nil {
			return nil, err
		}
		if err := c.action(ctx, &do, i); err != nil {
			return nil, err
		}
	}
	do.add("  commit: true")
	out.add("do:")
	out.nest(do)
	if ack := c.acknowledgement(w.commit); ack != nil {
		out.mapping("ack", ack)
	}
	return out, nil
}

// check adds an identity check before the first action on each page that shows the record.
func (c *compiler) check(ctx context.Context, do *lines, w write, i int) (err error) {
	last := c.onPage(w.commit)
	var identity flow.Map
	switch {
	case i == last && len(c.rows[i]) > 0:
		s := c.Scenes[c.Events[i].Scene]
		identity = c.describe(screen.Target{Role: s.Nodes[s.row(c.Events[i].Node)].Role, Row: c.rows[i]})
	case len(c.rows[i]) > 0 || i > last || i > w.first && !c.Events[i-1].submits():
	default:
		identity, err = c.identity(ctx, i)
		onLastPage := !slices.ContainsFunc(c.Events[i:last], Event.submits)
		if identity == nil && onLastPage && len(c.rows[last]) == 0 {
			identity = c.weakIdentity(i)
		}
	}
	if identity != nil {
		do.mapping("- check", identity)
	}
	return err
}

func (c *compiler) action(ctx context.Context, do *lines, i int) error {
	e := c.Events[i]
	if c.retyped(i) {
		return nil
	}
	// A tree finds a control anywhere on the page, but pixels only on the screen.
	if s := c.Scenes[e.Scene]; e.Scene > 0 && s.Image != "" && c.Scenes[e.Scene-1].Image != "" {
		if by := math.Round(100*(s.Scroll-c.Scenes[e.Scene-1].Scroll)) / 100; by != 0 {
			do.add("- {scroll: %s, pages: %g}", map[bool]string{true: "down", false: "up"}[by > 0], math.Abs(by))
		}
	}
	if e.Verb == screen.Keys && i > 0 && c.Events[i-1].Point == e.Point && !c.Events[i-1].submits() {
		do.add("- keys: %s", flow.List([]string{e.Chord})) // the caret is still in the field
		return nil
	}
	t, err := c.target(ctx, i)
	if err != nil {
		return err
	}
	if e.Verb == screen.Keys {
		do.mapping("- in", c.describe(t))
		do.add("  keys: %s", flow.List([]string{e.Chord}))
		return nil
	}
	do.mapping("- "+string(e.Verb), c.describe(t))
	switch v, given := c.given[i]; {
	case e.Secret:
		name := slug(t.Name, "password", func(name string) bool { return slices.Contains(c.secrets, name) })
		c.secrets = append(c.secrets, name)
		do.add("  secret: %s", flow.Text(name))
	case given:
		do.add("  text: %s", flow.Text("${"+v.expr()+"}"))
	case !e.submits():
		do.add("  text: %s", flow.Text(literal(e.Text)))
	}
	return nil
}

func (c *compiler) deployment() []byte {
	target := lines{"url: " + flow.Text(c.Base)}
	if len(c.secrets) > 0 {
		target.add("secrets:")
	}
	for _, name := range c.secrets {
		variable := slug(c.Target, "app", func(string) bool { return false }) + "_" + name
		target.add("  %s: {env: %s}", flow.Text(name), strings.ToUpper(variable))
	}
	named, out := lines{flow.Text(c.Target) + ":"}, lines{"targets:"}
	named.nest(target)
	out.nest(named)
	return out.bytes()
}

func (c *compiler) worklist() error {
	rows := make([][]string, 2)
	for _, v := range c.fields() {
		rows[0], rows[1] = append(rows[0], v.name), append(rows[1], v.example)
	}
	var file bytes.Buffer
	err := csv.NewWriter(&file).WriteAll(rows)
	c.draft.Items = file.Bytes()
	return err
}
