// Package strictyaml decodes YAML into tagged structs and derives their JSON
// Schema, so that the two cannot drift apart. Scalars keep their spelling
// (000123, 12.50), and every error has a file and line.
package strictyaml

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes = 4 << 20
	maxNodes = 500_000 // after aliases are expanded
	maxDepth = 100
	maxText  = 16 << 20 // after aliases are expanded
)

// A Position is a line of a file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an error that starts with the position.
func (p Position) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// A Kind is the shape of a node.
type Kind int

// The shapes of a node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// A Node is YAML with its aliases, merges and tags resolved.
type Node struct {
	Kind Kind
	At   Position
	Text string
	// Plain is set on a scalar written without quotes.
	Plain  bool
	Keys   []*Node
	Values []*Node
}

// Parse reads one YAML document in UTF-8, or in UTF-16 with a byte-order mark.
func Parse(file string, data []byte) (*Node, error) { return parse(file, data, false) }

// ParseSealed is [Parse] for a file that was accepted once and cannot be edited.
// It waives the limits that only keep a large file from being slow.
func ParseSealed(file string, data []byte) (*Node, error) { return parse(file, data, true) }

func parse(file string, data []byte, sealed bool) (*Node, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB; split it", file, maxBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, fmt.Errorf("%s: not UTF-8 text; save it as UTF-8", file)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	tokens := lexer.Tokenize(text)
	if tokens.InvalidToken() == nil {
		if err := checkShape(file, tokens, sealed); err != nil {
			return nil, err
		}
	}
	parsed, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, syntaxError(file, text, err)
	}
	c := converter{file: file, sealed: sealed, anchors: map[string]ast.Node{}}
	var root *Node
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			return nil, c.at(doc.Body).Errorf("a second YAML document starts here; keep one in a file")
		}
		if root, err = c.convert(doc.Body, 0); err != nil {
			return nil, err
		}
	}
	if root == nil {
		return nil, fmt.Errorf("%s: the file is empty", file)
	}
	return root, nil
}

func syntaxError(file, text string, err error) error {
	var located yaml.Error
	if !errors.As(err, &located) || located.GetToken() == nil {
		return fmt.Errorf("%s: not valid YAML: %w", file, err)
	}
	at := Position{file, located.GetToken().Position.Line}
	hint := "check the indentation (spaces, not tabs) and the quotes"
	if lines := strings.Split(text, "\n"); at.Line >= 1 && at.Line <= len(lines) && strings.Contains(lines[at.Line-1], "${") {
		hint = `put quotes around a value that holds ${…}`
	}
	if before, _, found := strings.Cut(text, "\u00a0"); found {
		hint += fmt.Sprintf(", and retype the no-break space in line %d as a space", 1+strings.Count(before, "\n"))
	}
	return at.Errorf("not valid YAML: %s; %s", located.GetMessage(), hint)
}

type converter struct {
	file        string
	anchors     map[string]ast.Node
	sealed      bool
	nodes, text int
}

func (c *converter) at(n ast.Node) Position { return Position{c.file, n.GetToken().Position.Line} }

func (c *converter) convert(n ast.Node, depth int) (*Node, error) {
	out := &Node{At: c.at(n)}
	switch c.nodes++; {
	case depth > maxDepth:
		return nil, tooDeep(out.At)
	case c.nodes > maxNodes:
		return nil, tooManyValues(out.At)
	}
	switch n := n.(type) {
	case *ast.AnchorNode:
		c.anchors[n.Name.GetToken().Value] = n.Value
		return c.convert(n.Value, depth+1)
	case *ast.AliasNode:
		target, ok := c.anchors[n.Value.GetToken().Value]
		if !ok {
			return nil, out.At.Errorf("no anchor is named %q; put quotes around text that starts with *", n.Value.GetToken().Value)
		}
		return c.convert(target, depth+1)
	case *ast.TagNode:
		if n.Start.Value != "!!str" {
			return nil, unsupportedTag(out.At, n.Start.Value)
		}
		inner, err := c.convert(n.Value, depth+1)
		if err == nil {
			inner.Plain = false
		}
		return inner, err
	case *ast.MappingKeyNode:
		return c.convert(n.Value, depth+1)
	case *ast.MappingNode:
		return c.mapping(out, n.Values, depth)
	case *ast.MappingValueNode:
		return c.mapping(out, []*ast.MappingValueNode{n}, depth)
	case *ast.SequenceNode:
		out.Kind = List
		for _, v := range n.Values {
			child, err := c.convert(v, depth+1)
			if err != nil {
				return nil, err
			}
			out.Values = append(out.Values, child)
		}
	case *ast.NullNode:
	case *ast.LiteralNode:
		out.Kind, out.Text = Scalar, n.Value.Value
	default:
		t := n.GetToken()
		out.Kind, out.Text = Scalar, t.Value
		out.Plain = t.Type != token.SingleQuoteType && t.Type != token.DoubleQuoteType
	}
	if c.text += len(out.Text); c.text > maxText && !c.sealed {
		return nil, out.At.Errorf("more than the limit of %d MiB of text, with aliases expanded; use fewer aliases of long text", maxText>>20)
	}
	return out, nil
}

func (c *converter) mapping(out *Node, pairs []*ast.MappingValueNode, depth int) (*Node, error) {
	out.Kind = Map
	var merged []*Node
	given := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		value, err := c.convert(pair.Value, depth+1)
		if err != nil {
			return nil, err
		}
		if pair.Key.IsMergeKey() {
			if value.Kind == List {
				merged = append(merged, value.Values...)
			} else {
				merged = append(merged, value)
			}
			continue
		}
		key, err := c.convert(pair.Key, depth+1)
		switch {
		case err != nil:
			return nil, err
		case key.Kind != Scalar:
			return nil, key.At.Errorf("a key must be text; put quotes around it")
		case given[key.Text]:
			return nil, key.At.Errorf("%q is given twice; remove one", key.Text)
		}
		given[key.Text] = true
		out.Keys, out.Values = append(out.Keys, key), append(out.Values, value)
	}
	for _, m := range merged {
		if m.Kind != Map {
			return nil, m.At.Errorf("<< can merge only keys and values")
		}
		for i, key := range m.Keys {
			if !given[key.Text] {
				given[key.Text] = true
				out.Keys, out.Values = append(out.Keys, key), append(out.Values, m.Values[i])
			}
		}
	}
	return out, nil
}

// Get returns the value of a key, or nil.
func (n *Node) Get(key string) *Node {
	if i := slices.IndexFunc(n.Keys, func(k *Node) bool { return k.Text == key }); i >= 0 {
		return n.Values[i]
	}
	return nil
}

// WriteCanonical writes the node without its comments, layout or order of keys.
func (n *Node) WriteCanonical(w io.Writer) {
	fmt.Fprintf(w, "%d %d %d:%s", n.Kind, len(n.Values), len(n.Text), n.Text)
	if n.Kind == List {
		for _, v := range n.Values {
			v.WriteCanonical(w)
		}
	}
	order := make([]int, len(n.Keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(n.Keys[a].Text, n.Keys[b].Text) })
	for _, i := range order {
		n.Keys[i].WriteCanonical(w)
		n.Values[i].WriteCanonical(w)
	}
}
