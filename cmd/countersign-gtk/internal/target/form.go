//go:build linux

package target

import (
	"github.com/countersign/countersign/cmd/countersign-gtk/internal/gtk"
)

// form has one of each common control, and buttons that set traps.
func (t *target) form() gtk.Object {
	text, other, password := t.entry("Text"), t.entry("Other"), t.entry("Password")
	password.Call("gtk_entry_set_visibility", false)
	disabled := t.button("Disabled")
	disabled.Call("gtk_widget_set_sensitive", false)
	agree := t.New("gtk_check_button_new_with_label", "Agree")
	agree.On("toggled", func() { t.record("click", "Agree", "") })

	overlay := t.New("gtk_overlay_new").Add(t.Row(t.button("One"), t.button("Two"), t.button("Three"), disabled, agree))
	cover := func() {
		sheet := t.New("gtk_event_box_new").Class("cover").Add(t.Label("Please wait"))
		overlay.Call("gtk_overlay_add_overlay", sheet)
		sheet.Show()
	}
	return t.Column(
		t.Labelled("Text", text), t.Labelled("Other", other), t.Labelled("Password", password),
		t.Labelled("Colour", t.choice("Colour", "Red", "Green", "Blue")), t.Labelled("Volume", t.slider("Volume")),
		overlay, t.namesakes(), t.changing(),
		t.Row(
			t.button("Grab", func() { other.Call("gtk_widget_grab_focus") }),
			t.button("Ask", func() { t.Ask(t.window, "Question", "Go on?", "Yes"); t.record("click", "Yes", "") }),
			t.button("Cover", cover),
			t.button("Close", func() { t.window.Destroy() }),
		),
	)
}

func (t *target) entry(name string) gtk.Object {
	entry := t.New("gtk_entry_new")
	entry.On("activate", func() { t.record("click", name, "activate") })
	return entry.On("changed", func() { t.record("text", name, entry.Text("gtk_entry_get_text")) })
}

func (t *target) choice(name string, options ...string) gtk.Object {
	box := t.New("gtk_combo_box_text_new")
	for _, option := range options {
		box.Call("gtk_combo_box_text_append", option, option)
	}
	box.Call("gtk_combo_box_set_active", 0)
	return box.On("changed", func() { t.record("choice", name, box.Text("gtk_combo_box_get_active_id")) })
}

func (t *target) slider(name string) gtk.Object {
	var setRange func(scale uintptr, low, high float64)
	t.Bind(&setRange, "gtk_range_set_range")
	scale := t.New("gtk_scale_new", 0, 0)
	setRange(scale.Call("g_object_ref"), 0, 100)
	scale.Call("gtk_scale_set_draw_value", false)
	return scale.On("value-changed", func() { t.record("number", name, scale.Number("gtk_range_get_value")) })
}

// namesakes are five identical buttons, whose order as children is not the one seen.
func (t *target) namesakes() gtk.Object {
	grid := t.New("gtk_grid_new")
	for _, place := range []int{3, 5, 1, 2, 4} {
		grid.Call("gtk_grid_attach", t.Button("Pick", func() { t.record("click", "Pick", place) }), place, 0, 1, 1)
	}
	return grid
}

// changing has a button that can be replaced by a twin, and one that can be put to another use.
func (t *target) changing() gtk.Object {
	slot, reused := t.Row(), t.button("Keep")
	first := t.Button("Twin", func() { t.record("click", "Twin", "first") })
	first.Call("g_object_ref") // as in many programs, the widget outlives its destruction
	replace := func() {
		first.Destroy()
		slot.Add(t.Button("Twin", func() { t.record("click", "Twin", "second") })).Show()
	}
	relabel := func() { reused.Call("gtk_button_set_label", "Delete") }
	return t.Row(slot.Add(first), reused, t.button("Change", replace, relabel))
}
