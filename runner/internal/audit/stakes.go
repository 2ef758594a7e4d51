package audit

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Stake is one step's interest in a record: its write made or changed the
// record, or was skipped because the record was there, or was refused.
type Stake struct {
	Item int
	Path string
	// Round is that of the after steps when the step was skipped.
	Round int
	// write is the Seq of the intent, or 0 for a step that was skipped.
	write   int
	op      oracle.Op
	refused bool
	// columns are those that an update named.
	columns []string
}

func stepOf(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// Stakes says which of a run's steps a record matters to.
type Stakes struct {
	systems *systems.Systems
	// byRecord holds the stakes in each record, oldest first.
	byRecord map[systems.RecordID][]Stake
	// byTerms holds the stakes in there being no further record that matches some terms.
	byTerms watch.Index[Stake]
	// refusedUpdates holds the stakes in a record's keeping the values that a refused update names.
	refusedUpdates watch.Index[Stake]
	// deleted holds the Seq at which the run was seen to delete each record.
	deleted map[systems.RecordID]int
	// lost holds the keyed records that an accepted change removed.
	lost map[systems.RecordID]bool
}

// NewStakes returns the stakes of a run that has done nothing yet.
func NewStakes(sys *systems.Systems) *Stakes {
	return &Stakes{systems: sys, byRecord: map[systems.RecordID][]Stake{}, deleted: map[systems.RecordID]int{}, lost: map[systems.RecordID]bool{}}
}

// Take follows an entry that the state has applied.
func (s *Stakes) Take(state *journal.State, v *journal.Values, news News) {
	for _, step := range news.Ended {
		at := Stake{Item: step.Item, Path: step.Path, Round: state.After.Round}
		if step.Write != nil {
			at.write = step.Write.Seq
		}
		for i := 0; step.Made() && i < len(step.Observed); i++ {
			s.Add(at, step.Observed[i])
		}
		for _, p := range step.Planned {
			if step.Refused() {
				s.takeRefused(at, p)
			}
		}
		for _, c := range journal.ChangesOf(step.Observed) {
			if c.Op() == oracle.Delete {
				s.deleted[s.systems.Identify(c.Surface, c.Key, c.Before)] = state.Seq
			}
		}
	}
	for _, c := range news.Accepted {
		if c.Before != nil && c.After == nil && len(c.Key) > 0 {
			s.lost[s.systems.Identify(c.Surface, c.Key, c.Before)] = true
		}
	}
	for _, c := range v.Accepted {
		s.follow(c)
	}
}

// MarksOfAccepting returns the marks that accepting a doubt leaves and no later audit
// would: those of a lapse, and of what a conflicting write did to other steps' records.
func (s *Stakes) MarksOfAccepting(state *journal.State, doubts *Doubts, id string) (marks []journal.Mark) {
	if c := doubts.Changes[id]; c.Lapse != nil {
		return c.LapseMarks()
	}
	for seq, w := range state.Open {
		for _, o := range doubts.Writes[seq].Observed {
			for i := 0; w.ID() == id && o.Problems != nil && i < len(o.Changes); i++ {
				marks = append(marks, s.marks(state, o.Changes[i])...)
			}
		}
	}
	return marks
}

// Add notes an effect that holds.
func (s *Stakes) Add(at Stake, o journal.Observed) {
	if at.op = o.Op; o.Op == oracle.Update {
		at.columns = namedColumns(o.Effect)
	} else {
		s.byTerms.Add(o.Surface, o.Where, at)
	}
	for _, c := range o.ChangesOrRecord(s.systems.Surfaces[o.Surface].Key) {
		if s.follow(c); c.After != nil {
			id := s.systems.Identify(c.Surface, c.Key, c.After)
			s.byRecord[id] = append(s.byRecord[id], at)
		}
	}
}

// takeRefused notes an effect whose write reached its target and is not there.
func (s *Stakes) takeRefused(at Stake, p journal.Planned) {
	at.op, at.refused = p.Op, true
	if p.Op == oracle.Update && len(p.Late) == 0 {
		at.columns = namedColumns(p.Effect)
		s.refusedUpdates.Add(p.Surface, p.Where, at)
	}
	switch {
	case len(p.Where) == 0:
	case p.Op == oracle.Update:
		s.byTerms.Add(p.Surface, p.Afterwards(), at)
	default:
		s.byTerms.Add(p.Surface, p.Where, at)
	}
}

func namedColumns(e oracle.Effect) []string {
	columns := slices.Clone(e.Any)
	for _, t := range e.Has {
		columns = append(columns, t.Column)
	}
	return columns
}

// follow moves the stakes in a record along with a change to it.
func (s *Stakes) follow(c journal.Change) {
	if c.Before == nil {
		return
	}
	was := s.systems.Identify(c.Surface, c.Key, c.Before)
	held := s.byRecord[was]
	// Without a key, the stakes may be in a like record that is still there.
	if len(c.Key) > 0 {
		delete(s.byRecord, was)
	}
	if c.After != nil && held != nil {
		s.byRecord[s.systems.Identify(c.Surface, c.Key, c.After)] = slices.Clip(held)
	}
}

func (s *Stakes) in(surface string, key []string, r oracle.Record) []Stake {
	if r == nil {
		return nil
	}
	return s.byRecord[s.systems.Identify(surface, key, r)]
}

// LastWriter returns the Seq of the write that last changed the record which a
// change then edited or removed, or 0.
func (s *Stakes) LastWriter(c journal.Change) int {
	for _, at := range slices.Backward(s.in(c.Surface, c.Key, c.Before)) {
		if at.write != 0 {
			return at.write
		}
	}
	return 0
}

// Wrote reports whether a change is to a record that the run made, changed, deleted or found done.
func (s *Stakes) Wrote(c journal.Change) bool {
	key := s.systems.Surfaces[c.Surface].Key
	return slices.ContainsFunc([]oracle.Record{c.Before, c.After}, func(r oracle.Record) bool {
		return r != nil && (len(s.in(c.Surface, key, r)) > 0 || s.DeletedSince(0, c.Surface, r))
	})
}

// Refused reports whether a change may be the work of a write that was refused.
func (s *Stakes) Refused(c journal.Change) bool {
	stakes := slices.Concat(s.byTerms.Matching(c.Surface, c.Before), s.byTerms.Matching(c.Surface, c.After), s.refusedUpdates.Matching(c.Surface, c.Before))
	return slices.ContainsFunc(stakes, func(at Stake) bool { return at.refused })
}

// marks says how a change that an approver accepted bears on the run's steps.
func (s *Stakes) marks(state *journal.State, c journal.Change) (marks []journal.Mark) {
	mark := func(at Stake, kind journal.MarkKind) {
		if m := (journal.Mark{Item: at.Item, Step: at.Path, Kind: kind}); !slices.Contains(marks, m) {
			marks = append(marks, m)
		}
	}
	// An edit bears on the latest write, and on whichever last gave each edited column its value.
	edited, latest := oracle.Differences(c.Before, c.After, nil), true
	// A refused debit that lands after another is not the planned value.
	for _, at := range s.refusedUpdates.Matching(c.Surface, c.Before) {
		if c.After != nil && slices.ContainsFunc(edited, func(column string) bool { return slices.Contains(at.columns, column) }) {
			mark(at, journal.Landed)
		}
	}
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
		same := func(other Stake) bool {
			return other.Item == at.Item && other.Path == at.Path && other.write == at.write
		}
		came := i >= len(before) && !slices.ContainsFunc(before, same)
		went := i < len(before) && !slices.ContainsFunc(after, same)
		switch {
		case at.refused && (came && at.op != oracle.Delete || went && at.op == oracle.Delete):
			mark(at, journal.Landed)
		case at.refused || !came:
		case state.Item(at.Item).Freed: // it was released, so that another run would make such a record
		case at.op == oracle.Insert:
			mark(at, journal.Duplicated)
		default:
			mark(at, journal.Edited)
		}
	}
	return marks
}

