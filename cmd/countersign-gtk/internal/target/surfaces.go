//go:build linux

package target

import (
	"fmt"
	"log"
	"strconv"

	"github.com/ebitengine/purego"

	"github.com/countersign/countersign/cmd/countersign-gtk/internal/gtk"
)

// grid has 25 buttons, named 1 to 25.
func (t *target) grid() gtk.Object {
	grid := t.New("gtk_grid_new")
	for i := range 25 {
		grid.Call("gtk_grid_attach", t.button(strconv.Itoa(i+1)).Expanded(), i%5, i/5, 1, 1)
	}
	return grid
}

// canvas logs each press as "button clicks x y".
func (t *target) canvas() gtk.Object {
	const pressAndRelease, doublePress = 1<<8 | 1<<9, 5
	var button func(event uintptr, out *uint32) bool
	var place func(event uintptr, x, y *float64) bool
	t.Bind(&button, "gdk_event_get_button")
	t.Bind(&place, "gdk_event_get_coords")
	area := t.New("gtk_drawing_area_new").Named("Canvas")
	area.Call("gtk_widget_add_events", pressAndRelease)
	return area.OnEvent("button-press-event", func(event uintptr) {
		var which uint32
		var x, y float64
		button(event, &which)
		place(event, &x, &y)
		clicks := 1
		if int32(t.Call("gdk_event_get_event_type", event)) == doublePress {
			clicks = 2
		}
		t.record("press", "Canvas", fmt.Sprint(which, clicks, x, y))
	})
}

// scroll logs its position in pages. Its far end starts out of view.
func (t *target) scroll() gtk.Object {
	sheet := t.New("gtk_fixed_new").Sized(5000, 5000)
	sheet.Call("gtk_fixed_put", t.button("Near"), 0, 0)
	sheet.Call("gtk_fixed_put", t.entry("Far").Named("Far"), 4000, 4000)
	pane := t.Scrolled(sheet)
	for _, axis := range []string{"h", "v"} {
		position := pane.Get("gtk_scrolled_window_get_" + axis + "adjustment")
		position.On("value-changed", func() {
			t.record("number", axis, position.Number("gtk_adjustment_get_value")/position.Number("gtk_adjustment_get_page_size"))
		})
	}
	return pane
}

// big has 5,000 labels.
func (t *target) big() gtk.Object {
	rows := t.Column()
	for y := range 100 {
		row := t.Row()
		for x := range 50 {
			row.Add(t.Label(strconv.Itoa(50*y + x + 1)))
		}
		rows.Add(row)
	}
	return t.Scrolled(rows)
}

// table has three rows, and a second tab whose page is hidden.
func (t *target) table() gtk.Object {
	view := t.list(3, 2).Named("Orders")
	view.Get("gtk_tree_view_get_selection").On("changed", func() { t.record("choice", "Orders", "") })
	tabs := t.New("gtk_notebook_new")
	tabs.Call("gtk_notebook_append_page", t.Column(t.Scrolled(view), t.button("Save")), t.Label("Open"))
	tabs.Call("gtk_notebook_append_page", t.Button("Save", func() { t.record("click", "Save", "closed") }), t.Label("Closed"))
	return tabs
}

// endless has a million cells, which are made only when asked for.
func (t *target) endless() gtk.Object { return t.Scrolled(t.list(20000, 50)) }

func (t *target) list(rows, columns int) gtk.Object {
	const typeString, fixedWidth = 16 << 2, 2
	store := t.New("gtk_list_store_new", 1, typeString)
	for i := range rows {
		store.Call("gtk_list_store_insert_with_values", 0, -1, 0, fmt.Sprint("Order ", i+1), -1)
	}
	view := store.Get("gtk_tree_view_new_with_model")
	for i := range columns {
		column := t.New("gtk_tree_view_column_new_with_attributes", strconv.Itoa(i), t.New("gtk_cell_renderer_text_new"), "text", 0, 0)
		column.Call("gtk_tree_view_column_set_sizing", fixedWidth)
		column.Call("gtk_tree_view_column_set_fixed_width", 120)
		view.Call("gtk_tree_view_append_column", column)
	}
	view.Call("gtk_tree_view_set_fixed_height_mode", true)
	return view
}

// gl is cleared to pure green by OpenGL, and logs each frame that it draws.
func (t *target) gl() gtk.Object {
	library, err := purego.Dlopen("libGL.so.1", purego.RTLD_NOW)
	if err != nil {
		log.Fatalf("OpenGL is not installed (on Debian or Ubuntu: apt-get install libgl1 libgl1-mesa-dri): %v", err)
	}
	var clearColour func(r, g, b, a float32)
	var clearBuffers func(mask uint32)
	purego.RegisterLibFunc(&clearColour, library, "glClearColor")
	purego.RegisterLibFunc(&clearBuffers, library, "glClear")
	return t.New("gtk_gl_area_new").On("render", func() {
		const colourBuffer = 0x4000
		clearColour(0, 1, 0, 1)
		clearBuffers(colourBuffer)
		t.record("number", "frame", 1)
	})
}
