package expr

import (
	"fmt"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

const (
	maxExpressions = 10_000
	maxSourceBytes = 256 << 10
	// CEL's checker takes more than cubic time in the size of a type, and each .map(x, {x: x}) doubles that size.
	maxTypeSize = 32
)

// ErrTooMuch is the error for an expression that passes the budget, and for every one after it.
var ErrTooMuch = fmt.Errorf("the expressions pass the limit of %d, or of %d KiB together; shorten them, or split the workflow",
	maxExpressions, maxSourceBytes>>10)

// A budget is what a scope, and those made from it, have given CEL to compile.
type budget struct {
	expressions, bytes int
	waived             bool
}

// WaiveLimits lets the scope and its relatives compile whatever CEL can. It is
// for a workflow that was accepted once and cannot be edited.
func (s *Scope) WaiveLimits() { s.budget.waived = true }

func (b *budget) spend(source string) error {
	b.expressions, b.bytes = b.expressions+1, b.bytes+len(source)
	if !b.waived && (b.expressions > maxExpressions || b.bytes > maxSourceBytes) {
		return ErrTooMuch
	}
	return nil
}

func (s *Scope) checkTypeSize(e ast.Expr) error {
	if sizer := (typeSizer{s, map[string]int{}}); !s.budget.waived && sizer.size(e) > maxTypeSize {
		return fmt.Errorf("its lists and maps nest past the limit of %d parts in one type; build a flatter value", maxTypeSize)
	}
	return nil
}

// A typeSizer bounds the size of the types in an expression, before they are checked.
type typeSizer struct {
	scope *Scope
	// bound holds the sizes of the variables of the enclosing macros.
	bound map[string]int
}

// size is at least that of the type of e, and of every part of e.
func (t typeSizer) size(e ast.Expr) (n int) {
	switch e.Kind() {
	case ast.IdentKind:
		n = max(t.bound[e.AsIdent()], sizeOf(t.scope.names[e.AsIdent()]))
	case ast.SelectKind:
		n = t.size(e.AsSelect().Operand())
	case ast.CallKind:
		if n = t.largest(e.AsCall().Args()...); e.AsCall().IsMemberFunction() {
			n = max(n, t.size(e.AsCall().Target()))
		}
	case ast.ListKind:
		n = 1 + t.largest(e.AsList().Elements()...)
	case ast.MapKind:
		keys, values := 1, 1
		for _, entry := range e.AsMap().Entries() {
			keys, values = max(keys, t.size(entry.AsMapEntry().Key())), max(values, t.size(entry.AsMapEntry().Value()))
		}
		n = 1 + keys + values
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			n = max(n, t.size(field.AsStructField().Value()))
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		over, outer := t.size(loop.IterRange()), t.bound[loop.IterVar()]
		t.bound[loop.IterVar()] = over - 1 // an element is smaller than its list
		n = max(over, t.largest(loop.AccuInit(), loop.LoopStep()))
		t.bound[loop.IterVar()] = outer
	}
	return min(max(n, 1), maxTypeSize+1)
}

func (t typeSizer) largest(parts ...ast.Expr) int {
	n := 1
	for _, part := range parts {
		n = max(n, t.size(part))
	}
	return n
}

func sizeOf(t *types.Type) int {
	n := 1
	for _, parameter := range t.Parameters() {
		n += sizeOf(parameter)
	}
	return n
}
