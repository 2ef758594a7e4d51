package expr

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/shopspring/decimal"
)

// The types that expressions add to CEL's.
var (
	DecimalType = types.NewOpaqueType("decimal")
	DateType    = types.NewOpaqueType("date")
	RecordType  = types.NewMapType(types.StringType, types.StringType)
)

// A Decimal is an exact number that keeps its places: 12.50 prints as 12.50.
type Decimal struct {
	decimal.Decimal
	// Inexact is set on a quotient that did not end, until it is rounded.
	Inexact bool
	// Bare is set by number(), which puts it into JSON without quotes.
	Bare bool
}

func (d Decimal) String() string { return d.StringFixed(max(0, -d.Exponent())) }

// Equal implements ref.Val.
func (d Decimal) Equal(other ref.Val) ref.Val {
	o, ok := asDecimal(other)
	return types.Bool(ok && d.Decimal.Equal(o.Decimal))
}

// Type implements ref.Val.
func (Decimal) Type() ref.Type { return DecimalType }

// Value implements ref.Val.
func (d Decimal) Value() any { return d }

// ConvertToNative implements ref.Val.
func (Decimal) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("a decimal is not a %s", t)
}

// ConvertToType implements ref.Val.
func (d Decimal) ConvertToType(t ref.Type) ref.Val { return convert(d, t) }

// A Date is a calendar day, spelled 2026-04-03.
type Date string

// Equal implements ref.Val.
func (d Date) Equal(other ref.Val) ref.Val { return types.Bool(other == ref.Val(d)) }

// Type implements ref.Val.
func (Date) Type() ref.Type { return DateType }

// Value implements ref.Val.
func (d Date) Value() any { return d }

// ConvertToNative implements ref.Val.
func (Date) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("a date is not a %s", t)
}

// ConvertToType implements ref.Val.
func (d Date) ConvertToType(t ref.Type) ref.Val { return convert(d, t) }

func (d Date) time() time.Time {
	t, _ := time.Parse(time.DateOnly, string(d)) // a Date is checked when it is made
	return t
}

func convert(v ref.Val, to ref.Type) ref.Val {
	if to == types.TypeType {
		return v.Type().(ref.Val)
	}
	return types.NewErr("a %s cannot become a %s", v.Type().TypeName(), to.TypeName())
}

func asDecimal(v ref.Val) (Decimal, bool) {
	switch v := v.(type) {
	case Decimal:
		return v, true
	case types.Int:
		return Decimal{Decimal: decimal.NewFromInt(int64(v))}, true
	}
	return Decimal{}, false
}

// castMark is appended to the column in decimal(record.column) and its kin, so
// that a record can answer with what 1.234,56 means in its own file.
const castMark = "\x00cast"

type record struct {
	traits.Mapper
	readings map[string]ref.Val
}

// NewRecord makes a record of text columns. A column in readings yields that
// value, or that error, when it is cast.
func NewRecord(columns map[string]string, readings map[string]ref.Val) ref.Val {
	return record{types.NewStringStringMap(types.DefaultTypeAdapter, columns), readings}
}

func (r record) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		if column, cast := strings.CutSuffix(string(name), castMark); cast {
			if reading, ok := r.readings[column]; ok {
				return reading, true
			}
			if v, ok := r.Mapper.Find(types.String(column)); ok {
				return v, true
			}
			return types.NewErr("the record has no column %q", column), true
		}
	}
	return r.Mapper.Find(key)
}

func (r record) Get(key ref.Val) ref.Val {
	if v, ok := r.Find(key); ok {
		return v
	}
	return types.NewErr("the record has no column %q", key)
}

// NewObject makes a value of a type declared with [Scope.Object].
func NewObject(fields map[string]ref.Val) ref.Val {
	entries := make(map[ref.Val]ref.Val, len(fields))
	for name, v := range fields {
		entries[types.String(name)] = v
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

// NewList makes a list.
func NewList(elements []ref.Val) ref.Val {
	return types.NewRefValList(types.DefaultTypeAdapter, elements)
}

// Elements returns the elements of a list, or the keys of a map.
func Elements(v traits.Iterable) []ref.Val {
	var elements []ref.Val
	for it := v.Iterator(); it.HasNext() == types.True; {
		elements = append(elements, it.Next())
	}
	return elements
}
