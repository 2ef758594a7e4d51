package runner_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

const payWorkflow = `countersign: 1
name: payments
items: {key: n, fields: {n: text}}
steps:
  - id: pay
    require: {surface: db.bills, where: {id: "${item.n}"}}
    api: {target: app, path: /pay, json: {n: "${item.n}"}}
    effects: {update: db.bills, where: {id: "${item.n}"}, has: {state: paid}}
`

// another returns a request for other work, and leaves the project's files as they were.
func (p *payables) another(workflow, items string) runner.Request {
	defer p.put("workflow.yaml", p.read("workflow.yaml"))
	defer p.put("items.csv", p.read("items.csv"))
	p.put("workflow.yaml", workflow)
	p.put("items.csv", items)
	return p.request()
}

// during does a whole run within a call, after the call's commit.
func (p *payables) during(call string, request runner.Request) (result *runner.Result) {
	result, other := &runner.Result{}, p.runner()
	p.on(call, func(_ http.ResponseWriter, commit func()) {
		commit()
		if r, err := other.Run(p.Context(), request); assert.NoError(p, err) {
			*result = *r
		}
	})
	return result
}

func TestRunsExplainEachOthersWrites(t *testing.T) {
	p := newPayables(t)
	other := p.during("enter 2", p.another(payablesWorkflow, "n,vendor\n7,Acme\n8,Zinc\n"))
	r := p.run()
	p.expect(r, verified)
	assert.Equal(t, []int{6, 6, 0}, []int{r.Foreign, r.OtherRuns, r.RuleOnly})
	assert.Contains(t, p.excuses(), "db.lines run")
	p.expect(other, verified)
}

func TestAJournalIsBetterEvidenceThanARule(t *testing.T) {
	p := newPayables(t)
	p.waive(`foreign: "true"`)
	p.during("enter 2", p.another(payWorkflow, "n\n90\n"))
	p.expect(p.run(), verified)
	assert.Equal(t, []string{"db.bills run"}, p.excuses())
}

