package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/countersign/countersign/internal/suggest"
)

const costLimit = 1_000_000

// A Use is a name that an expression reads, and the field or column of it.
type Use struct{ Name, Field string }

// A Program is a compiled expression.
type Program struct {
	Type *types.Type
	Uses []Use
	// Most expressions are one field of one name, and need no CEL to run.
	direct  bool
	program cel.Program
}

var directField = regexp.MustCompile(`^\s*([A-Za-z_]\w*)\.([A-Za-z_]\w*)\s*$`)

// Compile type-checks source.
func (s *Scope) Compile(source string) (*Program, error) {
	if m := directField.FindStringSubmatch(source); m != nil && s.Has(m[1]) {
		if t := s.fieldType(s.names[m[1]], m[2]); t != nil {
			return &Program{Type: t, Uses: []Use{{m[1], m[2]}}, direct: true}, nil
		}
	}
	if err := s.budget.spend(source); err != nil {
		return nil, err
	}
	env, err := s.environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(exactLiterals(source))
	if issues.Err() != nil {
		return nil, s.explain(issues)
	}
	if err := s.checkTypeSize(parsed.NativeRep().Expr()); err != nil {
		return nil, err
	}
	factory := ast.NewExprFactory()
	visit(parsed, func(e ast.Expr) {
		if name, ok := ourOperator(e.AsCall().FunctionName()); ok {
			e.SetKindCase(factory.NewCall(e.ID(), name, e.AsCall().Args()...))
		}
	})
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, s.explain(issues)
	}
	p := &Program{Type: checked.OutputType()}
	visit(checked, func(e ast.Expr) {
		if operand, field, ok := selection(e); ok {
			p.Uses = append(p.Uses, Use{operand.AsIdent(), field})
		} else if e.Kind() == ast.IdentKind {
			p.Uses = append(p.Uses, Use{Name: e.AsIdent()})
		}
		markCast(e, checked.NativeRep(), factory)
	})
	p.program, err = env.Program(checked, cel.CostLimit(costLimit))
	return p, err
}

func visit(tree *cel.Ast, each func(ast.Expr)) {
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(each))
}

func (s *Scope) fieldType(of *types.Type, field string) *types.Type {
	if of == RecordType {
		return types.StringType
	}
	return s.objects[of.TypeName()][field]
}

// selection recognises name.field and name["field"].
func selection(e ast.Expr) (operand ast.Expr, field string, ok bool) {
	if e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly() {
		operand, field, ok = e.AsSelect().Operand(), e.AsSelect().FieldName(), true
	} else if call := e.AsCall(); call.FunctionName() == operators.Index {
		text, isText := call.Args()[1].AsLiteral().(types.String)
		operand, field, ok = call.Args()[0], string(text), isText
	}
	return operand, field, ok
}

func markCast(e ast.Expr, tree *ast.AST, factory ast.ExprFactory) {
	call := e.AsCall()
	if !slices.Contains([]string{"decimal", "number", "int", "date"}, call.FunctionName()) || len(call.Args()) != 1 {
		return
	}
	argument := call.Args()[0]
	operand, column, ok := selection(argument)
	if ok && operand.Kind() != ast.MapKind && tree.GetType(operand.ID()).IsExactType(RecordType) {
		argument.SetKindCase(factory.NewSelect(argument.ID(), operand, column+castMark))
		delete(tree.ReferenceMap(), argument.ID()) // it may have been an index call
	}
}

var (
	unknownName  = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	unknownField = regexp.MustCompile(`^undefined field '([^']*)'`)
)

func (s *Scope) explain(issues *cel.Issues) error {
	message := issues.Errors()[0].Message
	if m := unknownName.FindStringSubmatch(message); m != nil {
		return fmt.Errorf("nothing is named %q here; %s", m[1], suggest.Instead(m[1], slices.Collect(maps.Keys(s.names))))
	}
	if m := unknownField.FindStringSubmatch(message); m != nil {
		known := map[string]*types.Type{}
		for _, fields := range s.objects {
			maps.Copy(known, fields)
		}
		delete(known, m[1])
		return fmt.Errorf("no field %q is declared; %s", m[1], suggest.Instead(m[1], slices.Collect(maps.Keys(known))))
	}
	if strings.Contains(message, "no matching overload") {
		return fmt.Errorf("%s; a record's columns are text until cast with decimal(), int() or date(), and string() makes text", message)
	}
	if strings.Contains(message, "recursion") || strings.Contains(message, "exceeds limit") {
		return fmt.Errorf("%s; write a shorter expression, with less nesting", message)
	}
	return errors.New(message)
}

// Bindings gives names their values. Nil is the empty set.
type Bindings struct {
	outer *Bindings
	name  string
	value ref.Val
}

// With returns the bindings with one more.
func (b *Bindings) With(name string, value ref.Val) *Bindings { return &Bindings{b, name, value} }

// ResolveName implements interpreter.Activation.
func (b *Bindings) ResolveName(name string) (any, bool) {
	for ; b != nil; b = b.outer {
		if b.name == name {
			return b.value, true
		}
	}
	return nil, false
}

// Parent implements interpreter.Activation.
func (*Bindings) Parent() interpreter.Activation { return nil }

// Eval runs the program.
func (p *Program) Eval(b *Bindings) (ref.Val, error) {
	if !p.direct {
		v, _, err := p.program.Eval(b)
		return v, err
	}
	use := p.Uses[0]
	owner, ok := b.ResolveName(use.Name)
	if !ok {
		return nil, fmt.Errorf("%s has no value, because the step that names it did not run", use.Name)
	}
	if v, ok := owner.(traits.Mapper).Find(types.String(use.Field)); ok {
		return v, nil
	}
	if _, isRecord := owner.(record); isRecord {
		return nil, fmt.Errorf("%s has no column %q", use.Name, use.Field)
	}
	return types.NullValue, nil // an optional field that was left out
}
