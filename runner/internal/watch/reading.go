package watch

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// A Reading is how persisted state differs from what the journal explains, and
// what is known of how that came about. Nothing in it changes afterwards.
type Reading struct {
	Changes []journal.Change
	// Restamped holds the records in which only ignored columns have moved since the last reading.
	Restamped []journal.Change
	// Transactions are those that feeds have reported, of the oracles that have waivers.
	Transactions []*Transaction
	// steps is keyed by record.
	steps map[string][]Step
}

// A Transaction is what a database committed together.
type Transaction struct {
	Oracle, ID string
	Members    []Member
	// Surfaces are those that it touched without saying where.
	Surfaces []string
}

// A Member is what a transaction did to one record.
type Member struct {
	journal.Change
	// Logged is the kind of change that the feed gave, if any. Unless Exact is
	// set, the values are those of the record's whole change.
	Logged oracle.Op
	Exact  bool
}

// A Step is one transaction's part in a change.
type Step struct {
	// Transaction is nil if the change was made while nobody followed the feed, and nothing tells by whom.
	Transaction *Transaction
	journal.Change
	// Exact is as in Member. Listed is set if the transaction's members include this one.
	Exact, Listed bool
	// Inferred is set if the feed missed it, and the record names only its last writer.
	Inferred bool
}

// Steps returns the transactions that made a change of a reading, or a part of
// one, in order. There are none where no feed tells.
func (w *Watch) Steps(r Reading, c journal.Change) []Step {
	steps := r.steps[w.IDs(c)[0]]
	ignored := func(column string) bool { return w.deployment.Ignores(c.Surface, column) }
	if c.Op() != oracle.Update {
		return slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return same(s.Before, s.After, ignored) })
	}
	moved := oracle.Differences(c.Before, c.After, ignored)
	return slices.DeleteFunc(slices.Clone(steps), func(s Step) bool {
		moves := func(column string) bool {
			before, after := s.Before.Cell(column), s.After.Cell(column)
			return before.Text != after.Text || before.Null != after.Null && s.Before != nil
		}
		return s.Exact && !slices.ContainsFunc(moved, moves)
	})
}

// publish adds to a reading what a source's trails say of its changes. The caller holds the lock.
func (w *Watch) publish(r *Reading, src *source, changes []journal.Change) {
	r.Changes, r.Restamped = append(r.Changes, changes...), slices.AppendSeq(r.Restamped, maps.Values(src.restamped))
	whole := src.restamped
	if src.restamped = map[string]journal.Change{}; src.trails == nil {
		return
	}
	for _, c := range changes {
		whole[w.ids(c)[0]] = c
	}
	copies := map[*logged]*Transaction{}
	copyOf := func(by *logged) *Transaction {
		if by != nil && copies[by] == nil {
			copies[by] = by.resolve(src.settings.Name, whole)
			r.Transactions = append(r.Transactions, copies[by])
		}
		return copies[by]
	}
	for _, trail := range src.trails.byRecord {
		for _, f := range trail {
			copyOf(f.by)
		}
	}
	for _, c := range changes {
		id := w.ids(c)[0]
		trail, exact := w.leadingTo(c, src.trails.byRecord[id])
		var steps []Step
		for _, f := range trail {
			step := Step{Transaction: copyOf(f.by), Change: c, Exact: exact, Listed: exact || !f.exact, Inferred: f.inferred}
			if exact {
				step.Change = f.Change
			}
			steps = append(steps, step)
		}
		vague := slices.Concat(src.trails.bySurface[""], src.trails.bySurface[c.Surface])
		if len(trail) == 0 {
			vague = src.trails.candidates(c.Surface)
		}
		for _, by := range vague {
			steps = append(steps, Step{Transaction: copyOf(by), Change: c})
		}
		r.steps[id] = steps
	}
}

func (l *logged) resolve(oracleName string, whole map[string]journal.Change) *Transaction {
	t := &Transaction{Oracle: oracleName, ID: l.id, Surfaces: l.surfaces}
	for _, f := range l.footprints {
		m := Member{f.Change, f.op, f.exact}
		if c, changed := whole[f.record]; changed && !f.exact {
			m.Change = c
		}
		if m.Before != nil || m.After != nil {
			t.Members = append(t.Members, m)
		}
	}
	return t
}

// leadingTo returns the part of a trail that leads from the record as the journal has it to
// the record as it was read. If the trail's values do not show that part, it returns it whole.
func (w *Watch) leadingTo(c journal.Change, trail []*footprint) (part []*footprint, exact bool) {
	ignored := func(column string) bool { return w.deployment.Ignores(c.Surface, column) }
	last := func(trail []*footprint, r oracle.Record) int {
		for i, f := range slices.Backward(trail) {
			if f.exact && same(f.After, r, ignored) {
				return i
			}
		}
		return -1
	}
	end := last(trail, c.After)
	if end < 0 {
		return trail, false
	}
	return trail[last(trail[:end], c.Before)+1 : end+1], true
}

// Unfollowed reports whether a waiver waits for a feed that has not been read since
// the run was loaded, and so cannot tell who changed what before then.
func (w *Watch) Unfollowed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.sources, func(s *source) bool { return s.trails != nil && !s.following })
}

// Held returns the records of a surface whose key is one column with the given value.
func (w *Watch) Held(surface, column, value string) (records []oracle.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.tables[surface]; t != nil && slices.Equal(t.surface.Key, []string{column}) {
		t.under(Abridge(oracle.Cell{Text: value}).Text, func(_ int32, r oracle.Record) { records = append(records, r) })
	}
	return records
}
