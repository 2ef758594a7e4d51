package recording

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/propose"
)

// A value is a text of the demonstration that will differ from item to item,
// or for a parameter from run to run.
type value struct {
	name, example string
	param         bool
	// picked is set when it chose a record from a list, and so identifies it.
	picked bool
}

func (v value) expr() string {
	if v.param {
		return "params." + v.name
	}
	return "item." + v.name
}

var money = regexp.MustCompile(`^-?(0|[1-9]\d*)\.\d\d$`)

// kindOf gives a text a type only if that type would be typed back the same.
func kindOf(text string) oracle.Kind {
	if money.MatchString(text) {
		return oracle.Decimal
	}
	if _, err := time.Parse(time.DateOnly, text); err == nil {
		return oracle.Date
	}
	return oracle.Text
}

// slug makes a name of a label, as record_number of "Record number:".
func slug(label, otherwise string, taken func(string) bool) string {
	unaccented := strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(label))
	words := strings.FieldsFunc(unaccented, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	base := cmp.Or(strings.Join(words[:min(len(words), 4)], "_"), otherwise)
	if base[0] <= '9' || slices.Contains([]string{"in", "true", "false", "null"}, base) {
		base = otherwise + "_" + base
	}
	name := base
	for n := 2; taken(name); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

// declare returns the value that a text stands for, new unless the same text
// was given before. Two short texts, such as two quantities, may be alike by chance.
func (c *compiler) declare(label string, v value) value {
	if i := slices.IndexFunc(c.values, func(old value) bool { return old.example == v.example }); i >= 0 && (len(v.example) >= 4 || v.picked) {
		c.values[i].picked = c.values[i].picked || v.picked
		return c.values[i]
	}
	v.name = slug(label, "value", func(name string) bool {
		return slices.ContainsFunc(c.values, func(old value) bool { return old.name == name })
	})
	c.values = append(c.values, v)
	return v
}

// template returns a text of the demonstration with the item's values, where
// they stand as whole words, turned into expressions.
func (c *compiler) template(text string) string {
	var values []propose.Value
	for _, v := range c.values {
		if v.example == text {
			return "${" + v.expr() + "}"
		}
		// A word such as Triage also occurs in captions. Only codes and phrases are distinctive.
		if strings.ContainsAny(v.example, "0123456789 ") {
			values = append(values, propose.Value{Expr: v.expr(), Text: v.example})
		}
	}
	return propose.Template(text, values)
}

func literal(text string) string { return propose.Template(text, nil) }

// pick declares the texts by which the person chose a row: those that go on to
// show where the write is made, and that most other rows do not share.
func (c *compiler) pick(e Event, commit Scene) (texts []string) {
	s := c.Scenes[e.Scene]
	row := s.row(e.Node)
	if row < 0 {
		return nil
	}
	var others []int
	for i, n := range s.Nodes {
		if i != row && n.Role == s.Nodes[row].Role && n.Parent == s.Nodes[row].Parent && !s.isHeader(i) {
			others = append(others, i)
		}
	}
	var telling []int
	for i := row; i < s.end(row); i++ {
		text := tidy(s.Nodes[i].Name)
		control := s.ancestor(i, "button", "link", "option")
		sharing := 0
		for _, other := range others {
			if slices.Contains(s.texts(other), text) {
				sharing++
			}
		}
		// The link of a menu is a fixed place, and that of a table a record.
		caption := control >= row && (s.Nodes[row].Role != "row" || s.Nodes[control].Role != "link" || len(others) == 0)
		// After a search, every row shares the text that was sought.
		sought := slices.ContainsFunc(c.values, func(v value) bool { return !v.param && v.example == text })
		if s.Nodes[i].Role == "text" && text != "" && !caption && (sought || sharing*3 < max(1, len(others)*2)) {
			telling = append(telling, i)
		}
	}
	// A table that only lays out a form has labels where a list has records.
	if isField(s.Nodes[e.Node].Role) && s.header(row) < 0 || s.isHeader(row) {
		return nil
	}
	chosen := slices.DeleteFunc(slices.Clone(telling), func(i int) bool { return commit.showing(s.Nodes[i].Name) < 0 })
	if len(chosen) == 0 {
		chosen = telling
	}
	for _, i := range chosen[:min(len(chosen), 3)] {
		texts = append(texts, c.declare(s.heading(row, i), value{example: tidy(s.Nodes[i].Name), picked: true}).example)
	}
	return texts
}

// showing returns a node that is wholly the text, or -1.
func (s Scene) showing(text string) int {
	return slices.IndexFunc(s.Nodes, func(n screen.Node) bool { return n.Role == "text" && tidy(n.Name) == tidy(text) })
}

func (s Scene) isHeader(row int) bool {
	return slices.ContainsFunc(s.Nodes[row:s.end(row)], func(n screen.Node) bool { return n.Role == "columnheader" })
}

// header returns the header row of a row's table, or -1.
func (s Scene) header(row int) int {
	table := s.ancestor(row, "table", "grid", "treegrid")
	for i := table; table >= 0 && i < row; i++ {
		if s.Nodes[i].Role == "row" && s.isHeader(i) {
			return i
		}
	}
	return -1
}

// heading returns the name of the column in which a node of a row stands.
func (s Scene) heading(row, node int) string {
	if header := s.header(row); header >= 0 {
		x := s.Nodes[node].Bounds.Min.X
		for _, n := range s.Nodes[header:s.end(header)] {
			if strings.HasSuffix(n.Role, "header") && n.Bounds.Min.X <= x && x < n.Bounds.Max.X {
				return n.Name
			}
		}
	}
	return "record"
}

// key guesses the field that tells items apart: a code, for choice one that picked a record.
func (c *compiler) key() string {
	rank := func(v value) int {
		n := 0
		if !strings.ContainsAny(v.example, "0123456789") || strings.Contains(v.example, " ") || kindOf(v.example) != oracle.Text {
			n += 2
		}
		if !v.picked {
			n++
		}
		return n
	}
	return slices.MinFunc(c.fields(), func(a, b value) int { return rank(a) - rank(b) }).name
}

func (c *compiler) fields() []value {
	return slices.DeleteFunc(slices.Clone(c.values), func(v value) bool { return v.param })
}
