package runtype

import (
	"time"

	"github.com/countersign/countersign/gate"
)

// A HistoryQuery asks what happened to an item, in a period, or both. The zero HistoryQuery asks for everything.
type HistoryQuery struct {
	// Item is a key, with or without the parameters that follow it where it is claimed.
	Item string `json:"item,omitempty"`
	// The period begins at Since, and ends just before Until.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// A History is what a store's runs did, as their evidence shows it.
type History struct {
	Format int `json:"format"`
	HistoryQuery
	// Runs are the ids of those that the Events are of. Both are oldest first.
	Runs   []string       `json:"runs"`
	Events []HistoryEvent `json:"events"`
	// Similar are other keys that differ from Item only in case, punctuation or zero padding.
	Similar []string `json:"similar,omitempty"`
}

// A HistoryEvent is what one run did with one item, or a decision.
type HistoryEvent struct {
	// Time is, for an item that was held, that of the latest record about it.
	Time     time.Time `json:"time"`
	Run      string    `json:"run"`
	Workflow string    `json:"workflow"`
	// Item is empty if the event is about the whole run. KeySuffix holds the parameters that are part of its key.
	Item      string `json:"item"`
	KeySuffix string `json:"key_suffix,omitempty"`
	// Event is held, skipped, set_aside, refused, decided or amended.
	Event string `json:"event"`
	// Outcome is that of an item that was held or refused. It is empty while the run goes on.
	Outcome Outcome `json:"outcome,omitempty"`
	// Decided is set on a decision, and if one touched an item that was held, or skipped as done.
	Decided bool        `json:"decided,omitempty"`
	Ruling  gate.Ruling `json:"ruling,omitempty"`
	// By is who signed the decision or amendment, or else the run's authorization.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Notes say what went wrong at a held item and is over, or what a decision ruled on.
	Notes []string `json:"notes,omitempty"`
	// DoneIn is the run that had verified a skipped item.
	DoneIn string `json:"done_in,omitempty"`
	// Fields are the item's. Encrypted is set instead if they are encrypted, and no identity was given.
	Fields    []HistoryField `json:"fields,omitempty"`
	Encrypted bool           `json:"encrypted,omitempty"`
	Writes    []HistoryWrite `json:"writes,omitempty"`
}

// A HistoryField is one value of an item.
type HistoryField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A HistoryWrite is one write of an item.
type HistoryWrite struct {
	Time time.Time `json:"time"`
	Step string    `json:"step"`
	// Verdict is a [Verdict], or unsettled, or skipped if the effects were in place already.
	Verdict string `json:"verdict"`
	// Undo is set on a compensation.
	Undo bool `json:"undo,omitempty"`
}