// DeletedSince reports whether the run has deleted a record after the entry with that Seq.
func (s *Stakes) DeletedSince(seq int, surface string, r oracle.Record) bool {
	return s.deleted[s.systems.Identify(surface, s.systems.Surfaces[surface].Key, r)] > seq
}

// Succeeds reports whether a record has the key of one that an accepted change removed.
func (s *Stakes) Succeeds(surface string, r oracle.Record) bool {
	return s.lost[s.systems.Identify(surface, s.systems.Surfaces[surface].Key, r)]
}

// Rival returns another step of the run that has already counted on what an
// effect finds done. One record cannot stand for two inserts, nor one change
// for two visits to a step.
func (s *Stakes) Rival(self Stake, o journal.Observed) (Stake, bool) {
	candidates := s.in(o.Surface, s.systems.Surfaces[o.Surface].Key, o.Record)
	if o.Op == oracle.Delete {
		candidates = s.byTerms.At(o.Surface, o.Where)
	}
	for _, at := range candidates {
		// An item that is resumed may skip the same step again.
		again := at.write == 0 && at.Item == self.Item && at.Path == self.Path && (at.Item != journal.After || at.Round == self.Round)
		if !again && !at.refused && at.op == o.Op && (o.Op == oracle.Insert || stepOf(at.Path) == stepOf(self.Path)) {
			return at, true
		}
	}
	return Stake{}, false
}
