package engine

import (
	"context"
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/audit"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/walk"
)

const abandonAdvice = "have an approver abandon the item, and release it if it is still wanted"

// obstacle halts a write that its own reads allow, and the rest of the run does
// not. Began is the journal's length before those reads. The caller holds the log's lock.
func (w *writer) obstacle(ctx context.Context, at walk.Place, began int, intent journal.Values) error {
	item := w.log.state.Item(at.Item)
	if slices.Contains(item.Marks, journal.Mark{Item: at.Item, Step: at.Path, Kind: journal.Landed}) {
		return walk.Halt("an accepted change may be this very write, so it is not sent again", abandonAdvice)
	}
	if w.auditor.overtaken(ctx, at, intent.Planned) {
		return walk.Halt("this write was refused before, and its record has changed since", "it may have landed all the same, so it is not sent again")
	}
	if item.Marked(journal.Removed) && w.meetsReusedKey(intent) {
		return walk.Halt("a record that the item had was removed, and its key may now be another record's", abandonAdvice)
	}
	for _, p := range intent.Planned {
		// A write in flight when the baseline was read may have become a doubt since.
		if err := w.awaitRecord(at.Item, p.Surface, p.Where, audit.ToWrite); err != nil && len(p.Late) == 0 {
			return err
		}
		if p.Op == oracle.Delete && !p.Wide && len(p.Before) == 1 && w.contested(began, p.Surface, p.Before[0]) {
			return walk.Halt("another item is changing the record of "+p.Surface+" that this write deletes",
				"one deletion would pass for both; if items share a record, give them the same items.lock")
		}
	}
	return nil
}

func (w *writer) meetsReusedKey(intent journal.Values) bool {
	read := slices.Clone(intent.Found)
	for _, p := range intent.Planned {
		read = append(read, journal.Found{Surface: p.Surface, Records: p.Before})
	}
	return slices.ContainsFunc(read, func(f journal.Found) bool {
		return slices.ContainsFunc(f.Records, func(r oracle.Record) bool { return w.stakes.Succeeds(f.Surface, r) })
	})
}

func (w *writer) contested(began int, surface string, r oracle.Record) bool {
	return w.stakes.DeletedSince(began, surface, r) || w.doubts.InFlight(w.log.state, journal.Change{Surface: surface, Before: r}, 0) != nil
}
