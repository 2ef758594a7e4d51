package expr

import (
	"cmp"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/shopspring/decimal"
)

const (
	quotientPlaces = 34
	maxDigits      = 400
	maxText        = 8 << 20
)

// CEL's own operators dispatch on their left operand and cannot be taught that
// 5000 >= item.amount. So each is renamed, before type checking, to the
// function of ours that this returns.
func ourOperator(name string) (string, bool) {
	switch name {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Equals, operators.NotEquals,
		operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return strings.Trim(name, "_"), true
	case operators.Negate:
		return "unary -", true
	}
	return "", false
}

func operatorFunctions() []cel.EnvOption {
	type pair = [2]*cel.Type
	same := func(ts ...*cel.Type) (pairs []pair) {
		for _, t := range ts {
			pairs = append(pairs, pair{t, t})
		}
		return pairs
	}
	list := cel.ListType(cel.TypeParamType("A"))
	numbers := append(same(cel.IntType, DecimalType), pair{DecimalType, cel.IntType}, pair{cel.IntType, DecimalType})
	ordered := append(same(cel.StringType, DateType), numbers...)
	equatable := append(same(cel.BoolType, cel.NullType, list, cel.MapType(cel.TypeParamType("K"), cel.TypeParamType("V"))), ordered...)

	declare := func(name string, pairs []pair, result *cel.Type, run func(a, b ref.Val) ref.Val) cel.EnvOption {
		options := []cel.FunctionOpt{cel.SingletonBinaryBinding(run)}
		for i, p := range pairs {
			out := cmp.Or(result, p[0])
			if result == nil && p[1] == DecimalType {
				out = DecimalType
			}
			options = append(options, cel.Overload(fmt.Sprintf("%s %d", name, i), p[:], out))
		}
		return cel.Function(name, options...)
	}
	return []cel.EnvOption{
		declare("+", append(same(cel.StringType, list), numbers...), nil, add),
		declare("-", numbers, nil, arithmetic(types.Int.Subtract, decimal.Decimal.Sub)),
		declare("*", numbers, nil, arithmetic(types.Int.Multiply, decimal.Decimal.Mul)),
		declare("/", numbers, nil, divide),
		declare("==", equatable, cel.BoolType, func(a, b ref.Val) ref.Val { return types.Bool(equal(a, b)) }),
		declare("!=", equatable, cel.BoolType, func(a, b ref.Val) ref.Val { return types.Bool(!equal(a, b)) }),
		declare("<", ordered, cel.BoolType, order(func(c int) bool { return c < 0 })),
		declare("<=", ordered, cel.BoolType, order(func(c int) bool { return c <= 0 })),
		declare(">", ordered, cel.BoolType, order(func(c int) bool { return c > 0 })),
		declare(">=", ordered, cel.BoolType, order(func(c int) bool { return c >= 0 })),
		cel.Function("unary -",
			cel.Overload("negate int", []*cel.Type{cel.IntType}, cel.IntType),
			cel.Overload("negate decimal", []*cel.Type{DecimalType}, DecimalType),
			cel.SingletonUnaryBinding(func(v ref.Val) ref.Val {
				return arithmetic(types.Int.Subtract, decimal.Decimal.Sub)(types.Int(0), v)
			})),
	}
}

func mismatch(a, b ref.Val) ref.Val {
	return types.NewErr("cannot combine a %s with a %s", a.Type().TypeName(), b.Type().TypeName())
}

func arithmetic(whole func(types.Int, ref.Val) ref.Val, exact func(a, b decimal.Decimal) decimal.Decimal) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if i, ok := a.(types.Int); ok && b.Type() == types.IntType {
			return whole(i, b)
		}
		x, okX := asDecimal(a)
		y, okY := asDecimal(b)
		if !okX || !okY {
			return mismatch(a, b)
		}
		result := exact(x.Decimal, y.Decimal)
		if result.NumDigits() > maxDigits || result.Exponent() < -maxDigits {
			return types.NewErr("a number grew past %d digits; round it on the way", maxDigits)
		}
		return Decimal{Decimal: result, Inexact: x.Inexact || y.Inexact}
	}
}

func add(a, b ref.Val) ref.Val {
	if _, number := asDecimal(a); number {
		return arithmetic(types.Int.Add, decimal.Decimal.Add)(a, b)
	}
	adder, ok := a.(traits.Adder)
	if !ok {
		return mismatch(a, b)
	}
	sum := adder.Add(b)
	if text, ok := sum.(types.String); ok && len(text) > maxText {
		return types.NewErr("a text grew past %d MiB", maxText>>20)
	}
	return sum
}

func divide(a, b ref.Val) ref.Val {
	if y, ok := asDecimal(b); ok && y.IsZero() {
		return types.NewErr("division by zero")
	}
	exact := true
	result := arithmetic(types.Int.Divide, func(x, y decimal.Decimal) decimal.Decimal {
		quotient, rest := x.QuoRem(y, quotientPlaces)
		if exact = rest.IsZero(); !exact {
			return quotient
		}
		places := max(0, -x.Exponent())
		for !quotient.Equal(quotient.Truncate(places)) {
			places++
		}
		return quotient.Round(places)
	})(a, b)
	if d, ok := result.(Decimal); ok && !exact {
		d.Inexact = true
		return d
	}
	return result
}

func equal(a, b ref.Val) bool {
	if d, ok := asDecimal(a); ok {
		a = d
	}
	return types.Equal(a, b) == types.True
}

func order(holds func(int) bool) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		x, okX := asDecimal(a)
		y, okY := asDecimal(b)
		switch {
		case okX && okY:
			return types.Bool(holds(x.Cmp(y.Decimal)))
		case a.Type() == DateType && b.Type() == DateType:
			return types.Bool(holds(cmp.Compare(a.(Date), b.(Date))))
		case a.Type() == types.StringType && b.Type() == types.StringType:
			return types.Bool(holds(cmp.Compare(a.(types.String), b.(types.String))))
		}
		return mismatch(a, b)
	}
}