func TestRunsSideBySide(t *testing.T) {
	p := newPayables(t)
	p.edit("deployment.yaml", "deadline: 40ms", "deadline: 30s")
	var group sync.WaitGroup
	results := make([]*runner.Result, 3)
	for i := range results {
		items := "n,vendor\n"
		for n := range 6 {
			items += fmt.Sprintf("%d,%s\n", 100*(i+1)+n, []string{"Acme", "Bolt"}[n%2])
		}
		r, request := p.runner(), p.another(payablesWorkflow, items)
		request.Parallel = i + 1
		group.Go(func() {
			var err error
			results[i], err = r.Run(t.Context(), request)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	for _, r := range results {
		p.expect(r, verified)
	}
}

func TestRunsOnOneRecordConflict(t *testing.T) {
	t.Run("the other writes ours", func(t *testing.T) {
		p := newPayables(t)
		other := p.during("enter 2", p.another(payWorkflow, "n\n1\n"))
		r := p.run()
		p.expect(r, inDoubt)
		assert.Contains(t, r.Reason, "run "+other.Run+" has written a record that this run reads or writes")
	})
	t.Run("we come to write the other's", func(t *testing.T) {
		p := newPayables(t)
		p.put("workflow.yaml", payWorkflow)
		p.put("items.csv", "n\n90\n5\n")
		other := p.during("pay 90", p.another(payablesWorkflow, "n,vendor\n5,Acme\n"))
		r := p.run()
		p.expect(r, inDoubt)
		assert.Contains(t, r.Reason, "run "+other.Run+" wrote it, and this run would write the same record")
		assert.NotContains(t, p.sent(), "pay 5")
	})
}

func TestAnotherRunExplainsOnlyWhatItDeclared(t *testing.T) {
	p := newPayables(t)
	p.within["post 7"] = changeIBAN
	other := p.during("enter 2", p.another(payablesWorkflow, "n,vendor\n7,Acme\n"))
	r := p.run()
	p.expect(other, inDoubt)
	p.expect(r, inDoubt)
	assert.Equal(t, 1, r.Doubts)
	assert.Contains(t, r.Reason, "db.ibans")
}

func TestAnotherRunsWriteExplainsOneChange(t *testing.T) {
	const note = `countersign: 1
name: notes
items: {key: n, fields: {n: text}}
steps:
  - id: note
    require: {surface: db.vendors, where: {id: "9"}}
    api: {target: app, path: /note, json: {n: "${item.n}"}}
    effects: {insert: db.trail, where: {what: "${item.n}"}}
`
	const insert = "INSERT INTO trail VALUES ('7')"
	for _, when := range []string{"before the run", "during it"} {
		t.Run(when, func(t *testing.T) {
			p := newPayables(t)
			p.within["note 7"], p.within["post 2"] = insert, insert
			if request := p.another(note, "n\n7\n"); when == "during it" {
				p.during("enter 1", request)
			} else {
				p.expect(p.runIn(t.Context(), request), verified)
			}
			r := p.run()
			p.expect(r, inDoubt)
			assert.True(t, strings.HasSuffix(p.sent(), "post 2"), p.sent())
		})
	}
}

func TestAnotherRunsUnconfirmedWriteLands(t *testing.T) {
	for name, c := range map[string]struct {
		within string
		want   runner.Outcome
	}{"as declared": {"", verified}, "wrong": {"UPDATE bills SET vendor_id = 9 WHERE id = 7", inDoubt}} {
		t.Run(name, func(t *testing.T) {
			p := newPayables(t)
			p.within["enter 7"] = c.within
			land := p.lose("enter 7")
			other := p.runIn(t.Context(), p.another(payablesWorkflow, "n,vendor\n7,Acme\n"))
			p.on("enter 2", func(_ http.ResponseWriter, commit func()) { commit(); land() })
			p.expect(p.run(), c.want)
			p.expect(p.resume(other), c.want)
		})
	}
}

func TestARunOnAnotherSystemExplainsNothing(t *testing.T) {
	p := newPayables(t)
	twin := payablesOnSQLite(buildWorld(t))
	twin.edit("deployment.yaml", "state/store.db", p.path("state/store.db"))
	p.within["post 2"] = "UPDATE bills SET state = 'paid' WHERE id = 90"
	request, other := twin.another(payWorkflow, "n\n90\n"), twin.runner()
	p.on("enter 1", func(_ http.ResponseWriter, commit func()) {
		commit()
		if r, err := other.Run(t.Context(), request); assert.NoError(t, err) {
			assert.Equal(t, verified, r.Outcome)
		}
	})
	p.expect(p.run(), inDoubt)
}

func TestALaterAuditKnowsLaterRuns(t *testing.T) {
	p := newPayables(t)
	r := p.run()
	p.commit("UPDATE bills SET vendor_id = 9 WHERE id = 2")
	later := p.runIn(t.Context(), p.another(payWorkflow, "n\n1\n2\n3\n"))
	p.expect(later, verified)
	p.commit("UPDATE bills SET state = 'void' WHERE id = 3")

	audit, err := p.runner().Audit(t.Context(), r.Run)
	require.NoError(t, err)
	require.Len(t, audit.Explained, 1)
	assert.Equal(t, []string{"1", later.Run}, []string{audit.Explained[0].Item, audit.Explained[0].Run})
	require.Len(t, audit.Findings, 2, "one was spoiled before the later run, and one after it")
	assert.Equal(t, []string{"2", "3"}, []string{audit.Findings[0].Item, audit.Findings[1].Item})
}

func TestAnotherRunsLostWriteExplainsNoStrayChild(t *testing.T) {
	for _, resent := range []bool{false, true} {
		t.Run(fmt.Sprint("resent ", resent), func(t *testing.T) {
			p := newPayables(t)
			p.lose("enter 7")
			other := p.runIn(t.Context(), p.another(payablesWorkflow, "n,vendor\n7,Acme\n"))
			if resent {
				require.NoError(t, p.decide(other, gate.Resend))
				p.expect(p.resume(other), verified)
			}
			visit{within: "INSERT INTO lines VALUES (70, 90, '1000')", why: "db.lines"}.check(p)
		})
	}
}

func TestAJobBetweenAnotherRunsWrites(t *testing.T) {
	p := newPayables(t)
	p.waive("shared: [bills.synced]")
	p.meanwhile("enter 7", "UPDATE bills SET synced = 'y' WHERE id = 7")
	p.during("enter 2", p.another(payablesWorkflow, "n,vendor\n7,Acme\n"))
	p.expect(p.run(), verified)
}

func TestAnotherRunWroteWhatWeLookUpNext(t *testing.T) {
	p := newPayables(t)
	p.within["note 3"] = "UPDATE vendors SET phone = '5' WHERE id = 3"
	other := p.runner()
	request := p.another(strings.NewReplacer("db.bills", "db.vendors", "state: paid", `phone: "5"`, "/pay", "/note").Replace(payWorkflow), "n\n3\n")
	p.progress = func(e runner.Event) {
		if e.Kind == "finished" && e.Item == "2" {
			_, err := other.Run(t.Context(), request)
			assert.NoError(t, err)
		}
	}
	r := p.run()
	p.expect(r, verified)
	assert.Equal(t, 1, r.OtherRuns)
}

func TestAnotherRunsConfirmedAndUnconfirmedWritesToOneRecord(t *testing.T) {
	p := newPayables(t)
	p.waive("shared: [bills.synced]")
	p.on("enter 2", answer(http.StatusConflict))
	r := p.run()
	land := p.lose("post 7")
	p.runIn(t.Context(), p.another(payablesWorkflow, "n,vendor\n7,Acme\n"))
	land()
	p.commit("UPDATE bills SET synced = 'y' WHERE id = 7")
	r = p.resume(r)
	p.expect(r, verified)
	assert.Equal(t, 3, r.OtherRuns)
}
