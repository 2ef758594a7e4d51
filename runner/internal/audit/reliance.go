package audit

import (
	"slices"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A Use is what a read is for.
type Use int

// The uses.
const (
	// ToLookUp is for a require or a read that is about to be made, and LookedUp for one that has been.
	ToLookUp Use = iota
	LookedUp
	// ToWrite is for a write's baseline.
	ToWrite
)

// reliance knows the records that the run's work rests on, in which no rule
// excuses a change, and the changes that were excused before it came to them.
type reliance struct {
	systems *systems.Systems
	// firm holds the reads that a write or a finished item rests on.
	firm reads
	// open holds each running item's reads since then. They count only until the item stops.
	open map[int]*openReads
	// mendable holds the conditions of reads that halted their item, and halted those items.
	mendable watch.Index[struct{}]
	halted   map[int]bool
	// excused holds the changes that were let pass, less those in settled.
	excused watch.Filed
	settled map[*journal.Change]bool
}

// reads are conditions, and the records that they found.
type reads struct {
	conditions watch.Index[struct{}]
	records    map[systems.RecordID]bool
}

type openReads struct {
	reads
	all []journal.Found
	// asked holds the lookups that have begun. Until one returns, it may as well find another run's write.
	asked watch.Index[struct{}]
}

func newReliance(sys *systems.Systems) *reliance {
	return &reliance{systems: sys, open: map[int]*openReads{}, halted: map[int]bool{}, settled: map[*journal.Change]bool{}}
}

func (r *reliance) id(surface string, record oracle.Record) systems.RecordID {
	return r.systems.Identify(surface, r.systems.Surfaces[surface].Key, record)
}

func (r *reliance) add(to *reads, f journal.Found) {
	if to.records == nil {
		to.records = map[systems.RecordID]bool{}
	}
	to.conditions.Add(f.Surface, f.Where, struct{}{})
	for _, record := range f.Records {
		to.records[r.id(f.Surface, record)] = true
	}
}

func (r *reliance) readsOf(item int) *openReads {
	if r.open[item] == nil {
		r.open[item] = &openReads{}
	}
	return r.open[item]
}

func (r *reliance) read(item int, f journal.Found) {
	open := r.readsOf(item)
	r.add(&open.reads, f)
	open.all = append(open.all, f)
}

// take follows an entry.
func (r *reliance) take(e *journal.Entry, v *journal.Values) {
	found := slices.Clone(v.Found)
	for _, p := range v.Planned {
		if len(p.Late) == 0 {
			found = append(found, journal.Found{Surface: p.Surface, Where: p.Where, Records: p.Before})
		}
	}
	for _, o := range v.Observed {
		if len(o.Problems) == 0 {
			found = append(found, journal.Found{Surface: o.Surface, Where: o.Where})
		}
	}
	if e.Kind == journal.Read {
		for _, f := range found {
			r.read(e.Item, f)
		}
		return
	}
	if open := r.open[e.Item]; open != nil && e.Kind != journal.Audited {
		found = append(found, open.all...)
		delete(r.open, e.Item)
	}
	for _, f := range found {
		switch {
		case e.Kind == journal.Stopped && e.Cause == journal.ByHalt:
			r.mendable.Add(f.Surface, f.Where, struct{}{})
			r.halted[e.Item] = true
		case e.Kind != journal.Stopped && e.Kind != journal.Started:
			r.add(&r.firm, f)
			r.takeMends(e.Item, f)
		}
	}
}

// takeMends lets every item rely on the mends that one which had halted now relies on.
func (r *reliance) takeMends(item int, f journal.Found) {
	if !r.halted[item] {
		return
	}
	for _, c := range r.excused.Meeting(f.Surface, f.Where) {
		if r.mayMend(item, c) {
			r.settled[c] = true
		}
	}
}

// mayMend reports whether a change was made for the sake of an item, as far as one can tell.
func (r *reliance) mayMend(item int, c *journal.Change) bool {
	return r.halted[item] && c.Excuse != nil && c.Excuse.Idle && c.Excuse.Evidence != journal.ByRun
}

// takeAudit follows what an entry's audit found.
func (r *reliance) takeAudit(v *journal.Values) {
	for _, c := range v.Foreign {
		mends := meetsAny(&r.mendable, c) && c.Excuse.Shown() != journal.ByRun
		if !mends && (c.Excuse == nil || c.Excuse.Waiver != journal.SharedWaiver) {
			r.excused.Add(&c)
		}
	}
	for _, c := range v.Unexplained {
		if c.Record() == nil {
			continue
		}
		for _, excused := range r.excused.Meeting(c.Surface, journal.KeyTerms(c.Key, c.Record())) {
			if c.Same(*excused) {
				r.settled[excused] = true
			}
		}
	}
}

func meetsAny(conditions *watch.Index[struct{}], c journal.Change) bool {
	return len(conditions.Matching(c.Surface, c.Before))+len(conditions.Matching(c.Surface, c.After)) > 0
}

// rely notes a read that is about to be made, and returns the excused changes that it cannot rest on.
func (r *reliance) rely(item int, surface string, where []oracle.Term, use Use) (met []journal.Change) {
	if use == ToLookUp {
		r.readsOf(item).asked.Add(surface, where, struct{}{})
	} else {
		r.read(item, journal.Found{Surface: surface, Where: where})
	}
	for _, c := range r.excused.Meeting(surface, where) {
		byRun := c.Excuse.Shown() == journal.ByRun
		if r.settled[c] || r.mayMend(item, c) || byRun && use != ToWrite {
			continue
		}
		ended := *c
		ended.Excuse, ended.Unexcused = nil, "it was excused until this run came to rely on the record"
		if byRun {
			ended.Unexcused = "run " + c.Excuse.Run + " wrote it, and this run would write the same record"
		}
		met = append(met, ended)
	}
	return met
}

// isAskedFor reports whether a lookup that has begun would find a changed record.
func (r *reliance) isAskedFor(c journal.Change) bool {
	for _, open := range r.open {
		if meetsAny(&open.asked, c) {
			return true
		}
	}
	return false
}

// covers reports whether the run relies on a changed record.
func (r *reliance) covers(c journal.Change) bool {
	var ids []systems.RecordID
	for _, record := range []oracle.Record{c.Before, c.After} {
		if record != nil {
			ids = append(ids, r.id(c.Surface, record))
		}
	}
	in := func(some *reads) bool {
		return meetsAny(&some.conditions, c) || slices.ContainsFunc(ids, func(id systems.RecordID) bool { return some.records[id] })
	}
	for _, open := range r.open {
		if in(&open.reads) {
			return true
		}
	}
	return in(&r.firm)
}
