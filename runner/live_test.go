package runner_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

func relatedRule() string {
	return `foreign: "` + stamped("") + ` || surface == 'lines' && related('bills', 'id', (kind == 'delete' ? before : after).bill_id).exists(c, ` + stamped("c.") + `)"`
}

func TestOtherPeopleWithoutAFeed(t *testing.T) {
	const byStamp = " foreign stamp"
	for name, v := range map[string]visit{
		"a parent and its child":    {others: []string{newBill}, excuses: []string{"db.bills" + byStamp, "db.lines" + byStamp}},
		"only the parent's stamp":   {others: []string{stampOld + ";" + editOldLine}, excuses: []string{"db.lines" + byStamp}},
		"a child is deleted":        {others: []string{stampOld + "; DELETE FROM lines WHERE id = 90"}, excuses: []string{"db.lines" + byStamp}},
		"a job on a finished bill":  {others: []string{"UPDATE bills SET synced = 'y' WHERE id = 1"}, excuses: []string{"db.bills shared rule"}},
		"a job on the written bill": {others: []string{"UPDATE bills SET synced = 'y' WHERE id = 2"}, excuses: []string{"db.bills shared rule"}},
		"a child alone":             {within: editOldLine, why: "the foreign rule does not hold"},
		"more than shared":          {others: []string{"UPDATE bills SET synced = 'y', vendor_id = 9, edited_at = 7 WHERE id = 1"}, why: "reads or writes"},
		"a line for our own bill":   {others: []string{"INSERT INTO lines VALUES (51, 1, '1')"}, why: "reads or writes"},
		"a protected column":        {others: []string{"UPDATE vendors SET name = 'X', edited_at = 2 WHERE id = 9"}, why: "protects"},
		"a new protected value":     {others: []string{"INSERT INTO vendors VALUES (8, 'New', '', 'ann', 1)"}, why: "protects"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPayables(t)
			p.waive(relatedRule(), "shared: [bills.synced]", "protect: [vendors.name]")
			v.check(p)
		})
	}
}

func TestOnePersonEditsARowTwice(t *testing.T) {
	p := newPayables(t)
	p.waive(relatedRule())
	p.meanwhile("enter 1", editZinc)
	visit{others: []string{editZinc}, excuses: []string{"db.vendors foreign stamp", "db.vendors foreign stamp"}}.check(p)
}

func TestAnOldStampDoesNotVouchForAChild(t *testing.T) {
	p := newPayables(t)
	p.waive(relatedRule())
	p.meanwhile("enter 2", stampOld)
	visit{within: editOldLine, why: "does not hold"}.check(p)
}

func TestAChangeThatOnlyARuleVouchesForIsCalledThat(t *testing.T) {
	p := newPayables(t)
	p.waive(`foreign: "surface == 'ibans'"`)
	p.within["post 2"] = changeIBAN
	r := p.run()
	p.expect(r, verified)
	assert.Equal(t, []string{"db.ibans foreign rule"}, p.excuses())
	assert.Equal(t, 1, r.RuleOnly)
}

func TestWithARuleALargeSystemIsAuditedAtEachWrite(t *testing.T) {
	p := newPayables(t)
	p.commit("WITH RECURSIVE n(i) AS (SELECT 100 UNION SELECT i + 1 FROM n WHERE i < 1100) INSERT INTO vendors SELECT i, i, '', 'ann', 1 FROM n")
	p.waive(relatedRule())
	p.meanwhile("enter 3", editZinc)
	visit{within: "UPDATE vendors SET name = 'damaged' WHERE id = 9", why: "damaged"}.check(p)
}

func TestASharedColumnThatTheWorkflowUsesIsNotShared(t *testing.T) {
	p := newPayables(t)
	p.waive("shared: [bills.state, bills.snyced]", "protect: [iban.iban]")
	checked, err := p.runner().Check(t.Context(), p.request())
	require.NoError(t, err)
	assert.Subset(t, checked.Warnings, []string{
		"shared does nothing for db.bills.state, because the workflow uses it",
		"db: shared names bills.snyced, which is no known column; write it as SURFACE.COLUMN",
		"db: protect names iban.iban, which is no known column; write it as SURFACE.COLUMN",
	})
	visit{others: []string{"UPDATE bills SET state = 'void' WHERE id = 1"}, why: "void"}.check(p)
}

func TestAJobOnANewRecordBeforeItIsRead(t *testing.T) {
	p := newPayables(t)
	p.waive("shared: [bills.synced]")
	p.meanwhile("enter 1", "UPDATE bills SET synced = 'a' WHERE id = 1")
	p.on("post 1", func(_ http.ResponseWriter, commit func()) {
		p.commit("UPDATE bills SET synced = 'b' WHERE id = 1")
		commit()
	})
	p.expect(p.run(), verified)
	assert.Equal(t, []string{"db.bills shared rule", "db.bills shared rule"}, p.excuses())
}

