package strictyaml

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/internal/suggest"
)

// A Format decodes by struct tags: `yaml:"name,option…"`, `enum:"a,b"` and
// `doc:"…"`. The options are:
//
//	required  the key must be given
//	short     a scalar stands for the struct with only this field
//	inline    the field's own keys are written among the struct's
//	key       a slice of this struct is written as a map; this field takes the key
//	value     with key: this field takes the value, instead of the whole struct
//
// A single value stands for a list of one. A Position field takes the line.
type Format map[reflect.Type]Custom

// A Custom type decodes itself.
type Custom struct {
	// Decode returns a value of the type.
	Decode func(*Node) (any, error)
	Schema Schema
}

type field struct {
	reflect.StructField
	name    string
	options []string
}

func (f field) has(option string) bool { return slices.Contains(f.options, option) }

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		sf := t.Field(i)
		tag, ok := sf.Tag.Lookup("yaml")
		if !ok || tag == "-" {
			continue
		}
		parts := strings.Split(tag, ",")
		f := field{sf, parts[0], parts[1:]}
		if !f.has("inline") {
			fields = append(fields, f)
			continue
		}
		for _, inner := range fieldsOf(sf.Type) {
			inner.Index = append([]int{i}, inner.Index...)
			fields = append(fields, inner)
		}
	}
	return fields
}

func fieldWith(t reflect.Type, option string) (field, bool) {
	if t.Kind() == reflect.Struct {
		for _, f := range fieldsOf(t) {
			if f.has(option) {
				return f, true
			}
		}
	}
	return field{}, false
}

// Decode fills the struct that out points to, and reports the first problems.
func (f Format) Decode(n *Node, out any) error {
	d := decoder{format: f}
	d.value(n, reflect.ValueOf(out).Elem(), "the file")
	return Join(d.problems)
}

// MaxProblems is how many problems of one file are worth finding.
const MaxProblems = 100

// Join makes one error of the first problems.
func Join(problems []error) error {
	if len(problems) > MaxProblems {
		problems = append(problems[:MaxProblems:MaxProblems], errors.New("there are more problems; correct these first"))
	}
	return errors.Join(problems...)
}

type decoder struct {
	format   Format
	problems []error
}

func (d *decoder) fail(n *Node, format string, args ...any) {
	d.problems = append(d.problems, n.At.Errorf(format, args...))
}

func (d *decoder) value(n *Node, v reflect.Value, name string) {
	if len(d.problems) > MaxProblems {
		return
	}
	if custom, ok := d.format[v.Type()]; ok {
		if decoded, err := custom.Decode(n); err != nil {
			d.problems = append(d.problems, err)
		} else {
			v.Set(reflect.ValueOf(decoded))
		}
		return
	}
	if n.Kind == Null {
		if v.Kind() != reflect.Slice && v.Kind() != reflect.Map {
			d.fail(n, "%s has no value; give one or remove the key", name)
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(n, v.Elem(), name)
	case reflect.Struct:
		d.structure(n, v, name)
	case reflect.Slice:
		d.slice(n, v, name)
	case reflect.Map:
		if !d.isMap(n, name) {
			return
		}
		v.Set(reflect.MakeMap(v.Type()))
		for i, key := range n.Keys {
			element := reflect.New(v.Type().Elem()).Elem()
			d.value(n.Values[i], element, key.Text)
			v.SetMapIndex(reflect.ValueOf(key.Text), element)
		}
	default:
		d.scalar(n, v, name)
	}
}

func (d *decoder) isMap(n *Node, name string) bool {
	if n.Kind != Map {
		d.fail(n, "%s must hold keys and values, written as key: value", name)
	}
	return n.Kind == Map
}

func (d *decoder) structure(n *Node, v reflect.Value, name string) {
	for i := range v.NumField() {
		if v.Field(i).Type() == reflect.TypeFor[Position]() && v.Field(i).CanSet() {
			v.Field(i).Set(reflect.ValueOf(n.At))
		}
	}
	if short, ok := fieldWith(v.Type(), "short"); ok && n.Kind == Scalar {
		d.field(n, v, short)
		return
	}
	if !d.isMap(n, name) {
		return
	}
	fields := slices.DeleteFunc(fieldsOf(v.Type()), func(f field) bool { return f.name == "" })
	misspelt := false
	for i, key := range n.Keys {
		if at := slices.IndexFunc(fields, func(f field) bool { return f.name == key.Text }); at >= 0 {
			d.field(n.Values[i], v, fields[at])
			continue
		}
		if len(d.problems) > MaxProblems {
			return
		}
		var known []string
		for _, f := range fields {
			known = append(known, f.name)
		}
		d.fail(key, "unknown key %q in %s; %s", key.Text, name, suggest.Instead(key.Text, known))
		misspelt = true
	}
	for _, f := range fields {
		if f.has("required") && n.Get(f.name) == nil && !misspelt {
			d.fail(n, "%s lacks the key %q; add it", name, f.name)
		}
	}
}

func (d *decoder) field(n *Node, parent reflect.Value, f field) {
	if enum := f.Tag.Get("enum"); enum != "" {
		allowed := strings.Split(enum, ",")
		for _, choice := range append([]*Node{n}, n.Values...) {
			if choice.Kind == Scalar && !slices.Contains(allowed, choice.Text) {
				d.fail(choice, "%s cannot be %q; choose from %s", f.name, choice.Text, strings.Join(allowed, ", "))
				return
			}
		}
	}
	d.value(n, parent.FieldByIndex(f.Index), f.name)
}

func (d *decoder) slice(n *Node, v reflect.Value, name string) {
	keyField, keyed := fieldWith(v.Type().Elem(), "key")
	if keyed && !d.isMap(n, name) {
		return
	}
	children := n.Values
	if !keyed && n.Kind != List {
		children = []*Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(children), len(children)))
	for i, child := range children {
		element := v.Index(i)
		if !keyed {
			d.value(child, element, name)
			continue
		}
		element.FieldByIndex(keyField.Index).SetString(n.Keys[i].Text)
		if valueField, ok := fieldWith(element.Type(), "value"); ok {
			element = element.FieldByIndex(valueField.Index)
		}
		d.value(child, element, n.Keys[i].Text)
	}
}

func (d *decoder) scalar(n *Node, v reflect.Value, name string) {
	if n.Kind != Scalar {
		d.fail(n, "%s must be a single value; put quotes around text that holds { or [", name)
		return
	}
	var err error
	var want string
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		var duration time.Duration
		if duration, err = time.ParseDuration(n.Text); duration < 0 {
			err = strconv.ErrRange
		}
		v.SetInt(int64(duration))
		want = "a duration such as 300ms, 5s or 2m"
	case v.CanInt():
		var i int64
		i, err = strconv.ParseInt(n.Text, 10, v.Type().Bits())
		v.SetInt(i)
		want = "a whole number"
	case v.CanFloat():
		var f float64
		f, err = strconv.ParseFloat(n.Text, 64)
		v.SetFloat(f)
		want = "a number"
	case v.Kind() == reflect.Bool:
		var b bool
		b, err = strconv.ParseBool(n.Text)
		v.SetBool(b)
		want = "true or false"
	default:
		v.SetString(n.Text)
	}
	if err != nil {
		d.fail(n, "%s is %q; write %s", name, n.Text, want)
	}
}
