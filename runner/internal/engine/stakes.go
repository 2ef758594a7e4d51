package engine

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A stake is one step's interest in a record: its write made or changed the
// record, or was skipped because the record was there, or was refused.
type stake struct {
	item int
	path string
	// round is that of the after steps when the step was skipped.
	round int
	// write is the Seq of the intent, or 0 for a step that was skipped.
	write   int
	op      oracle.Op
	refused bool
	// columns are those that an update named.
	columns []string
}

func stepOf(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// stakes says which of a run's steps a record matters to.
type stakes struct {
	deployment *gate.Deployment
	// byRecord holds the stakes in each record, oldest first.
	byRecord map[recordID][]stake
	// byTerms holds the stakes in there being no further record that matches some terms.
	byTerms watch.Index[stake]
}

func newStakes(d *gate.Deployment) *stakes {
	return &stakes{deployment: d, byRecord: map[recordID][]stake{}}
}

type recordID [16]byte

// identify names a record by its key, or else by its watched values.
func identify(d *gate.Deployment, surface string, key []string, r oracle.Record) recordID {
	h := sha256.New()
	put := func(text string) { fmt.Fprintf(h, "%d:%s", len(text), text) }
	put(surface)
	for _, column := range key {
		put(r.Cell(column).Text)
	}
	if len(key) == 0 {
		for _, c := range slices.SortedFunc(slices.Values(r), func(a, b oracle.Cell) int { return strings.Compare(a.Column, b.Column) }) {
			if !c.Null && !d.Ignores(surface, c.Column) {
				put(c.Column)
				put(c.Text)
			}
		}
	}
	return recordID(h.Sum(nil))
}

// changesOrRecord returns an effect's changes or, if it had none to make, its record as it stood.
func changesOrRecord(o journal.Observed, key []string) []journal.Change {
	if len(o.Changes) > 0 || o.Record == nil {
		return o.Changes
	}
	return []journal.Change{{Surface: o.Surface, Key: key, Before: o.Record, After: o.Record}}
}

// take notes an effect that holds. Key names the columns that identify its record.
func (s *stakes) take(at stake, o journal.Observed, key []string) {
	if at.op = o.Op; o.Op == oracle.Update {
		at.columns = slices.Clone(o.Any)
		for _, t := range o.Has {
			at.columns = append(at.columns, t.Column)
		}
	} else {
		s.byTerms.Add(o.Surface, o.Where, at)
	}
	for _, c := range changesOrRecord(o, key) {
		if s.follow(c); c.After != nil {
			id := identify(s.deployment, c.Surface, c.Key, c.After)
			s.byRecord[id] = append(s.byRecord[id], at)
		}
	}
}

// takeRefused notes an effect whose write reached its target and is not there.
func (s *stakes) takeRefused(at stake, e oracle.Effect) {
	at.op, at.refused = e.Op, true
	if e.Op == oracle.Update {
		s.byTerms.Add(e.Surface, e.Afterwards(), at)
	} else {
		s.byTerms.Add(e.Surface, e.Where, at)
	}
}

// follow moves the stakes in a record along with a change to it.
func (s *stakes) follow(c journal.Change) {
	if c.Before == nil {
		return
	}
	was := identify(s.deployment, c.Surface, c.Key, c.Before)
	held := s.byRecord[was]
	// Without a key, the stakes may be in a like record that is still there.
	if len(c.Key) > 0 {
		delete(s.byRecord, was)
	}
	if c.After != nil && held != nil {
		s.byRecord[identify(s.deployment, c.Surface, c.Key, c.After)] = slices.Clip(held)
	}
}

func (s *stakes) in(surface string, key []string, r oracle.Record) []stake {
	if r == nil {
		return nil
	}
	return s.byRecord[identify(s.deployment, surface, key, r)]
}

// lastWriter returns the Seq of the write that last changed the record which a
// change then edited or removed, or 0.
func (s *stakes) lastWriter(c journal.Change) int {
	for _, at := range slices.Backward(s.in(c.Surface, c.Key, c.Before)) {
		if at.write != 0 {
			return at.write
		}
	}
	return 0
}

// marks says how a change that an approver accepted bears on the run's steps.
func (s *stakes) marks(state *journal.State, c journal.Change) (marks []journal.Mark) {
	mark := func(at stake, kind journal.MarkKind) {
		if m := (journal.Mark{Item: at.item, Step: at.path, Kind: kind}); !slices.Contains(marks, m) {
			marks = append(marks, m)
		}
	}
	// An edit bears on the latest write, and on whichever last gave each edited column its value.
	edited, latest := oracle.Differences(c.Before, c.After, nil), true
	for _, at := range slices.Backward(s.in(c.Surface, c.Key, c.Before)) {
		named := func(column string) bool { return at.op == oracle.Insert || slices.Contains(at.columns, column) }
		switch {
		case c.After == nil:
			mark(at, journal.Removed)
		case latest || slices.ContainsFunc(edited, named):
			mark(at, journal.Edited)
		}
		if at.write != 0 {
			edited, latest = slices.DeleteFunc(edited, named), false
		}
	}
	before, after := s.byTerms.Matching(c.Surface, c.Before), s.byTerms.Matching(c.Surface, c.After)
	for i, at := range slices.Concat(before, after) {
		same := func(other stake) bool {
			return other.item == at.item && other.path == at.path && other.write == at.write
		}
		came := i >= len(before) && !slices.ContainsFunc(before, same)
		went := i < len(before) && !slices.ContainsFunc(after, same)
		switch {
		case at.refused && (came && at.op != oracle.Delete || went && at.op == oracle.Delete):
			mark(at, journal.Landed)
		case at.refused || !came:
		case state.Item(at.item).Freed: // it was released, so that another run would make such a record
		case at.op == oracle.Insert:
			mark(at, journal.Duplicated)
		default:
			mark(at, journal.Edited)
		}
	}
	return marks
}

// rival returns another step of the run that has already counted on what an
// effect finds done. One record cannot stand for two inserts, nor one change
// for two visits to a step.
func (s *stakes) rival(self stake, o journal.Observed, key []string) (stake, bool) {
	candidates := s.in(o.Surface, key, o.Record)
	if o.Op == oracle.Delete {
		candidates = s.byTerms.At(o.Surface, o.Where)
	}
	for _, at := range candidates {
		// An item that is resumed may skip the same step again.
		again := at.write == 0 && at.item == self.item && at.path == self.path && (at.item != journal.After || at.round == self.round)
		if !again && !at.refused && at.op == o.Op && (o.Op == oracle.Insert || stepOf(at.path) == stepOf(self.path)) {
			return at, true
		}
	}
	return stake{}, false
}
