package runner_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

func goingOn(t *testing.T) *payables {
	p := newPayables(t)
	p.extend("workflow.yaml", "on_doubt: next_item\nmax_doubts: 2\n")
	p.put("items.csv", "n,vendor\n1,Acme\n2,Bolt\n3,Acme\n4,Core\n5,Zinc\n")
	return p
}

// lose answers a call with a 500, and returns what makes it land after all.
func (p *payables) lose(call string) (land func()) {
	var commit func()
	p.on(call, func(out http.ResponseWriter, c func()) { commit = c; out.WriteHeader(http.StatusInternalServerError) })
	return func() { commit() }
}

func TestARunGoesOnPastAnUnknownWrite(t *testing.T) {
	p := goingOn(t)
	p.lose("enter 1")
	r := p.run()
	p.expect(r, inDoubt, inDoubt, verified, notStarted, verified, verified)
	assert.Contains(t, r.Items[2].Reason, `it waits for "1", which has the same lock`)

	r = p.resume(r)
	p.expect(r, inDoubt, inDoubt, verified, notStarted)
	require.NoError(t, p.decide(r, gate.Resend))
	p.expect(p.resume(r), verified)
	assert.Equal(t, "enter 1, enter 2, post 2, enter 4, post 4, enter 5, post 5, enter 1, post 1, enter 3, post 3", p.sent())
}

func TestARunStopsAtOneDoubtTooMany(t *testing.T) {
	p := goingOn(t)
	for _, call := range []string{"enter 1", "enter 2", "post 4"} {
		p.lose(call)
	}
	r := p.run()
	p.expect(r, inDoubt, inDoubt, inDoubt, notStarted, inDoubt, notStarted)
	p.resume(r)
	assert.Equal(t, "enter 1, enter 2, enter 4, post 4", p.sent())
}

func TestAWriteThatWasPassedLands(t *testing.T) {
	for name, c := range map[string]struct{ within, sent string }{
		"as declared":     {"", "enter 1, enter 2, post 2, enter 4, post 4, enter 5, post 5, post 1, enter 3, post 3"},
		"wrong":           {"UPDATE bills SET vendor_id = 9 WHERE id = 1", "enter 1, enter 2, post 2"},
		"with collateral": {changeIBAN, "enter 1, enter 2, post 2"},
	} {
		t.Run(name, func(t *testing.T) {
			p := goingOn(t)
			p.within["enter 1"] = c.within
			land := p.lose("enter 1")
			p.on("post 2", func(_ http.ResponseWriter, commit func()) { commit(); land() })
			if r := p.run(); c.within == "" {
				p.expect(r, verified)
				assert.Zero(t, r.Decisions)
			} else {
				p.expect(r, inDoubt)
			}
			assert.Equal(t, c.sent, p.sent())
		})
	}
}

func TestADoubtHidesNoOtherChange(t *testing.T) {
	p := goingOn(t)
	p.lose("enter 1")
	p.within["enter 2"] = "INSERT INTO lines VALUES (70, 90, '1')" // like a line of the lost bill, whose id is unknown
	p.expect(p.run(), inDoubt)
	assert.Equal(t, "enter 1, enter 2", p.sent())
}

func TestOtherPeoplesChildRecordsDoNotStirADoubt(t *testing.T) {
	p := goingOn(t)
	p.waive(relatedRule())
	p.lose("enter 1")
	p.meanwhile("enter 2", newBill)
	p.expect(p.run(), inDoubt, inDoubt, verified, notStarted, verified, verified)
}

func TestAConflictingWriteIsNeverPassed(t *testing.T) {
	p := goingOn(t)
	p.within["enter 1"] = "UPDATE bills SET vendor_id = 9 WHERE id = 1"
	p.expect(p.run(), inDoubt)
	assert.Equal(t, "enter 1", p.sent())
}

func TestItemsWaitForARecordInDoubt(t *testing.T) {
	w := newWorld(t)
	w.edit("workflow.yaml", "  lock: \"${item.account}\"\n", "")
	w.extend("workflow.yaml", "on_doubt: next_item\n")
	w.put("items.csv", "ref,account,owner,amount\nT1,001,Ada,1\nT2,001,Ada,2\nT3,003,Cy,3\n")
	w.on("book T1", answer(http.StatusInternalServerError))
	r := w.run()
	w.expect(r, inDoubt, inDoubt, notStarted, verified)
	assert.Contains(t, r.Items[1].Reason, "the same record of db.accounts")
	assert.Equal(t, "book T1, book T3, release T3", w.sent(), "the after steps wait too")

	require.NoError(t, w.decide(r, gate.Resend))
	w.expect(w.resume(r), verified)
	assert.Equal(t, "3", w.query("SELECT transfer FROM log WHERE event = 'closed'"))
}
