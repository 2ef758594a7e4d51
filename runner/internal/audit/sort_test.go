package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A history is a run among other people, beside a plain model of what each audit should say.
type history struct {
	table memory
	// driver writes the journal, and worker only reads it, through its JSON.
	driver, worker *follower
	edits          int

	// explained is the table as the journal should have it.
	explained memory
	// raised holds the states of each record that are in doubt, and accepted those decided on since the last audit.
	raised, accepted map[string][]string
	// touched holds the records that the run has written or meant to, and writers the items that wrote each.
	touched map[string]bool
	writers map[string][]int
}

var recordIDs = []string{"a", "b", "c"}

const items = 3

func newHistory(t *rapid.T, d *gate.Deployment) *history {
	h := &history{table: memory{}, raised: map[string][]string{}, accepted: map[string][]string{}, touched: map[string]bool{}, writers: map[string][]int{}}
	for _, id := range recordIDs[:2] {
		h.table[id] = record(id, "old", "clerk")
	}
	h.explained, h.driver, h.worker = maps.Clone(h.table), newFollower(t, d, h.table), newFollower(t, d, h.table)
	opening := &journal.Opening{Format: journal.Format, Rigor: journal.Governed, Keys: []string{"1", "2", "3"}}
	h.journal(t, journal.Entry{Kind: journal.Opened, Opening: opening}, journal.Values{})
	return h
}

func (h *history) journal(t *rapid.T, e journal.Entry, v journal.Values) int {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	var stored journal.Values
	require.NoError(t, json.Unmarshal(data, &stored))
	h.worker.take(t, e, stored)
	return h.driver.take(t, e, v)
}

func (h *history) edit(id, by string) {
	h.edits++
	h.table[id] = record(id, strconv.Itoa(h.edits), by)
}

// change spells the change that an audit would see of a record, or is empty.
func (h *history) change(id string) string {
	if slices.Equal(h.explained[id], h.table[id]) {
		return ""
	}
	return fmt.Sprint(h.explained[id], h.table[id])
}

func (h *history) explain(id string) {
	if h.explained[id] = h.table[id]; h.table[id] == nil {
		delete(h.explained, id)
		delete(h.writers, id)
	}
}

// others edit, delete or put back a record.
func (h *history) others(t *rapid.T) {
	id := rapid.SampledFrom(recordIDs).Draw(t, "id")
	switch how := rapid.SampledFrom([]string{"delete", "put back", "eve", "mallory"}).Draw(t, "how"); {
	case how == "delete", how == "put back" && h.explained[id] == nil:
		delete(h.table, id)
	case how == "put back":
		h.table[id] = h.explained[id]
	default:
		h.edit(id, how)
	}
}

// write is a confirmed write, which an audit may meet in flight and may follow.
func (h *history) write(t *rapid.T) {
	id, item := rapid.SampledFrom(recordIDs).Draw(t, "id"), rapid.IntRange(1, items).Draw(t, "item")
	if h.change(id) != "" || len(h.raised) > 0 {
		t.Skip("the run would not write")
	}
	before, effect := h.table[id], oracle.Effect{Op: oracle.Update, Surface: "db.rows", Where: term("id", id), Any: []string{"value", "by"}}
	if before == nil {
		effect.Op = oracle.Insert
	}
	entry := journal.Entry{Kind: journal.Intent, Item: item, Step: "w"}
	write := h.journal(t, entry, journal.Values{Planned: []journal.Planned{{Effect: effect}}})
	h.edit(id, "eve") // a stamp that the rule would excuse
	h.touched[id] = true

	inFlight := h.driver.ledger.Sort(h.driver.state, h.driver.sight(t), OwnWrite{})
	require.NotContains(t, ids(slices.Concat(inFlight.Unexplained, inFlight.Foreign, inFlight.Accepted)), id)
	require.Positive(t, inFlight.Pending)

	change := journal.Change{Surface: "db.rows", Key: rows.Key, Before: before, After: h.table[id]}
	values := journal.Values{Observed: []journal.Observed{{Effect: effect, Changes: []journal.Change{change}}}}
	entry.Kind, entry.Write, entry.Verdict = journal.Settled, write, journal.Confirmed
	h.explain(id)
	h.writers[id] = append(h.writers[id], item)
	if rapid.Bool().Draw(t, "audited") {
		h.sort(t, OwnWrite{Seq: write, Observed: values.Observed, Confirmed: true}).Fill(&entry, &values)
	}
	h.journal(t, entry, values)
}

