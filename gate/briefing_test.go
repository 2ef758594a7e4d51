package gate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

const outlined = `countersign: 1
store: "postgres://runner:hunter1@db.example/store"
key: runner.key
trust: {sealers: author.pub}
targets:
  erp: {url: "https://robot:hunter2@erp.example/api?token=hunter3", bearer: hunter4, headers: {X-Key: {env: KEY, prefix: hunter5}}}
  queue: {custom: {kind: mq, settings: {address: "mq.example:5672", password: hunter6, token: {env: TOKEN}, more: [hunter7]}}}
oracles:
  books: {postgres: "postgres://reader:12/hunter8@db.example/books", ignore: [sessions], protect: vendors.iban}
  other: {postgres: "host=db password=hunter9"}
policy: [{name: cap, item: item.amount <= 100}]
`

// outlineWith loads the deployment in a new folder, after replacing each pair of texts.
func outlineWith(t *testing.T, pairs ...string) gate.Outline {
	dir := t.TempDir()
	_, err := gate.GenerateKey(filepath.Join(dir, "author"))
	require.NoError(t, err)
	file := filepath.Join(dir, "deployment.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.NewReplacer(pairs...).Replace(outlined)), 0o644))
	d, err := gate.LoadDeployment(file)
	require.NoError(t, err)
	return d.Outline()
}

func TestAnOutlineHoldsNoSecret(t *testing.T) {
	text, err := json.Marshal(outlineWith(t))
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hunter")
	for _, shown := range []string{"postgres://db.example/store", "https://erp.example/api", "the secret KEY", "mq.example:5672", "TOKEN"} {
		assert.Contains(t, string(text), shown)
	}
}

func TestChangesToADeploymentInWords(t *testing.T) {
	changes := outlineWith(t,
		"erp.example", "erp.example.net", "<= 100", "<= 900", "  queue:", "  bank: {url: https://bank.example}\n  queue:",
		"ignore: [sessions], protect: vendors.iban", `ignore: [sessions, "vendors.*"], shared: bills.note, foreign: "true"`,
	).ChangesSince(outlineWith(t))
	assert.Equal(t, []string{
		`New target "bank" (the address https://bank.example).`,
		`In the target "erp", the address is now https://erp.example.net/api?…. It was https://erp.example/api?….`,
		"New waiver: In books, these are not watched: vendors.* (* stands for any name). " +
			"An undeclared change there goes unnoticed, even if this run causes it.",
		"New waiver: In books, an undeclared change is excused, and does not stop the run, " +
			"if it fits the rule: true (so every change fits). " +
			"A side effect of this run's own writes is excused too, if it fits.",
		"New waiver: In books, other people may change bills.note, even in records that this run reads or writes. " +
			"Such a change is listed, and does not stop the run.",
		`In the policy rule "cap", the limit on each item is now item.amount <= 900. It was item.amount <= 100.`,
		"Withdrawn protection, which said: In books, these are protected: vendors.iban. No rule excuses a change there.",
	}, slices.Concat(changes[:6], changes[7:]))
	assert.Contains(t, changes[6], "The key of the sealer author is now ")
}

func TestChangesToAWorkflowInWords(t *testing.T) {
	outline := func(steps ...string) gate.Outline {
		source := "countersign: 1\nname: pay\nitems: {key: id, fields: {id: text}}\nsteps:\n"
		for _, step := range steps {
			id, path, _ := strings.Cut(step, " ")
			source += "  - {id: " + id + ", api: {target: bank, path: " + path + "}, effects: {insert: paid, where: {id: x}}}\n"
		}
		w, err := gate.ParseWorkflow([]byte(source), nil)
		require.NoError(t, err)
		return w.Outline()
	}
	was := outline("check /check", "pay /pay", "tell /tell")
	assert.Empty(t, was.ChangesSince(was))
	assert.Equal(t, []string{
		`New step "tip" (path /tip; target bank; insert paid).`,
		`The step "tell" is gone (path /tell; target bank; insert paid).`,
		"The steps come in another order: pay, check, tip. It was check, pay, tell.",
		`In the step "pay", api.path is now /pay/twice. It was /pay.`,
	}, outline("pay /pay/twice", "check /check", "tip /tip").ChangesSince(was))
}
