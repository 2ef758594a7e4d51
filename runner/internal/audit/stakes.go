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
}

// NewStakes returns the stakes of a run that has done nothing yet.
func NewStakes(sys *systems.Systems) *Stakes {
	return &Stakes{systems: sys, byRecord: map[systems.RecordID][]Stake{}}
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
			if step.Refused() && len(p.Where) > 0 {
				s.takeRefused(at, p.Effect)
			}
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
		at.columns = slices.Clone(o.Any)
		for _, t := range o.Has {
			at.columns = append(at.columns, t.Column)
		}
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
func (s *Stakes) takeRefused(at Stake, e oracle.Effect) {
	at.op, at.refused = e.Op, true
	if e.Op == oracle.Update {
		s.byTerms.Add(e.Surface, e.Afterwards(), at)
	} else {
		s.byTerms.Add(e.Surface, e.Where, at)
	}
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

// marks says how a change that an approver accepted bears on the run's steps.
func (s *Stakes) marks(state *journal.State, c journal.Change) (marks []journal.Mark) {
	mark := func(at Stake, kind journal.MarkKind) {
		if m := (journal.Mark{Item: at.Item, Step: at.Path, Kind: kind}); !slices.Contains(marks, m) {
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
