package journal

import "slices"

// With on_doubt: next_item a run goes on past a few unknown writes. The item of such
// a write is parked, and so is each that has to wait for it.

// passes reports whether a run may go on past a write that an entry settles.
func (s *State) passes(w *Write, e *Entry) bool {
	if s.Opening.MaxDoubts == 0 || e.Verdict != Unknown || e.Audit == nil || e.Audit.Unreadable {
		return false
	}
	// A second look has not shown it to be the change that an audit keeps finding.
	unexplained := w.Verdict == Unknown && slices.Contains(e.Audit.Stirred, w.Seq)
	return w.Undoes == 0 && w.Item != After && !unexplained
}

// parks reports whether an entry stops an item without stopping the run.
func (s *State) parks(e *Entry) bool {
	return s.Opening.MaxDoubts > 0 && e.Item != After && (e.Cause == ByDoubt || e.Cause == ByWait)
}

func (s *State) park(item *Item) {
	if i, there := slices.BinarySearch(s.parked[item.Lock], item.Number); !there {
		s.parked[item.Lock] = slices.Insert(s.parked[item.Lock], i, item.Number)
	}
}

func (s *State) unpark(item *Item) {
	lane := s.parked[item.Lock]
	switch i, there := slices.BinarySearch(lane, item.Number); {
	case !there:
	case len(lane) == 1:
		delete(s.parked, item.Lock)
	case i == 0:
		s.parked[item.Lock] = lane[1:]
	default:
		s.parked[item.Lock] = slices.Delete(lane, i, i+1)
	}
}

// Parked returns the parked items, in order.
func (s *State) Parked() (items []int) {
	for _, lane := range s.parked {
		items = append(items, lane...)
	}
	slices.Sort(items)
	return items
}

// Awaited returns the item that a started one must wait for because they share a lock, or nil.
func (s *State) Awaited(item *Item) *Item {
	if item.Lock == "" {
		return nil
	}
	for _, w := range s.Open {
		if other := s.Item(w.Item); w.Passed && other != item && other.Lock == item.Lock {
			return other
		}
	}
	if lane := s.parked[item.Lock]; len(lane) > 0 && lane[0] < item.Number {
		return s.Item(lane[0])
	}
	return nil
}
