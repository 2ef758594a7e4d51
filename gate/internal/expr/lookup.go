package expr

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

var lookupType = types.NewOpaqueType("lookup")

// A Lookup is the value of a name declared with [Scope.WithLookup].
type Lookup func(surface, column, value string) (ref.Val, error)

// WithLookup returns a scope with a function of three texts. CEL fixes its
// functions when it compiles, so each call is given the binding of that name.
func (s *Scope) WithLookup(name string, result *types.Type) *Scope {
	with := s.With(name, lookupType)
	call := func(args ...ref.Val) ref.Val {
		found, err := args[0].(Lookup)(string(args[1].(types.String)), string(args[2].(types.String)), string(args[3].(types.String)))
		if err != nil {
			return types.WrapErr(err)
		}
		return found
	}
	expand := func(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		return factory.NewCall(name, append([]ast.Expr{factory.NewIdent(name)}, args...)...), nil
	}
	parameters := []*cel.Type{lookupType, cel.StringType, cel.StringType, cel.StringType}
	with.options = append(with.options[:len(with.options):len(with.options)],
		cel.Macros(cel.GlobalMacro(name, 3, expand)), cel.Function(name, cel.Overload(name, parameters, result, cel.FunctionBinding(call))))
	return with
}

// Equal implements ref.Val.
func (Lookup) Equal(ref.Val) ref.Val { return types.False }

// Type implements ref.Val.
func (Lookup) Type() ref.Type { return lookupType }

// Value implements ref.Val.
func (l Lookup) Value() any { return l }

// ConvertToNative implements ref.Val.
func (Lookup) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("a lookup is not a %s", t)
}

// ConvertToType implements ref.Val.
func (l Lookup) ConvertToType(t ref.Type) ref.Val { return convert(l, t) }
