package journal

import "slices"

// A Mark says that a change which an approver accepted bears on an item's step.
type Mark struct {
	Item int      `json:"item"`
	Step string   `json:"step"`
	Kind MarkKind `json:"kind"`
}

// A MarkKind is how an accepted change bears on a step.
type MarkKind string

// The kinds of mark.
const (
	Edited     MarkKind = "edited"     // its record was changed
	Removed    MarkKind = "removed"    // its record is gone
	Duplicated MarkKind = "duplicated" // its record has a twin
	Landed     MarkKind = "landed"     // its write was refused, and yet such a record is there
)

func (m Mark) caveat() string {
	switch m.Kind {
	case Removed:
		return "an accepted change removed a record that " + m.Step + " had in place"
	case Duplicated:
		return "an accepted change added a second record like the one that " + m.Step + " had in place"
	case Landed:
		return "an accepted change looks like the write " + m.Step + ", which was refused and may have landed all the same"
	}
	return "an accepted change edited a record that " + m.Step + " had in place"
}

// Marked reports whether the item has a mark of a kind.
func (i *Item) Marked(kind MarkKind) bool {
	for _, m := range i.Marks {
		if m.Kind == kind {
			return true
		}
	}
	return false
}

// undoingDisturbed reports whether an accepted change edited what a compensation left, and so may have reversed it.
func (i *Item) undoingDisturbed() bool {
	return slices.ContainsFunc(i.Marks, func(m Mark) bool {
		return m.Kind == Edited && slices.ContainsFunc(i.Writes, func(w *Write) bool { return w.Step == m.Step && w.Undoes != 0 })
	})
}

func (l *Lapse) lastStep() string {
	if len(l.Steps) == 0 {
		return "a step"
	}
	return l.Steps[len(l.Steps)-1].Step
}

// LapseMarks returns the marks that accepting a lapse leaves.
func (c Change) LapseMarks() (marks []Mark) {
	for _, m := range c.Lapse.Steps {
		switch {
		case c.Lapse.Refused:
			m.Kind = Landed
		case c.After == nil:
			m.Kind = Removed
		default:
			m.Kind = Edited
		}
		marks = append(marks, m)
	}
	return marks
}
