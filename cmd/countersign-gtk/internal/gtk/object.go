//go:build linux

package gtk

import (
	"fmt"
	"runtime"
	"unsafe"
)

// An Object is a widget or another GObject.
type Object struct {
	toolkit *Toolkit
	pointer uintptr
}

func word(arg any, pinned *runtime.Pinner) uintptr {
	switch v := arg.(type) {
	case Object:
		return v.pointer
	case uintptr:
		return v
	case int:
		return uintptr(v)
	case bool:
		if v {
			return 1
		}
		return 0
	case string:
		return word(append([]byte(v), 0), pinned)
	case []byte:
		pinned.Pin(&v[0])
		return uintptr(unsafe.Pointer(&v[0]))
	}
	panic(fmt.Sprintf("a %T cannot be passed to C", arg))
}

// New calls a function that returns an object.
func (t *Toolkit) New(name string, args ...any) Object { return Object{t, t.Call(name, args...)} }

// Call calls a function whose first argument is the object.
func (o Object) Call(name string, args ...any) uintptr {
	return o.toolkit.Call(name, append([]any{o}, args...)...)
}

// Get is Call for a function that returns an object.
func (o Object) Get(name string, args ...any) Object { return Object{o.toolkit, o.Call(name, args...)} }

// Text calls a getter of a string.
func (o Object) Text(getter string) string {
	var get func(uintptr) string
	o.toolkit.Bind(&get, getter)
	return get(o.pointer)
}

// Number calls a getter of a double.
func (o Object) Number(getter string) float64 {
	var get func(uintptr) float64
	o.toolkit.Bind(&get, getter)
	return get(o.pointer)
}

// On runs f at each emission of a signal.
func (o Object) On(signal string, f func()) Object { return o.OnEvent(signal, func(uintptr) { f() }) }

// OnEvent is On for a signal that carries a GdkEvent. The event is passed on afterwards.
func (o Object) OnEvent(signal string, f func(event uintptr)) Object {
	const swapped = 2
	t := o.toolkit
	t.handlers = append(t.handlers, f)
	o.Call("g_signal_connect_data", signal, t.onSignal, len(t.handlers)-1, 0, swapped)
	return o
}

// Add puts children in a container.
func (o Object) Add(children ...Object) Object {
	for _, child := range children {
		o.Call("gtk_container_add", child)
	}
	return o
}

// Named sets the name that assistive tools see.
func (o Object) Named(name string) Object {
	o.Get("gtk_widget_get_accessible").Call("atk_object_set_name", name)
	return o
}

// As sets the role that assistive tools see, by its ATK name, such as "table row".
func (o Object) As(role string) Object {
	o.Get("gtk_widget_get_accessible").Call("atk_object_set_role", o.toolkit.Call("atk_role_for_name", role))
	return o
}

// Class adds a CSS class.
func (o Object) Class(name string) Object {
	o.Get("gtk_widget_get_style_context").Call("gtk_style_context_add_class", name)
	return o
}

// Sized sets a widget's least size; -1 leaves a side as it is.
func (o Object) Sized(width, height int) Object {
	o.Call("gtk_widget_set_size_request", width, height)
	return o
}

// Expanded lets a widget take the room that is left.
func (o Object) Expanded() Object {
	o.Call("gtk_widget_set_hexpand", true)
	o.Call("gtk_widget_set_vexpand", true)
	return o
}

// Show shows a widget and all that it holds.
func (o Object) Show() { o.Call("gtk_widget_show_all") }

// Destroy removes a widget for good.
func (o Object) Destroy() { o.Call("gtk_widget_destroy") }
