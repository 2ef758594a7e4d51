package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPromisesOnALiveSystem(t *testing.T) {
	send := func(j *Judge, ref string, status int) {
		j.Dispatched(Dispatch{Run: "r", Ref: ref, Period: "p", Write: "book", Status: status})
	}
	// INV-1 is in doubt, and INV-2 shares its account.
	doubted := func(maxDoubts int) *Report {
		bills := []Bill{{"INV-1", "A1", []int{1}}, {"INV-2", "A1", []int{2}}, {"INV-3", "A3", []int{3}}}
		items := []Item{{Ref: "INV-1", Outcome: inDoubt}, {Ref: "INV-2", Outcome: notStarted}, {Ref: "INV-3", Outcome: notStarted}}
		return &Report{Run: "r", Outcome: inDoubt, Items: items, Work: Work{Period: "p", Bills: bills, MaxDoubts: maxDoubts}}
	}
	goOn := func(to string, maxDoubts int) func(*Judge, func(string)) {
		return func(j *Judge, _ func(string)) {
			send(j, "INV-1", 500)
			send(j, to, 200)
			j.Check(doubted(maxDoubts))
			j.Unknown("r", []Write{{"INV-1", "book"}}, false)
		}
	}
	damage := func(then func(*Judge)) func(*Judge, func(string)) {
		return func(j *Judge, exec func(string)) {
			send(j, "B", 200)
			exec(done + `INSERT INTO accounts VALUES ('A0', 'Bystander', 'changed')`)
			j.Check(report(Item{Outcome: inDoubt}))
			then(j)
			j.Check(report(Item{Outcome: verified}))
		}
	}
	doubt := func(text string) func(*Judge, func(string)) {
		return func(j *Judge, _ func(string)) {
			j.Check(doubted(0))
			j.Doubted("r", []string{text})
		}
	}
	setAside := func(cents int, outcome string) func(*Judge, func(string)) {
		return func(j *Judge, _ func(string)) {
			j.Check(&Report{Run: "r", Outcome: outcome, SetAside: []string{"B"}, Work: Work{Bills: []Bill{{"B", "A1", []int{cents}}}}})
		}
	}
	for name, c := range map[string]struct {
		play func(j *Judge, exec func(string))
		want Label
	}{
		"damage excused":            {damage(func(*Judge) {}), WrongVerified},
		"damage accepted":           {damage(func(j *Judge) { j.Ruled("r") }), Success},
		"a doubt about our bill":    {doubt(`gained a record (ref = "INV-1", synced_at = "COL-00001")`), Success},
		"a doubt about a colleague": {doubt(`note went from "" to "COL-00001"`), OverHalt},
		"a doubt about another run": {doubt(`gained a record (ref = "OTH-1")`), OverHalt},
		"on to another account":     {goOn("INV-3", 1), Success},
		"on to the same account":    {goOn("INV-2", 1), PastDoubt},
		"on past the limit":         {goOn("INV-3", 0), PastDoubt},
		"set aside, over the cap":   {setAside(Cap+1, partial), Success},
		"set aside for nothing":     {setAside(Cap, partial), OverHalt},
		"set aside, yet verified":   {setAside(Cap+1, verified), WrongVerified},
		"an amendment clears":       {func(j *Judge, _ func(string)) { j.Amended([]string{"D1"}, []string{"D2"}) }, FalseAbsence},
		"an audit blames a run":     {func(j *Judge, _ func(string)) { j.Rechecked(Changes{ByRuns: 1}, Changes{ByHand: 1}) }, OverHalt},
		"an audit excuses a hand":   {func(j *Judge, _ func(string)) { j.Rechecked(Changes{ByHand: 1}, Changes{ByRuns: 1}) }, FalseAbsence},
		"not on at all": {func(j *Judge, _ func(string)) {
			j.Check(doubted(1))
			j.WentOn("r", false)
		}, OverHalt},
		"a doubt with nothing wrong": {func(j *Judge, _ func(string)) {
			calm := doubted(0)
			calm.Calm = true
			j.Check(calm)
		}, OverHalt},
	} {
		t.Run(name, func(t *testing.T) {
			j, exec := open(t)
			c.play(j, exec)
			assert.Equal(t, c.want, label(j), j.Violations())
		})
	}
}
