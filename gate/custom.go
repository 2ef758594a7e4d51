package gate

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/countersign/countersign/gate/internal/expr"
	"github.com/countersign/countersign/gate/internal/strictyaml"
)

// Custom names a kind of oracle or action that a Go program gives the runner.
type Custom struct {
	Kind     string   `yaml:"kind,required" doc:"The name under which the program gives the kind."`
	Settings Settings `yaml:"settings" doc:"The kind's own keys. Any text among them may be {env: NAME}."`
	At       Position

	deployment *Deployment
}

// Settings are a custom kind's own keys, which only its driver can read.
type Settings struct{ node *strictyaml.Node }

func decodeSettings(n *strictyaml.Node) (Settings, error) {
	switch n.Kind {
	case strictyaml.Null:
		return Settings{}, nil
	case strictyaml.Map:
		return Settings{n}, nil
	}
	return Settings{}, n.At.Errorf("settings must hold keys and values, written as key: value")
}

// Decode fills the struct that out points to with the settings. Every string is read as a
// [Secret] and given to resolve, and every [Path] is made absolute. Package runner/driver describes the tags.
func (c *Custom) Decode(out any, resolve func(*Secret) (string, error)) error {
	if err := checkDestination(out); err != nil {
		return err
	}
	text := func(n *strictyaml.Node) (any, error) {
		var s Secret
		if err := decodeAs("the setting", strictyaml.Format{}, n, &s); err != nil {
			return nil, err
		}
		if s.Env != "" && s.Value != "" {
			return nil, n.At.Errorf("give env or value, not both")
		}
		return resolve(&s)
	}
	path := func(n *strictyaml.Node) (any, error) {
		var relative string
		err := decodeAs("the path", strictyaml.Format{}, n, &relative)
		return Path(c.deployment.Abs(relative)), err
	}
	node := c.Settings.node
	if node == nil {
		node = &strictyaml.Node{Kind: strictyaml.Map, At: c.At}
	}
	f := strictyaml.Format{reflect.TypeFor[string](): {Decode: text}, reflect.TypeFor[Path](): {Decode: path}}
	return decodeAs("settings", f, node, out)
}

// DecodeCustom evaluates the action's custom values, and fills the struct that out
// points to. A key whose value is null counts as left out.
func (a *APIAction) DecodeCustom(s Scope, out any) error {
	if a == nil || a.Custom == nil {
		return errors.New("the write has no custom values; give its api a custom")
	}
	if err := checkDestination(out); err != nil {
		return err
	}
	node, err := a.Custom.node(s)
	if err != nil {
		return err
	}
	return decodeAs("custom", strictyaml.Format{}, node, out)
}

// node evaluates j to what a file would hold if the values were written out in it.
func (j *JSON) node(s Scope) (*strictyaml.Node, error) {
	if j.leaf != nil {
		v, err := j.leaf.eval(s)
		if err != nil {
			return nil, err
		}
		n, err := valueNode(v, j.at)
		if err != nil {
			return nil, j.leaf.failure(err)
		}
		return n, nil
	}
	return joinNodes(j.at, j.object, j.keys, len(j.children), func(i int) (*strictyaml.Node, error) { return j.children[i].node(s) })
}

func valueNode(v ref.Val, at Position) (*strictyaml.Node, error) {
	switch v := v.(type) {
	case traits.Mapper:
		keys, names := sortedKeys(v)
		return joinNodes(at, true, names, len(keys), func(i int) (*strictyaml.Node, error) { return valueNode(v.Get(keys[i]), at) })
	case traits.Lister:
		elements := expr.Elements(v)
		return joinNodes(at, false, nil, len(elements), func(i int) (*strictyaml.Node, error) { return valueNode(elements[i], at) })
	case types.Null:
		return &strictyaml.Node{Kind: strictyaml.Null, At: at}, nil
	}
	text, err := expr.Text(v)
	return &strictyaml.Node{Kind: strictyaml.Scalar, At: at, Text: text}, err
}

func joinNodes(at Position, object bool, keys []string, n int, element func(int) (*strictyaml.Node, error)) (*strictyaml.Node, error) {
	out := &strictyaml.Node{Kind: strictyaml.List, At: at}
	if object {
		out.Kind = strictyaml.Map
	}
	for i := range n {
		value, err := element(i)
		if err != nil {
			return nil, err
		}
		if object && value.Kind == strictyaml.Null {
			continue
		}
		if object {
			out.Keys = append(out.Keys, &strictyaml.Node{Kind: strictyaml.Scalar, At: value.At, Text: keys[i]})
		}
		out.Values = append(out.Values, value)
	}
	return out, nil
}

// decodeAs decodes part of a file into what out points to. Errors call the part by name.
func decodeAs(name string, f strictyaml.Format, n *strictyaml.Node, out any) error {
	value := reflect.ValueOf(out).Elem()
	// The decoder names a value by its key, so the part is put under one.
	tag := reflect.StructTag(fmt.Sprintf("yaml:%q", name))
	holder := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Part", Type: value.Type(), Tag: tag}}))
	holder.Elem().Field(0).Set(value)
	key := &strictyaml.Node{Kind: strictyaml.Scalar, At: n.At, Text: name}
	under := &strictyaml.Node{Kind: strictyaml.Map, At: n.At, Keys: []*strictyaml.Node{key}, Values: []*strictyaml.Node{n}}
	err := f.Decode(under, holder.Interface())
	value.Set(holder.Elem().Field(0))
	return err
}

func checkDestination(out any) error {
	pointer := reflect.ValueOf(out)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("the driver decodes into a %T; give it a pointer to a struct", out)
	}
	if err := checkDecodable(pointer.Type(), nil); err != nil {
		return fmt.Errorf("the driver cannot decode into a %T: %w", out, err)
	}
	return nil
}

// checkDecodable says why the decoder could not fill a type. within holds the types that it is a part of.
func checkDecodable(t reflect.Type, within []reflect.Type) error {
	if slices.Contains(within, t) {
		return nil
	}
	within = append(within, t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String || t.Kind() == reflect.Bool || zero.CanInt() || zero.CanFloat():
		return nil
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map && t.Key() == reflect.TypeFor[string]():
		return checkDecodable(t.Elem(), within)
	case t == reflect.TypeFor[Secret]():
		return errors.New("the runner would not hear of a gate.Secret's value; use a string, which may be written as {env: NAME}")
	case t.Kind() != reflect.Struct:
		return fmt.Errorf("%s is not supported; use a string, bool, int, float, time.Duration, struct, slice or map by string", t)
	}
	for field := range t.Fields() {
		tag, tagged := field.Tag.Lookup("yaml")
		if !tagged || tag == "-" {
			continue
		}
		if !field.IsExported() {
			name, _, _ := strings.Cut(tag, ",")
			return fmt.Errorf("the field for %q is not exported; begin its name with a capital", name)
		}
		if err := checkDecodable(field.Type, within); err != nil {
			return fmt.Errorf("%s: %w", field.Name, err)
		}
	}
	return nil
}
