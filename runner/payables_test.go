package runner_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner"
)

// Payables is an application in which other people work too. Its vendors and
// bills bear an editor's stamp; their ibans and lines do not.
const payablesSchema = `
CREATE TABLE vendors (id int PRIMARY KEY, name text, phone text, edited_by text, edited_at int);
CREATE TABLE ibans (id int PRIMARY KEY, vendor_id int, iban text, label text);
CREATE TABLE bills (id int PRIMARY KEY, ref text, vendor_id int, state text, synced text, edited_by text, edited_at int);
CREATE TABLE lines (id int PRIMARY KEY, bill_id int, amount text);
CREATE TABLE trail (what text);
INSERT INTO vendors VALUES (1, 'Acme', '', 'ann', 1), (2, 'Bolt', '', 'ann', 1), (3, 'Core', '', 'ann', 1), (9, 'Zinc', '', 'ann', 1);
INSERT INTO ibans VALUES (1, 1, 'DE01', ''), (9, 9, 'DE09', '');
INSERT INTO bills VALUES (90, 'old', 9, 'open', NULL, 'ann', 1);
INSERT INTO lines VALUES (90, 90, '5');
`

const payablesWorkflow = `countersign: 1
name: bills
items:
  key: n
  lock: "${item.vendor}"
  fields: {n: text, vendor: text}
steps:
  - id: enter
    require: {surface: db.vendors, where: {name: "${item.vendor}"}, as: vendor}
    api: {target: app, path: /enter, json: {n: "${item.n}", vendor: "${vendor.id}"}}
    effects:
      - {insert: db.bills, where: {ref: "B${item.n}"}, has: {vendor_id: "${vendor.id}", state: open, edited_by: robot}, any: [id], as: bill}
      - {insert: db.lines, where: {bill_id: "${bill.id}"}, any: [id, amount]}
  - id: post
    require: {surface: db.bills, where: {ref: "B${item.n}"}}
    api: {target: app, path: /post, json: {n: "${item.n}"}}
    effects: {update: db.bills, where: {ref: "B${item.n}"}, has: {state: posted}}
`

const payablesDeployment = `countersign: 1
profile: standard
store: state/store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
targets: {app: {url: "%s", timeout: 60s}}
settle: {deadline: 40ms, quiet: 0s}
oracles:
  db:
    %s
    ignore: ["*.edited_at"]
`

// stamped is the rule's test of a change c, or with no prefix of the change itself.
func stamped(c string) string {
	return strings.ReplaceAll("(C.after.edited_at != C.before.edited_at && C.after.edited_by != 'robot')", "C.", c)
}

type payables struct {
	*world
	// commit runs statements in one transaction.
	commit func(statements string)
	// within holds what a call such as "post 2" does in its own transaction too.
	within map[string]string
}

func newPayables(t *testing.T) *payables { return payablesOnSQLite(newWorld(t)) }

func payablesOnSQLite(w *world) *payables {
	if testing.Short() {
		w.Skip("these are several dozen whole runs")
	}
	w.exec("DROP TABLE accounts; DROP TABLE transfers; DROP TABLE log; DROP TABLE sessions")
	return openPayables(w, "sqlite: bank.db", func(statements string) { w.exec("BEGIN;" + statements + ";COMMIT") })
}

func openPayables(w *world, oracle string, commit func(string)) *payables {
	p := &payables{world: w, commit: commit, within: map[string]string{}}
	commit(strings.TrimSuffix(payablesSchema, ";\n"))
	server := httptest.NewServer(p)
	w.Cleanup(server.Close)
	w.put("workflow.yaml", payablesWorkflow)
	w.put("deployment.yaml", fmt.Sprintf(payablesDeployment, server.URL, oracle))
	w.put("items.csv", "n,vendor\n1,Acme\n2,Bolt\n3,Core\n")
	return p
}

func (p *payables) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var body struct{ N, Vendor string }
	assert.NoError(p, json.NewDecoder(r.Body).Decode(&body))
	call := r.URL.Path[1:] + " " + body.N
	p.mu.Lock()
	p.calls = append(p.calls, call)
	act, more := p.faults[call], p.within[call]
	delete(p.faults, call)
	p.mu.Unlock()
	commit := func() {
		p.commit("SELECT 1;" + strings.NewReplacer("$n", body.N, "$vendor", body.Vendor).Replace(map[string]string{
			"/enter": "INSERT INTO bills VALUES ($n, 'B$n', $vendor, 'open', NULL, 'robot', 1); INSERT INTO lines VALUES ($n, $n, '7')",
			"/post":  "UPDATE bills SET state = 'posted' WHERE id = $n",
			"/pay":   "UPDATE bills SET state = 'paid' WHERE id = $n",
		}[r.URL.Path]) + ";" + more + ";SELECT 1")
	}
	if act == nil {
		commit()
	} else {
		act(out, commit)
	}
}

// meanwhile has other people commit each of the transactions just after a call's own.
func (p *payables) meanwhile(call string, transactions ...string) {
	p.on(call, func(_ http.ResponseWriter, commit func()) {
		commit()
		for _, statements := range transactions {
			p.commit(statements)
		}
	})
}

func (p *payables) waive(lines ...string) {
	for _, line := range lines {
		p.extend("deployment.yaml", "    "+line+"\n")
	}
}

// excuses returns the evidence of each excused change, after its surface. It follows expect.
func (p *payables) excuses() (all []string) {
	for line := range strings.Lines(p.read("out/journal.jsonl")) {
		var entry struct {
			Values struct {
				Foreign []struct {
					Surface string
					Excuse  struct{ Waiver, Evidence string }
				}
			}
		}
		require.NoError(p, json.Unmarshal([]byte(line), &entry))
		for _, c := range entry.Values.Foreign {
			all = append(all, strings.Join(strings.Fields(c.Surface+" "+c.Excuse.Waiver+" "+c.Excuse.Evidence), " "))
		}
	}
	return all
}

// A visit is what other people do during the second item, and what should come of it.
type visit struct {
	// others commit apart from the write, and within is part of it.
	others []string
	within string
	// excuses are those of a run that ends VERIFIED. Otherwise the reason holds why.
	excuses []string
	why     string
}

func (v visit) check(p *payables) {
	p.within["post 2"] = v.within
	p.meanwhile("post 2", v.others...)
	r := p.run()
	if v.excuses != nil {
		p.expect(r, runner.Verified)
		assert.ElementsMatch(p, v.excuses, p.excuses())
		assert.Equal(p, len(v.excuses), r.Foreign)
		return
	}
	p.expect(r, inDoubt)
	assert.Contains(p, r.Reason, v.why)
	assert.True(p, strings.HasSuffix(p.sent(), "post 2"), "it stops at that very write, not after %s", p.sent())
}

const (
	editZinc    = "UPDATE vendors SET phone = phone || '1', edited_by = 'ann', edited_at = edited_at + 1 WHERE id = 9"
	stampOld    = "UPDATE bills SET edited_at = edited_at + 1 WHERE id = 90"
	newBill     = "INSERT INTO bills VALUES (50, 'new', 9, 'open', NULL, 'ann', 1); INSERT INTO lines VALUES (50, 50, '1')"
	editOldLine = "UPDATE lines SET amount = '6' WHERE id = 90"
	changeIBAN  = "UPDATE ibans SET iban = 'XX' WHERE id = 9"
)
