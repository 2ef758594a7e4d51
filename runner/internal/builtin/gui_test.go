package builtin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/testenv"
	"github.com/countersign/countersign/runner/driver"
	"github.com/countersign/countersign/runner/internal/builtin"
)

const orderWorkflow = `countersign: 1
name: orders
items:
  key: id
  fields: {id: text, rush: bool, lines: {type: list, fields: {part: text, count: integer}}}
steps:
  - id: save
    require: {surface: db.orders, where: {id: "${item.id}"}}
    gui:
      target: shop
      sign_in:
        if: {role: button, name: Sign in}
        do:
          - {set_text: {role: textbox, name: Password}, secret: password}
          - {keys: Enter}
      do:
        - open: /order?id=${item.id}
        - check: {role: heading, shows: "${item.id}"}
        - for_each: ${item.lines}
          as: line
          do: {set_text: {role: textbox, row: "${line.part}"}, text: "${line.count}"}
        - {when: item.rush, set_checked: {role: checkbox, name: Rush}, text: true}
        - {when: "!item.rush", click: {role: button, name: Not there}}
        - {select: {role: combobox, name: Carrier}, text: Rail}
        - {click: {role: button, name: Save}, commit: true}
      ack: {contains: Saved}
    effects: {update: db.orders, where: {id: "${item.id}"}, has: {status: saved}}
`

func orderShop(saved chan<- url.Values) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "key", Value: r.PostFormValue("password")})
		_, _ = io.WriteString(w, "<p>Welcome")
	})
	mux.HandleFunc("GET /order", func(w http.ResponseWriter, r *http.Request) {
		if key, err := r.Cookie("key"); err != nil || key.Value != "sesame" {
			_, _ = io.WriteString(w, `<html><form method=post action=/login><label>Password <input type=password name=password></label><button>Sign in</button>`)
			return
		}
		_, _ = fmt.Fprintf(w, `<html><h1>%s</h1><form method=post><table><tr><td>bolt<td><input name=bolt><tr><td>nut<td><input name=nut></table>
			<label><input type=checkbox name=rush>Rush</label><select name=by aria-label=Carrier><option>Road<option>Rail</select><button>Save</button>`, r.FormValue("id"))
	})
	mux.HandleFunc("POST /order", func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		saved <- r.Form
		_, _ = io.WriteString(w, "<p>Saved")
	})
	return mux
}

func TestAScriptBecomesAWriteInABrowser(t *testing.T) {
	testenv.Program(t, "chromium-headless-shell", "chromium")
	saved := make(chan url.Values, 2)
	server := httptest.NewServer(orderShop(saved))
	defer server.Close()
	w, err := gate.ParseWorkflow([]byte(orderWorkflow), nil)
	require.NoError(t, err)
	target := &gate.Target{Name: "shop", HTTP: gate.HTTP{URL: server.URL + "/"}}
	target.Secrets = []gate.NamedSecret{{Name: "password", Value: gate.Secret{Env: "SHOP_PASSWORD"}}}

	_, err = builtin.Target(t.Context(), w, target, gate.GUI, builtin.Env{Getenv: func(string) string { return "" }})
	require.ErrorContains(t, err, "SHOP_PASSWORD")
	actuator, err := builtin.Target(t.Context(), w, target, gate.GUI, builtin.Env{Getenv: func(string) string { return "sesame" }})
	require.NoError(t, err)
	defer actuator.Close()

	prepare := func(id string) (driver.Action, error) {
		line := func(part, count string) gate.Row {
			return gate.Row{"part": {Type: gate.Text, Text: part}, "count": {Type: gate.Integer, Text: count}}
		}
		item := gate.Row{
			"id": {Type: gate.Text, Text: id}, "rush": {Type: gate.Bool, Text: "true"},
			"lines": {Type: gate.List, Rows: []gate.Row{line("nut", "4"), line("bolt", "9")}},
		}
		return actuator.Prepare(driver.Write{Step: &w.Steps[0], Scope: w.NewScope("r", gate.Inputs{}).WithItem(item)})
	}
	_, err = prepare(" ")
	require.ErrorContains(t, err, "is empty")

	action, err := prepare("7 & 8")
	require.NoError(t, err)
	report := action.Send(t.Context())
	require.Equal(t, actuate.Acknowledged, report.Delivery, report.Detail)
	assert.Equal(t, url.Values{"id": {"7 & 8"}, "bolt": {"9"}, "nut": {"4"}, "rush": {"on"}, "by": {"Rail"}}, <-saved)
	assert.NotContains(t, fmt.Sprint(report.Steps), "sesame")
}
