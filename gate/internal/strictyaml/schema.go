package strictyaml

import (
	"reflect"
	"strings"
	"time"
)

// A Schema is the part of JSON Schema that a Format needs.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	// Additional is false or a *Schema.
	Additional any                `json:"additionalProperties,omitempty"`
	Defs       map[string]*Schema `json:"$defs,omitempty"`
}

// Schema returns the JSON Schema of what Decode accepts for a struct type.
func (f Format) Schema(root reflect.Type) *Schema {
	defs := map[string]*Schema{}
	s := f.schema(root, nil, defs)
	s.Dialect, s.Defs = "https://json-schema.org/draft/2020-12/schema", defs
	return s
}

func (f Format) schema(t reflect.Type, enum []string, defs map[string]*Schema) *Schema {
	if custom, ok := f[t]; ok {
		return &custom.Schema
	}
	typed := func(names ...string) *Schema { return &Schema{Type: names} }
	switch t.Kind() {
	case reflect.Pointer:
		return f.schema(t.Elem(), enum, defs)
	case reflect.Struct:
		if defs[t.Name()] == nil {
			defs[t.Name()] = &Schema{} // ends the recursion of steps within steps
			defs[t.Name()] = f.structSchema(t, defs)
		}
		return &Schema{Ref: "#/$defs/" + t.Name()}
	case reflect.Map:
		return &Schema{Type: []string{"object", "null"}, Additional: f.schema(t.Elem(), nil, defs)}
	case reflect.Slice:
		element := t.Elem()
		if _, keyed := fieldWith(element, "key"); keyed {
			if value, ok := fieldWith(element, "value"); ok {
				element = value.Type
			}
			return &Schema{Type: []string{"object", "null"}, Additional: f.schema(element, nil, defs)}
		}
		one := f.schema(element, enum, defs)
		return &Schema{AnyOf: []*Schema{{Type: []string{"array", "null"}, Items: one}, one}}
	case reflect.Bool:
		return typed("boolean")
	case reflect.Float64:
		return typed("number")
	case reflect.String:
		if enum != nil {
			return &Schema{Enum: enum}
		}
		return typed("string", "number", "boolean")
	}
	if t == reflect.TypeFor[time.Duration]() {
		return typed("string", "integer")
	}
	return typed("integer")
}

func (f Format) structSchema(t reflect.Type, defs map[string]*Schema) *Schema {
	s := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}, Additional: false}
	for _, field := range fieldsOf(t) {
		if field.name == "" {
			continue
		}
		var enum []string
		if list := field.Tag.Get("enum"); list != "" {
			enum = strings.Split(list, ",")
		}
		property := f.schema(field.Type, enum, defs)
		property.Description = field.Tag.Get("doc")
		s.Properties[field.name] = property
		if field.has("required") {
			s.Required = append(s.Required, field.name)
		}
	}
	if short, ok := fieldWith(t, "short"); ok {
		return &Schema{AnyOf: []*Schema{s.Properties[short.name], s}}
	}
	return s
}
