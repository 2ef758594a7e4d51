package gate_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

// loadCustom loads a deployment whose own lines begin at line 5.
func loadCustom(t *testing.T, lines string) (*gate.Deployment, error) {
	file := filepath.Join(t.TempDir(), "d.yaml")
	require.NoError(t, os.WriteFile(file, []byte("countersign: 1\nstore: s\nkey: k\ntrust: {sealers: []}\n"+lines), 0o600))
	return gate.LoadDeployment(file)
}

type queueSettings struct {
	Address string            `yaml:"address,required"`
	Token   string            `yaml:"token"`
	Headers map[string]string `yaml:"headers"`
	Spool   gate.Path         `yaml:"spool"`
	Wait    time.Duration     `yaml:"wait"`
	Port    int               `yaml:"port"`
	Env     string            `yaml:"env"`
}

func decodeSettings(t *testing.T, settings string, out any) (*gate.Deployment, error) {
	d, err := loadCustom(t, "oracles:\n  it:\n    custom:\n      kind: queue\n      "+settings)
	require.NoError(t, err)
	return d, d.Oracles[0].Custom.Decode(out, func(s *gate.Secret) (string, error) {
		return s.Resolve(func(name string) string { return map[string]string{"TOKEN": "s3cret"}[name] })
	})
}

func TestCustomSettings(t *testing.T) {
	got := queueSettings{Port: 7}
	d, err := decodeSettings(t, `settings: {address: 007, env: test, token: {env: TOKEN}, spool: out, wait: 2s,
        headers: {A: {env: TOKEN, prefix: "Key "}}}`, &got)
	require.NoError(t, err)
	assert.Equal(t, queueSettings{
		Address: "007", Env: "test", Token: "s3cret", Headers: map[string]string{"A": "Key s3cret"},
		Spool: gate.Path(d.Abs("out")), Wait: 2 * time.Second, Port: 7,
	}, got)

	for settings, want := range map[string]string{
		"settings:\n        address: a\n        tokne: b":  `d.yaml:11: unknown key "tokne" in settings`,
		"settings:\n        address: a\n        port: ten": `d.yaml:11: port is "ten"`,
		"":                                  `d.yaml:8: settings lacks the key "address"`,
		"settings: {address: {env: UNSET}}": "d.yaml:9: the secret UNSET is not set",
		"settings: {address: {env: A, value: b}}": "d.yaml:9: give env or value",
		"settings: {address: [a]}":                "d.yaml:9: ",
	} {
		_, err := decodeSettings(t, settings, &queueSettings{})
		assert.ErrorContains(t, err, want)
	}

	_, err = decodeSettings(t, "", queueSettings{})
	assert.ErrorContains(t, err, "give it a pointer")
	_, err = decodeSettings(t, "", &struct {
		Extra any `yaml:"extra"`
	}{})
	assert.ErrorContains(t, err, "Extra: interface {} is not supported")
	_, err = decodeSettings(t, "", &struct {
		Token *gate.Secret `yaml:"token"`
	}{})
	assert.ErrorContains(t, err, "use a string")
}

func TestCustomSettingsAreInTheDigest(t *testing.T) {
	digest := func(custom string) string {
		d, err := loadCustom(t, "oracles: {it: {csv: a}}\ntargets: {it: {custom: "+custom+"}}")
		require.NoError(t, err)
		return d.Digest()
	}
	first := digest("{kind: a, settings: {x: 1, y: [2]}}")
	assert.Equal(t, first, digest("{settings: {y: [2], x: 1}, kind: a}"))
	assert.NotEqual(t, first, digest("{kind: a, settings: {x: 1, y: [3]}}"))
	assert.NotEqual(t, first, digest("{kind: b, settings: {x: 1, y: [2]}}"))
}