func TestMendingWhatHaltedAnItem(t *testing.T) {
	const newVendor = "INSERT INTO vendors VALUES (4, 'Dune', '', 'ann', 1)"
	unknownVendor := func(t *testing.T) *payables {
		p := newPayables(t)
		p.put("items.csv", "n,vendor\n1,Acme\n2,Dune\n3,Dune\n4,Core\n")
		return p
	}
	t.Run("while the run is stopped", func(t *testing.T) {
		p := unknownVendor(t)
		p.waive(relatedRule())
		r := p.run()
		p.expect(r, partial, verified, halted)
		p.commit(newVendor)
		r = p.resume(r)
		p.expect(r, verified)
		assert.Zero(t, r.Decisions)
	})
	t.Run("while it goes on", func(t *testing.T) {
		p := unknownVendor(t)
		p.waive(relatedRule())
		p.extend("workflow.yaml", "on_halt: next_item\n")
		p.meanwhile("enter 4", newVendor)
		r := p.run()
		p.expect(r, partial, verified, halted, halted, verified)
		p.expect(p.resume(r), verified)
	})
	t.Run("a later lookup needs the mend too", func(t *testing.T) {
		p := unknownVendor(t)
		p.waive(`foreign: "idle"`)
		p.edit("workflow.yaml", "  - id: post\n", `  - read: {surface: db.ibans, where: {vendor_id: "${vendor.id}"}, count: any}`+"\n  - id: post\n")
		r := p.run()
		p.commit(newVendor + "; INSERT INTO ibans VALUES (4, 4, 'DE04', '')")
		p.expect(p.resume(r), verified)
	})
	t.Run("with no rule it takes a decision", func(t *testing.T) {
		p := unknownVendor(t)
		r := p.run()
		p.commit(newVendor)
		r = p.resume(r)
		p.expect(r, inDoubt)
		require.NoError(t, p.decide(r, gate.Accept))
		p.expect(p.resume(r), verified)
	})
	t.Run("what a sent write read stays protected", func(t *testing.T) {
		p := unknownVendor(t)
		p.waive(`foreign: "true"`)
		r := p.run()
		p.commit(newVendor + "; UPDATE vendors SET phone = '1' WHERE id = 1")
		r = p.resume(r)
		p.expect(r, inDoubt)
		assert.Equal(t, 1, r.Doubts)
	})
}

func TestAnAmendedRuleTakesNoOldStampForANewOne(t *testing.T) {
	p := newPayables(t)
	p.within["post 2"] = "UPDATE vendors SET phone = 'damaged' WHERE id = 9"
	land := p.lose("post 2")
	r := p.run()
	p.waive(relatedRule())
	p.amend(r)
	land()
	r = p.resume(r)
	p.expect(r, inDoubt)
	assert.Contains(t, r.Reason, "damaged")
}

func conflictHidesNothing(p *payables) {
	p.within["enter 2"] = "UPDATE bills SET edited_by = 'api' WHERE id = 2;" + editOldLine
	r := p.run()
	p.expect(r, inDoubt)
	assert.Contains(p, fmt.Sprint(p.doubts(r).Doubts), `amount went from "5" to "6"`)
}

func refusedLandingHidesNothing(p *payables) {
	p.within["enter 2"] = changeIBAN
	var land func()
	p.on("enter 2", func(out http.ResponseWriter, commit func()) { land = commit; out.WriteHeader(http.StatusConflict) })
	r := p.run()
	land()
	r = p.resume(r)
	p.expect(r, inDoubt)
	assert.Contains(p, fmt.Sprint(p.doubts(r).Doubts), "db.ibans")
}

func parallelBesideAClerk(p *payables) {
	items := "n,vendor\n"
	for n := 100; n < 115; n++ {
		items += fmt.Sprintf("%d,%s\n", n, []string{"Acme", "Bolt", "Core"}[n%3])
		for i, call := range []string{"enter", "post"} {
			p.meanwhile(fmt.Sprint(call, " ", n), fmt.Sprintf("%s; UPDATE lines SET amount = '%d.%d' WHERE id = 90", stampOld, n, i))
		}
	}
	p.put("items.csv", items)
	p.edit("deployment.yaml", "deadline: 40ms", "deadline: 30s")
	request := p.request()
	request.Parallel = 3
	p.expect(p.runIn(p.Context(), request), verified)
}

func TestIdleExcusesNothingOfOurs(t *testing.T) {
	for name, check := range map[string]func(*payables){"conflicting": conflictHidesNothing, "refused": refusedLandingHidesNothing} {
		t.Run(name, func(t *testing.T) {
			p := newPayables(t)
			p.waive(`foreign: "idle"`)
			check(p)
		})
	}
}

func TestARunIsIdleAgainAfterAResend(t *testing.T) {
	p := newPayables(t)
	p.waive(`foreign: "idle"`)
	p.put("items.csv", "n,vendor\n1,Acme\n2,Dune\n")
	p.lose("enter 1")
	r := p.run()
	require.NoError(t, p.decide(r, gate.Resend))
	p.expect(p.resume(r), partial)
	p.commit("INSERT INTO vendors VALUES (4, 'Dune', '', 'ann', 1)")
	p.expect(p.resume(r), verified)
}

func TestParallelItemsBesideAClerk(t *testing.T) {
	p := newPayables(t)
	p.waive(relatedRule())
	parallelBesideAClerk(p)
}

func TestOurOwnChangeVouchesForNothing(t *testing.T) {
	p := newPayables(t)
	p.waive(relatedRule())
	p.put("workflow.yaml", payWorkflow)
	p.put("items.csv", "n\n90\n")
	p.within["pay 90"] = stampOld + ";" + editOldLine
	p.expect(p.run(), inDoubt)
}
