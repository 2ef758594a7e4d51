package builtin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/driver"
	"github.com/countersign/countersign/runner/internal/builtin"
)

const rpcWorkflow = `
countersign: 1
name: rpc
items: {key: [id], fields: {id: text}}
steps:
  - id: call
    api:
      target: erp
      path: "/calls/${item.id}"
      query: {q: "${item.id}"}
      headers: {X-Id: "${item.id}"}
      json: {params: ["${item.id}", 1]}
      ack: has(response.json.result)
      refused: has(response.json.error)
`

const rpcDeployment = `
countersign: 1
store: store.db
key: k.key
trust: {sealers: [k.pub]}
oracles: {db: {sqlite: db}}
targets:
  erp:
    url: %s
    login: {path: /login, json: {user.name: robot, user.password: {env: PASSWORD}}, token: token}
`

func TestAPIActionFromYAML(t *testing.T) {
	seen := make(chan string, 4)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprint(r.RequestURI, " ", r.Header.Get("Authorization"), " ", string(body))
		answers := map[string]string{"": `{"token":"fresh-token"}`, `a/"b`: `{"result":null}`, "bad": `{"error":["UserError"]}`}
		fmt.Fprint(w, answers[r.Header.Get("X-Id")])
	}))
	defer server.Close()
	dir := t.TempDir()
	_, err := gate.GenerateKey(filepath.Join(dir, "k"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "d.yaml"), fmt.Appendf(nil, rpcDeployment, server.URL), 0o600))
	d, err := gate.LoadDeployment(filepath.Join(dir, "d.yaml"))
	require.NoError(t, err)
	w, err := gate.ParseWorkflow([]byte(rpcWorkflow), nil)
	require.NoError(t, err)

	_, err = builtin.Target(t.Context(), w, &d.Targets[0], gate.API, builtin.Env{Getenv: func(string) string { return "" }})
	require.ErrorContains(t, err, "export PASSWORD")

	var secrets []string
	actuator, err := builtin.Target(t.Context(), w, &d.Targets[0], gate.API, builtin.Env{
		Getenv: func(string) string { return "hunter2" }, OnSecret: func(s string) { secrets = append(secrets, s) },
	})
	require.NoError(t, err)
	defer actuator.Close()
	prepare := func(id string) (driver.Action, error) {
		item := gate.Row{"id": {Type: gate.Text, Text: id}}
		return actuator.Prepare(driver.Write{Step: &w.Steps[0], Scope: w.NewScope("run", gate.Inputs{}).WithItem(item)})
	}
	for _, test := range []struct {
		id   string
		want actuate.Delivery
	}{{`a/"b`, actuate.Acknowledged}, {"bad", actuate.Refused}, {"not JSON", actuate.Unknown}} {
		action, err := prepare(test.id)
		require.NoError(t, err)
		report := action.Send(t.Context())
		assert.Equal(t, test.want, report.Delivery, report.Detail)
	}
	assert.Equal(t, `/login  {"user":{"name":"robot","password":"hunter2"}}`, <-seen)
	assert.Equal(t, `/calls/a%2F%22b?q=a%2F%22b Bearer fresh-token {"params":["a/\"b",1]}`, <-seen)
	assert.Equal(t, []string{"hunter2", "fresh-token"}, secrets)

	_, err = prepare("two\nlines")
	assert.ErrorContains(t, err, "line break")
}
