package runner_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner"
)

func TestOtherPeopleWithTheFeed(t *testing.T) {
	server := pgtest.Start(t, "max_replication_slots=40")
	open := func(t *testing.T, rule string) *payables {
		w, database := newWorld(t), server.NewDatabase(t)
		p := openPayables(w, "postgres: "+server.URL(database), func(statements string) { server.Exec(t, database, statements) })
		p.waive("feed: true", `foreign: "`+rule+`"`, "shared: [bills.synced]")
		return p
	}
	byParent := "transaction.exists(c, " + stamped("c.") + ")"
	const by = " foreign transaction"
	for name, v := range map[string]visit{
		"a parent and its child":   {others: []string{newBill}, excuses: []string{"db.bills" + by, "db.lines" + by}},
		"only the parent's stamp":  {others: []string{stampOld + ";" + editOldLine}, excuses: []string{"db.lines" + by}},
		"one row twice":            {others: []string{editZinc, editZinc}, excuses: []string{"db.vendors" + by}},
		"a row with no key":        {others: []string{stampOld + "; INSERT INTO trail VALUES ('x')"}, excuses: []string{"db.trail" + by}},
		"a job on the written row": {others: []string{"UPDATE bills SET synced = 'y' WHERE id = 2"}, excuses: []string{"db.bills shared transaction"}},
		"a job and then a person": {
			others:  []string{"UPDATE bills SET synced = 'y' WHERE id = 90", "UPDATE bills SET state = 'x', edited_at = 2 WHERE id = 90"},
			excuses: []string{"db.bills" + by},
		},
		"a child apart from its parent": {others: []string{stampOld, editOldLine}, why: "does not hold"},
		"no stamp, and then a person":   {others: []string{"UPDATE vendors SET name = 'X' WHERE id = 9", editZinc}, why: "does not hold"},
		"a person, and then no stamp":   {others: []string{editZinc, "UPDATE vendors SET name = 'X' WHERE id = 9"}, why: "does not hold"},
		"our trigger forges a stamp":    {within: editZinc + ";" + changeIBAN, why: "committed together"},
		"our damage, then a person":     {within: "UPDATE vendors SET name = 'X' WHERE id = 9", others: []string{editZinc}, why: "committed together"},
		"our row with no key":           {within: stampOld + "; INSERT INTO trail VALUES ('x')", why: "committed together"},
		"our own shared column":         {within: "UPDATE bills SET synced = 'y' WHERE id = 2", why: "committed together"},
		"a bystander's shared column":   {within: "UPDATE bills SET synced = 'y' WHERE id = 90", why: "committed together"},
	} {
		t.Run(name, func(t *testing.T) { v.check(open(t, byParent)) })
	}
	t.Run("a parent and its child while the run is stopped", func(t *testing.T) {
		p := open(t, byParent)
		p.on("enter 2", answer(http.StatusConflict))
		r := p.run()
		p.commit(newBill)
		p.expect(p.resume(r), verified)
		assert.Equal(t, []string{"db.bills" + by, "db.lines" + by}, p.excuses())
	})
	for name, c := range map[string]struct {
		within string
		want   runner.Outcome
	}{
		"nothing more": {"", verified}, "an update": {changeIBAN, inDoubt}, "a delete": {"DELETE FROM ibans WHERE id = 9", inDoubt},
	} {
		t.Run("a write that lands unfollowed with "+name, func(t *testing.T) {
			p := open(t, "true")
			p.within["post 2"] = c.within
			land := p.lose("post 2")
			r := p.run()
			p.expect(r, inDoubt)
			land()
			p.commit(editZinc)
			r = p.resume(r)
			p.expect(r, c.want)
			assert.Equal(t, []string{"db.vendors foreign rule"}, p.excuses(), "a row's last writer clears nothing then")
		})
	}
	t.Run("a conflicting write also edits a stranger's child", func(t *testing.T) { conflictHidesNothing(open(t, "idle || "+byParent)) })
	t.Run("a refused write lands with damage", func(t *testing.T) { refusedLandingHidesNothing(open(t, "idle || "+byParent)) })
	t.Run("from a first stop to the feed and a rule", func(t *testing.T) {
		w, database := newWorld(t), server.NewDatabase(t)
		p := openPayables(w, "postgres: "+server.URL(database), func(statements string) { server.Exec(t, database, statements) })
		p.meanwhile("enter 1", newBill)
		r := p.run()
		p.expect(r, inDoubt)
		p.waive("feed: true", `foreign: "idle || `+byParent+`"`)
		assert.Len(t, p.amend(r), 2)
		require.NoError(t, p.decide(r, gate.Accept))
		p.commit("DELETE FROM lines WHERE id = 90")
		p.meanwhile("post 2", editZinc+";"+changeIBAN)
		p.expect(p.resume(r), verified)
		assert.Equal(t, []string{"db.lines foreign rule", "db.ibans" + by, "db.vendors" + by}, p.excuses())
	})
	t.Run("parallel items", func(t *testing.T) { parallelBesideAClerk(open(t, byParent)) })
	t.Run("a job writes a value that is there already", func(t *testing.T) {
		p := open(t, byParent)
		p.meanwhile("post 1", "UPDATE bills SET synced = 'y'")
		p.meanwhile("post 2", "UPDATE bills SET synced = 'y'")
		p.expect(p.run(), verified)
	})
}
