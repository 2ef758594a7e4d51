package runner_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner"
)

// oneWrite replaces the workflow by a single write, which does statement.
func (w *world) oneWrite(before, rest, statement string) {
	w.put("items.csv", "n\n1\n")
	w.put("workflow.yaml", fmt.Sprintf(`{countersign: 1, name: one, items: {key: n, fields: {n: text}}, steps: [%s
  {id: w, require: {surface: db.accounts, where: {number: "009"}, as: z}, api: {target: bank, path: /w, json: {}}, %s}]}`, before, rest))
	w.on("w", func(http.ResponseWriter, func()) { w.exec(statement) })
}

func TestLikeLinesNeedOneRecordEach(t *testing.T) {
	const lines = `if_done: skip, effects: [
    {insert: db.transfers, where: {ref: P}, as: parent},
    {insert: db.log, for_each: "${['a', 'b', 'a']}", each: line, where: {transfer: "${parent.id}"}, has: {event: "${line}"}}]`
	for events, want := range map[string]runner.Outcome{`'b','a','a'`: verified, `'a','b'`: inDoubt, `'a','b','b'`: inDoubt, `'a','a','a','b'`: inDoubt} {
		t.Run(events, func(t *testing.T) {
			w := newWorld(t)
			w.oneWrite("", lines, `INSERT INTO transfers (ref) VALUES ('P'); INSERT INTO log SELECT 1, value FROM json_each(json_array(`+events+`))`)
			r := w.run()
			if w.expect(r, want); want == verified {
				audit, err := w.runner().Audit(t.Context(), r.Run)
				require.NoError(t, err)
				assert.Empty(t, audit.Findings)
			}
		})
	}
	t.Run("one that is there does not stand for two", func(t *testing.T) {
		w := newWorld(t)
		w.exec(`INSERT INTO log VALUES ('x', NULL)`)
		w.oneWrite("", `if_done: skip, effects: [{insert: db.log, where: {transfer: x}}, {insert: db.log, where: {transfer: x}}]`, `SELECT 1`)
		w.expect(w.run(), halted)
	})
}

func TestAWriteOfAnyValueIsSentAndMustChangeSomething(t *testing.T) {
	for statement, want := range map[string]runner.Outcome{`UPDATE accounts SET iban = 'new' WHERE number = '009'`: verified, `SELECT 1`: inDoubt} {
		t.Run(statement, func(t *testing.T) {
			w := newWorld(t)
			w.oneWrite("", `if_done: skip, effects: {update: db.accounts, where: {number: "009"}, any: iban}`, statement)
			w.expect(w.run(), want)
			assert.Equal(t, "w", w.sent())
		})
	}
}

func TestUnnamedStepsOnOneLineAreNotTakenForEachOther(t *testing.T) {
	w := newWorld(t)
	w.oneWrite(`{read: {surface: db.accounts, where: {number: "001"}, as: a}}, {choose: {steps: [{read: {surface: db.accounts, where: {number: "002"}, as: b}}, {halt: "${a.owner} and ${b.owner}"}]}},`,
		`effects: {insert: db.log, where: {event: x}}`, `SELECT 1`)
	assert.Contains(t, w.run().Reason, "Ada and Bo")
}

func TestAHaltDoesNotQuoteAMaskedValue(t *testing.T) {
	w := newWorld(t)
	w.extend("deployment.yaml", "mask: db.accounts.iban\n")
	w.oneWrite("", `effects: {delete: db.log, where: {event: "${z.iban}"}}`, `SELECT 1`)
	w.expect(w.run(), halted)
	w.absent("out", "DE1100")
}
