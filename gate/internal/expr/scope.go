// Package expr is CEL with exact decimals, dates and typed items.
package expr

import (
	"maps"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(slices.Concat(operatorFunctions(), functions(), []cel.EnvOption{ext.Strings(), cel.EagerlyValidateDeclarations(true)})...)
})

// A Scope holds the names that an expression may use, with their types. It is
// not safe for concurrent use; the programs that it compiles are.
type Scope struct {
	names   map[string]*types.Type
	objects map[string]map[string]*types.Type
	options []cel.EnvOption
	env     *cel.Env
	budget  *budget
}

// NewScope returns a scope with no names.
func NewScope() *Scope {
	return &Scope{names: map[string]*types.Type{}, objects: map[string]map[string]*types.Type{}, budget: &budget{}}
}

// With returns a scope with one more name.
func (s *Scope) With(name string, t *types.Type) *Scope {
	names := maps.Clone(s.names)
	names[name] = t
	return &Scope{names: names, objects: s.objects, options: s.options, budget: s.budget}
}

// Has reports whether the name is taken.
func (s *Scope) Has(name string) bool { return s.names[name] != nil }

// TypeOf returns the type of a name, or nil.
func (s *Scope) TypeOf(name string) *types.Type { return s.names[name] }

// Object declares a type with fixed fields.
func (s *Scope) Object(name string, fields map[string]*types.Type) *types.Type {
	name = "countersign." + name
	s.objects[name] = fields
	return types.NewObjectType(name)
}

func (s *Scope) environment() (*cel.Env, error) {
	if s.env != nil {
		return s.env, nil
	}
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	options := []cel.EnvOption{cel.CustomTypeProvider(provider{base.CELTypeProvider(), s.objects})}
	for name, t := range s.names {
		options = append(options, cel.Variable(name, t))
	}
	s.env, err = base.Extend(append(options, s.options...)...)
	return s.env, err
}

// provider tells the type checker the fields of objects. At run time they are maps.
type provider struct {
	types.Provider
	objects map[string]map[string]*types.Type
}

func (p provider) FindStructType(name string) (*types.Type, bool) {
	if p.objects[name] != nil {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	return p.Provider.FindStructType(name)
}

func (p provider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if fields := p.objects[name]; fields != nil {
		return &types.FieldType{Type: fields[field]}, fields[field] != nil
	}
	return p.Provider.FindStructFieldType(name, field)
}