func TestMisplacedCustom(t *testing.T) {
	for lines, want := range map[string]string{
		"oracles: {it: {csv: a, custom: {kind: a}}}":                    "exactly one of",
		"oracles: {it: {custom: {settings: {}}}}":                       `lacks the key "kind"`,
		"oracles: {it: {custom: {kind: a, settings: [b]}}}":             "settings must hold keys",
		"targets: {it: {custom: {kind: a}, bearer: b}}\noracles: {}":    "takes only custom and timeout",
		"targets: {it: {custom: {kind: a}, smtp: 'b:25'}}\noracles: {}": "takes only custom and timeout",
		"tier: [api, custom]\noracles: {}":                              `tier cannot be "custom"; choose from api, gui, desktop`,
	} {
		_, err := loadCustom(t, lines)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "d.yaml:5")
	}

	d, err := loadCustom(t, "oracles: {}\ntargets: {mine: {custom: {kind: a}, timeout: 1s}, web: {url: 'http://127.0.0.1'}}")
	require.NoError(t, err)
	for api, want := range map[string]string{
		"{target: mine, path: /a}":                  `it is of the custom kind "a"`,
		"{target: web, custom: {}}":                 "need a target with custom",
		"{target: mine, custom: {}, path: /a}":      "takes only target and custom",
		"{target: mine, custom: text}":              "custom must hold keys",
		`{target: mine, custom: {a: "${item.no}"}}`: "item.no",
	} {
		w, err := customWorkflow(api)
		if err == nil {
			problems := d.Serves(w)
			require.Len(t, problems, 1, api)
			err = problems[0]
		}
		assert.ErrorContains(t, err, want)
	}
}

func customWorkflow(api string) (*gate.Workflow, error) {
	return gate.ParseWorkflow([]byte(`countersign: 1
name: w
items: {key: id, fields: {id: text, amount: decimal, lines: {type: list, fields: {count: integer}}}}
steps:
  - id: write
    api: `+api), nil)
}

func TestCustomValues(t *testing.T) {
	type line struct {
		Count int `yaml:"count"`
	}
	type values struct {
		ID     string `yaml:"id,required"`
		Amount string `yaml:"amount"`
		Note   string `yaml:"note"`
		Lines  []line `yaml:"lines"`
	}
	decode := func(custom string) (got values, err error) {
		w, err := customWorkflow("{target: it, custom: " + custom + "}")
		require.NoError(t, err)
		item := gate.Row{
			"id": {Type: gate.Text, Text: "{env: HOME}\nnote: x"}, "amount": {Type: gate.Decimal, Text: "12345678901234567890.10"},
			"lines": {Type: gate.List, Rows: []gate.Row{{"count": {Type: gate.Integer, Text: "3"}}}},
		}
		err = w.Steps[0].API.DecodeCustom(w.NewScope("run", gate.Inputs{}).WithItem(item), &got)
		return got, err
	}
	got, err := decode(`{id: "${item.id}", amount: "${item.amount}", note: null, lines: "${item.lines}"}`)
	require.NoError(t, err)
	assert.Equal(t, values{ID: "{env: HOME}\nnote: x", Amount: "12345678901234567890.10", Lines: []line{{3}}}, got)

	for custom, want := range map[string]string{
		`{id: a, amout: 1}`: `:6: unknown key "amout" in custom`,
		`{id: null}`:        `:6: custom lacks the key "id"`,
		`{id: {env: HOME}}`: ":6: id must be a single value", // a workflow cannot read the environment
	} {
		_, err := decode(custom)
		assert.ErrorContains(t, err, want)
	}
}

func TestTiers(t *testing.T) {
	assert.Equal(t, []gate.Tier{gate.API, gate.GUI, gate.Desktop}, gate.Tiers(), "workers' queues are named in this order")
	for tier, want := range map[gate.Tier]bool{gate.API: false, gate.GUI: true, gate.Desktop: true, "from a later version": true} {
		assert.Equal(t, want, tier.IsScreen(), tier)
	}
}
