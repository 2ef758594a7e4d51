//go:build linux

package gtk

// Window makes the main window. Closing it ends [Toolkit.Run].
func (t *Toolkit) Window(title string, width, height int) Object {
	w := t.New("gtk_window_new", 0)
	w.Call("gtk_window_set_title", title)
	w.Call("gtk_window_set_default_size", width, height)
	return w.On("destroy", func() { t.Call("gtk_main_quit") })
}

// Row lays widgets out side by side.
func (t *Toolkit) Row(children ...Object) Object { return t.New("gtk_box_new", 0, 6).Add(children...) }

// Column lays widgets out from the top down.
func (t *Toolkit) Column(children ...Object) Object {
	return t.New("gtk_box_new", 1, 6).Add(children...)
}

// Label makes plain text, set to the left.
func (t *Toolkit) Label(text string) Object {
	const start = 1
	label := t.New("gtk_label_new", text)
	label.Call("gtk_widget_set_halign", start)
	return label
}

// Button makes a button.
func (t *Toolkit) Button(label string, clicked func()) Object {
	return t.New("gtk_button_new_with_label", label).On("clicked", clicked)
}

// Labelled puts a label before a control, which is then named only through it.
func (t *Toolkit) Labelled(name string, control Object) Object {
	label := t.Label(name)
	label.Call("gtk_label_set_mnemonic_widget", control)
	control.Call("gtk_widget_set_hexpand", true)
	return t.Row(t.Row(label).Sized(130, -1), control)
}

// Scrolled puts a widget in a pane that scrolls.
func (t *Toolkit) Scrolled(child Object) Object {
	return t.New("gtk_scrolled_window_new", 0, 0).Add(child).Expanded()
}

// Ask shows a modal dialog with one button, and returns when it is answered.
func (t *Toolkit) Ask(parent Object, title, message, button string) {
	dialog := t.New("gtk_dialog_new")
	dialog.Call("gtk_window_set_title", title)
	dialog.Call("gtk_window_set_transient_for", parent)
	dialog.Call("gtk_window_set_modal", true)
	dialog.Call("gtk_container_set_border_width", 12)
	dialog.Get("gtk_dialog_get_content_area").Add(t.Label(message))
	dialog.Call("gtk_dialog_add_button", button, 1)
	dialog.Show()
	dialog.Call("gtk_dialog_run")
	dialog.Destroy()
}
