package gate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/countersign/countersign/gate/internal/expr"
	"github.com/countersign/countersign/gate/internal/strictyaml"
)

// A JSON is a request body, or the values of a custom action: lists and objects, with an expression at each leaf.
type JSON struct {
	at       Position
	leaf     *Expr
	object   bool
	keys     []string
	children []*JSON
}

func decodeJSON(n *strictyaml.Node) *JSON {
	j := &JSON{at: n.At, object: n.Kind == strictyaml.Map}
	if n.Kind == strictyaml.Scalar || n.Kind == strictyaml.Null {
		j.leaf, _ = decodeExpr(n) // fails only on lists and maps
	}
	for _, key := range n.Keys {
		j.keys = append(j.keys, key.Text)
	}
	for _, value := range n.Values {
		j.children = append(j.children, decodeJSON(value))
	}
	return j
}

func (j *JSON) leaves(visit func(*Expr)) {
	if j.leaf != nil {
		visit(j.leaf)
	}
	for _, child := range j.children {
		child.leaves(visit)
	}
}

// Bytes evaluates the body. A computed decimal is a JSON string unless it is
// wrapped in number(). A nil JSON has no bytes.
func (j *JSON) Bytes(s Scope) ([]byte, error) {
	if j == nil {
		return nil, nil
	}
	if j.leaf != nil {
		v, err := j.leaf.eval(s)
		if err != nil {
			return nil, err
		}
		data, err := valueJSON(v)
		if err != nil {
			return nil, j.leaf.failure(err)
		}
		return data, nil
	}
	return joinJSON(j.object, j.keys, len(j.children), func(i int) ([]byte, error) { return j.children[i].Bytes(s) })
}

func valueJSON(v ref.Val) ([]byte, error) {
	switch v := v.(type) {
	case traits.Mapper:
		keys, names := sortedKeys(v)
		return joinJSON(true, names, len(keys), func(i int) ([]byte, error) { return valueJSON(v.Get(keys[i])) })
	case traits.Lister:
		elements := expr.Elements(v)
		return joinJSON(false, nil, len(elements), func(i int) ([]byte, error) { return valueJSON(elements[i]) })
	case types.Null:
		return []byte("null"), nil
	}
	text, err := expr.Text(v)
	if d, ok := v.(expr.Decimal); err != nil || (ok && d.Bare) || v.Type() == types.IntType || v.Type() == types.BoolType {
		return []byte(text), err
	}
	return json.Marshal(text)
}

func sortedKeys(m traits.Mapper) (keys []ref.Val, names []string) {
	keys = expr.Elements(m)
	slices.SortFunc(keys, func(a, b ref.Val) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for _, key := range keys {
		names = append(names, fmt.Sprint(key))
	}
	return keys, names
}

func joinJSON(object bool, keys []string, n int, element func(int) ([]byte, error)) ([]byte, error) {
	brackets := "[]"
	if object {
		brackets = "{}"
	}
	out := []byte{brackets[0]}
	for i := range n {
		if i > 0 {
			out = append(out, ',')
		}
		if object {
			key, err := json.Marshal(keys[i])
			if err != nil {
				return nil, err
			}
			out = append(append(out, key...), ':')
		}
		data, err := element(i)
		if err != nil {
			return nil, err
		}
		out = append(out, data...)
	}
	return append(out, brackets[1]), nil
}
