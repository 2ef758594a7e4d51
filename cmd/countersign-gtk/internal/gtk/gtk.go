//go:build linux

// Package gtk calls GTK 3 without cgo. All of it must be used on the main thread.
package gtk

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// A Toolkit is the loaded library.
type Toolkit struct {
	library uintptr
	symbols map[string]uintptr

	// purego can make only so many callbacks, so this one serves every handler.
	onSignal uintptr
	handlers []func(event uintptr)
}

// Open loads GTK and connects to the display, as the application called name.
func Open(name string) (*Toolkit, error) {
	library, err := purego.Dlopen("libgtk-3.so.0", purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, fmt.Errorf("GTK 3 is not installed (on Debian or Ubuntu: apt-get install libgtk-3-0): %w", err)
	}
	t := &Toolkit{library: library, symbols: map[string]uintptr{}}
	// Handlers are connected "swapped", which puts their number first.
	t.onSignal = purego.NewCallback(func(handler, event uintptr) uintptr { t.handlers[handler](event); return 0 })
	t.Call("g_set_prgname", name)
	if int32(t.Call("gtk_init_check", 0, 0)) == 0 {
		return nil, errors.New("cannot open the display; set DISPLAY")
	}
	return t, nil
}

func (t *Toolkit) symbol(name string) uintptr {
	if address, ok := t.symbols[name]; ok {
		return address
	}
	address, err := purego.Dlsym(t.library, name)
	if err != nil {
		panic(err) // a misspelling in this program
	}
	t.symbols[name] = address
	return address
}

// Call calls a C function whose arguments are integers, strings and objects.
func (t *Toolkit) Call(name string, args ...any) uintptr {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	words := make([]uintptr, len(args))
	for i, arg := range args {
		words[i] = word(arg, &pinned)
	}
	result, _, _ := purego.SyscallN(t.symbol(name), words...)
	return result
}

// Bind points function at a C function, for one that takes or returns what Call cannot.
func (t *Toolkit) Bind(function any, name string) { purego.RegisterFunc(function, t.symbol(name)) }

// Run handles events until the main window closes.
func (t *Toolkit) Run() { t.Call("gtk_main") }

// Style adds CSS rules for every window.
func (t *Toolkit) Style(css string) {
	const applicationPriority = 600
	provider := t.New("gtk_css_provider_new")
	provider.Call("gtk_css_provider_load_from_data", css, -1, 0)
	t.Call("gtk_style_context_add_provider_for_screen", t.Call("gdk_screen_get_default"), provider, applicationPriority)
}