func (h *history) audit(t *rapid.T) {
	entry, values := journal.Entry{Kind: journal.Audited}, journal.Values{}
	h.sort(t, OwnWrite{}).Fill(&entry, &values)
	h.journal(t, entry, values)
}

// sort checks a finding against the model, and moves the model on.
func (h *history) sort(t *rapid.T, own OwnWrite) *Finding {
	unexplained, foreign, accepted, pending := []string{}, []string{}, []string{}, 0
	removed := map[int]bool{}
	for _, id := range recordIDs {
		switch change := h.change(id); {
		case change == "":
		case slices.Contains(h.raised[id], change):
			pending++
		case slices.Contains(h.accepted[id], change):
			accepted = append(accepted, id)
			for _, item := range h.writers[id] {
				removed[item] = removed[item] || h.table[id] == nil
			}
			h.explain(id)
		case h.table[id].Cell("by").Text == "eve" && !h.touched[id]:
			foreign = append(foreign, id)
			h.explain(id)
		default:
			unexplained, h.raised[id] = append(unexplained, id), append(h.raised[id], change)
		}
	}
	clear(h.accepted)
	var f *Finding
	for _, process := range []*follower{h.worker, h.driver} {
		f = process.ledger.Sort(process.state, process.sight(t), own)
		require.Equal(t, [][]string{unexplained, foreign, accepted}, [][]string{ids(f.Unexplained), ids(f.Foreign), ids(f.Accepted)})
		require.Equal(t, pending, f.Pending)
		for item := 1; item <= items; item++ {
			require.Equal(t, removed[item], slices.Contains(f.Marks, journal.Mark{Item: item, Step: "w", Kind: journal.Removed}), "item %d", item)
		}
	}
	return f
}

func (h *history) accept(t *rapid.T) {
	decision := &journal.Decision{Ruling: gate.Accept}
	for _, u := range h.driver.state.Unexplained {
		decision.Subjects = append(decision.Subjects, u.ID())
	}
	h.journal(t, journal.Entry{Kind: journal.Decided, Decision: decision}, journal.Values{})
	for id, changes := range h.raised {
		h.accepted[id] = append(h.accepted[id], changes...)
	}
	clear(h.raised)
}

func TestEachChangeIsSortedAsAPlainModelHasIt(t *testing.T) {
	d := deployment(t)
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t, d)
		t.Repeat(map[string]func(*rapid.T){"others": h.others, "write": h.write, "audit": h.audit, "accept": h.accept})
	})
}

func TestAnExcuseEndsWhenTheRunComesToRelyOnItsRecord(t *testing.T) {
	table := memory{"a": record("a", "old", "clerk"), "b": record("b", "old", "clerk")}
	f := newFollower(t, deployment(t), table)
	f.take(t, journal.Entry{Kind: journal.Opened, Opening: &journal.Opening{Format: journal.Format}}, journal.Values{})
	table["a"] = record("a", "new", "eve")
	entry, values := journal.Entry{Kind: journal.Audited}, journal.Values{}
	f.ledger.Sort(f.state, f.sight(t), OwnWrite{}).Fill(&entry, &values)
	require.Equal(t, []string{"a"}, ids(values.Foreign))
	f.take(t, entry, values)

	assert.Nil(t, f.ledger.Rely(1, "db.rows", term("id", "b"), ToLookUp))
	assert.Equal(t, []string{"a"}, ids(f.ledger.Rely(1, "db.rows", term("value", "old"), ToLookUp).Unexplained), "it matched before the change")
	table["b"] = record("b", "new", "eve")
	assert.Equal(t, []string{"b"}, ids(f.ledger.Sort(f.state, f.sight(t), OwnWrite{}).Unexplained))
}

func TestAnAuditCountsWhatIsTooMuchForOneEntry(t *testing.T) {
	table := memory{}
	f := newFollower(t, deployment(t), table)
	for i := range journal.MaxChanges + 5 {
		table[strconv.Itoa(i)] = record(strconv.Itoa(i), "", "mallory")
	}
	finding := f.ledger.Sort(f.state, f.sight(t), OwnWrite{})
	assert.Equal(t, []int{journal.MaxChanges, 5}, []int{len(finding.Unexplained), finding.Pending})
}
