package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/runner/internal/journal"
)

// A window holds the writes that no clean audit has followed yet.
type window struct {
	since  time.Time
	writes []*journal.Write
	// settled says when each of them was last read.
	settled map[int]time.Time
}

// Suspects are the writes of the window in which an unexplained change came about. The
// journal says only when the change was noticed, so any of them may have caused it, or none.
type suspects struct {
	since  time.Time
	writes []*journal.Write
}

// take follows a record, and returns the suspects if it found unexplained changes.
func (w *window) take(rec record, state *journal.State) *suspects {
	switch rec.Kind {
	case journal.Opened:
		w.since, w.settled = rec.Time, map[int]time.Time{}
	case journal.Intent:
		w.writes = append(w.writes, state.Writes[rec.Seq])
	case journal.Settled:
		w.settled[rec.Write] = rec.Time
	}
	switch {
	case rec.Audit != nil && rec.Audit.Unexplained > 0:
		return &suspects{w.since, slices.Clip(w.writes)}
	case rec.Audit.Clean():
		// An audit does not clear another item's write that was under way while it read.
		began, settled := rec.Time.Add(-rec.Audit.Took), w.settled
		uncleared := w.writes
		w.since, w.writes, w.settled = rec.Time, nil, map[int]time.Time{}
		for _, write := range uncleared {
			if write.InDoubt() || write.Item != rec.Item && settled[write.Seq].After(began) {
				w.writes, w.settled[write.Seq] = append(w.writes, write), settled[write.Seq]
			}
		}
	}
	return nil
}

// A suspectList is the suspects in words.
type suspectList struct {
	Words string
	Items []suspectItem
}

type suspectItem struct {
	Number     int
	Key, Steps string
}

func (r *run) listSuspects(s *suspects) *suspectList {
	var order []int
	steps := map[int][]string{}
	sent := 0
	for _, w := range s.writes {
		if !w.Sent() {
			continue
		}
		if steps[w.Item] == nil {
			order = append(order, w.Item)
		}
		steps[w.Item] = append(steps[w.Item], w.Step)
		sent++
	}
	list := &suspectList{Words: fmt.Sprintf("The run sent no write between the last clean audit (%s) and finding this.", utc(s.since))}
	if sent > 0 {
		list.Words = fmt.Sprintf("Since the last clean audit (%s) the run had sent %s. %s may have caused this, or something else did:",
			utc(s.since), count(sent, "write"), plural(sent, "It", "Any of them"))
	}
	for _, number := range order {
		list.Items = append(list.Items, suspectItem{number, r.state.Item(number).Key, strings.Join(steps[number], ", ")})
	}
	return list
}

// Line names the first few items.
func (l *suspectList) Line(most int) string {
	var names []string
	for _, it := range l.Items[:min(len(l.Items), most)] {
		names = append(names, fmt.Sprintf("%s (%s)", it.Key, it.Steps))
	}
	if more := len(l.Items) - most; more > 0 {
		names = append(names, fmt.Sprintf("and %s up to %s, which report.html names", count(more, "more item"), l.Items[len(l.Items)-1].Key))
	}
	return strings.TrimSpace(l.Words + " " + strings.Join(names, "; "))
}

func (l *suspectList) has(item int) bool {
	return l != nil && slices.ContainsFunc(l.Items, func(s suspectItem) bool { return s.Number == item })
}
