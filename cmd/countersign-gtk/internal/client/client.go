//go:build linux

// Package client is a native front end for the benchmark's ERP and ledger. It
// posts to their own routes, so its writes meet the same faults as any other.
package client

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/countersign/countersign/cmd/countersign-gtk/internal/gtk"
)

// Options say which application to front.
type Options struct {
	// App is erp or ledger.
	App, URL string
	Timeout  time.Duration
	Mishap   Mishap
	// Log is told when the mishap strikes.
	Log io.Writer
}

// A shelf is a list of records that can be searched, and the form that opens on one.
type shelf struct {
	title, table string
	search       field
	columns      []field
	form         form
}

// A field is a column or a form value, with its label.
type field struct{ name, label string }

type form struct {
	title, button string
	// action and the value called key make up the write's id, as in approve:NW-1041.
	action, key string
	// path holds %s for the record's id, if it needs that.
	path string
	// carried maps form values to the record's columns.
	carried map[string]string
	inputs  []field
}

func shelvesOf(app string) (title string, shelves []shelf) {
	switch app {
	case "erp":
		return "ERP", []shelf{{
			title: "Vendors", table: "vendors", search: field{"name", "Vendor name"},
			columns: []field{{"id", "Vendor"}, {"name", "Name"}, {"iban", "Account"}},
			form: form{
				title: "New invoice", button: "Save", action: "enter", key: "number", path: "/invoices", carried: map[string]string{"vendor_id": "id"},
				inputs: []field{{"number", "Invoice number"}, {"po", "Purchase order"}, {"total", "Total"}, {"iban", "IBAN"}},
			},
		}, {
			title: "Invoices", table: "invoices", search: field{"number", "Invoice number"},
			columns: []field{{"number", "Invoice"}, {"vendor_id", "Vendor"}, {"total", "Total"}, {"status", "Status"}},
			form:    form{title: "Invoice", button: "Approve", action: "approve", key: "number", path: "/invoices/%s/approve"},
		}}
	case "ledger":
		return "Ledger", []shelf{{
			title: "Entries", table: "entries", search: field{"customer", "Customer"},
			columns: []field{{"order_id", "Order"}, {"customer", "Customer"}, {"amount", "Amount"}, {"status", "Status"}},
			form: form{
				title: "Adjust entry", button: "Save", action: "adjust", key: "order_id", path: "/entries/%s/adjust",
				carried: map[string]string{"order_id": "order_id", "customer": "customer"},
				inputs:  []field{{"prior", "Expected amount"}, {"amount", "Difference"}},
			},
		}}
	}
	return "", nil
}

type client struct {
	*gtk.Toolkit
	Options
	window, body, page gtk.Object
}

const style = `.title { font-size: 150%; font-weight: bold } .heading { font-weight: bold }
.status, .alert { padding: 10px; border-radius: 4px } .status { background: #d7f0dc; color: #14421f } .alert { background: #f9dcdc; color: #6b1111 }`

// Show opens the client's window.
func Show(toolkit *gtk.Toolkit, o Options) error {
	title, shelves := shelvesOf(o.App)
	if shelves == nil {
		return fmt.Errorf("there is no application %q; use erp or ledger", o.App)
	}
	c := &client{Toolkit: toolkit, Options: o}
	c.Style(style)
	menu := c.Row()
	for _, s := range shelves {
		menu.Add(c.Button(s.title, func() { c.showList(s, "") }))
	}
	c.page = c.Label("Choose a list.")
	c.body = c.Column(menu, c.page)
	c.window = c.Window(title, 720, 420).Add(c.body)
	c.window.Call("gtk_container_set_border_width", 12)
	c.window.Show()
	return nil
}

func (c *client) turnTo(title string, content ...gtk.Object) {
	c.page.Destroy()
	c.page = c.Column(c.Label(title).Class("title").As("heading")).Add(content...).As("form").Named(title)
	c.body.Add(c.page).Show()
}

func (c *client) banner(kind, message string) gtk.Object {
	return c.Label(message).Class(kind).As(map[string]string{"status": "statusbar", "alert": "alert"}[kind])
}

func (c *client) cell(text string) gtk.Object { return c.Row(c.Label(text)).Sized(145, -1) }

// showList shows the records that match query, and none without one.
func (c *client) showList(s shelf, query string) {
	search := c.New("gtk_entry_new")
	search.Call("gtk_entry_set_text", query)
	bar := c.Labelled(s.search.label, search).Add(c.Button("Find", func() { c.showList(s, search.Text("gtk_entry_get_text")) }))
	if query == "" {
		c.turnTo(s.title, bar)
		return
	}
	records, err := c.fetch("/api/" + s.table + "?" + url.Values{s.search.name: {query}}.Encode())
	if err != nil {
		c.turnTo(s.title, bar, c.banner("alert", "Error: "+err.Error()))
		return
	}
	heading := c.Row().Class("heading")
	for _, column := range s.columns {
		heading.Add(c.cell(column.label))
	}
	rows := c.Column(heading)
	for _, record := range records {
		row := c.Row().As("table row")
		for _, column := range s.columns {
			row.Add(c.cell(record[column.name]))
		}
		rows.Add(row.Add(c.Button("Open", func() { c.showForm(s, record) })))
	}
	c.turnTo(s.title, bar, c.Scrolled(rows))
}

func (c *client) showForm(s shelf, record map[string]string) {
	var content []gtk.Object
	for _, column := range s.columns {
		content = append(content, c.Row(c.Row(c.Label(column.label)).Sized(130, -1), c.Label(record[column.name])))
	}
	entries := map[string]gtk.Object{}
	for _, input := range s.form.inputs {
		entries[input.name] = c.New("gtk_entry_new")
		content = append(content, c.Labelled(input.label, entries[input.name]))
	}
	save := c.Button(s.form.button, func() {
		values := url.Values{}
		for name, column := range s.form.carried {
			values.Set(name, record[column])
		}
		for name, entry := range entries {
			values.Set(name, entry.Text("gtk_entry_get_text"))
		}
		c.save(s.form, record["id"], s.form.action+":"+cmp.Or(values.Get(s.form.key), record[s.form.key]), values)
	})
	c.turnTo(s.form.title, append(content, c.Row(save))...)
	if c.strikes(modal, s.form.action+":"+record[s.form.key]) {
		c.Ask(c.window, "Licence", "Your licence expires in 14 days.", "Remind me later")
	}
}

// save blocks the window while it works, as many such programs do.
func (c *client) save(f form, id, write string, values url.Values) {
	if c.strikes(hang, write) {
		time.Sleep(c.Mishap.Lasts)
	}
	kind, message := c.post(f.address(id), values)
	if c.strikes(closes, write) {
		c.window.Destroy()
		return
	}
	c.turnTo("Result", c.banner(kind, message))
}
