package gate

import (
	"encoding/json"
	"reflect"

	"github.com/countersign/countersign/gate/internal/strictyaml"
)

// formatVersion is the value of a file's countersign key.
const formatVersion = "1"

// A Position is a line of a workflow or deployment file.
type Position = strictyaml.Position

func format() strictyaml.Format {
	scalar := strictyaml.Schema{Type: []string{"string", "number", "boolean", "null"}}
	return strictyaml.Format{
		reflect.TypeFor[*Expr](): {Schema: scalar, Decode: func(n *strictyaml.Node) (any, error) { return decodeExpr(n) }},
		reflect.TypeFor[*Condition](): {
			Schema: strictyaml.Schema{Type: []string{"string", "boolean"}},
			Decode: func(n *strictyaml.Node) (any, error) { return decodeCondition(n) },
		},
		reflect.TypeFor[*JSON](): {Decode: func(n *strictyaml.Node) (any, error) { return decodeJSON(n), nil }},
		reflect.TypeFor[Tier](): {
			Schema: strictyaml.Schema{Enum: tierNames()},
			Decode: func(n *strictyaml.Node) (any, error) { return decodeTier(n) },
		},
		reflect.TypeFor[Settings](): {
			Schema: strictyaml.Schema{Type: []string{"object", "null"}},
			Decode: func(n *strictyaml.Node) (any, error) { return decodeSettings(n) },
		},
		reflect.TypeFor[Count](): {
			Schema: strictyaml.Schema{AnyOf: []*strictyaml.Schema{{Type: []string{"integer"}}, {Enum: []string{"any"}}}},
			Decode: func(n *strictyaml.Node) (any, error) { return decodeCount(n) },
		},
	}
}

func decodeFile(file string, data []byte, out any) (*strictyaml.Node, error) {
	return decodeWith(strictyaml.Parse, file, data, out)
}

func decodeWith(parse func(string, []byte) (*strictyaml.Node, error), file string, data []byte, out any) (*strictyaml.Node, error) {
	root, err := parse(file, data)
	if err != nil {
		return nil, err
	}
	if v := root.Get("countersign"); v != nil && v.Text != formatVersion {
		return nil, v.At.Errorf("this Countersign reads format %s, not %q; upgrade it, or correct the number", formatVersion, v.Text)
	}
	return root, format().Decode(root, out)
}

// WorkflowSchema returns the JSON Schema of a workflow file.
func WorkflowSchema() ([]byte, error) { return schemaOf[Workflow]() }

// DeploymentSchema returns the JSON Schema of a deployment file.
func DeploymentSchema() ([]byte, error) { return schemaOf[Deployment]() }

func schemaOf[T any]() ([]byte, error) {
	data, err := json.MarshalIndent(format().Schema(reflect.TypeFor[T]()), "", "  ")
	return append(data, '\n'), err
}

// each calls visit for every T reachable through exported fields of root, which
// is a pointer or a slice.
func each[T any](root any, visit func(*T)) { eachValue(reflect.ValueOf(root), visit) }

func eachValue[T any](v reflect.Value, visit func(*T)) {
	if v.IsValid() && v.Type() == reflect.TypeFor[T]() {
		visit(v.Addr().Interface().(*T))
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		eachValue(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			eachValue(v.Index(i), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				eachValue(v.Field(i), visit)
			}
		}
	}
}
