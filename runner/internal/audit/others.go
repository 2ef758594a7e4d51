package audit

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/systems"
	"github.com/countersign/countersign/runner/internal/watch"
)

// A PeerWrite is what the journal of another run says of one of its writes so far.
// Its surfaces are named as this run names them.
type PeerWrite struct {
	Run string
	Seq int
	// Intended is when it was about to be sent, and Settled when its changes were confirmed or accepted.
	Intended, Settled time.Time
	Changes           []journal.Change
	// Planned is set instead while it may have landed unconfirmed. Due is when its verdict
	// should come, and zero once it has.
	Planned []journal.Planned
	Due     time.Time
}

// peers holds what other runs' journals can still explain.
type peers struct {
	systems *systems.Systems
	watch   *watch.Watch
	// opened is when the opening snapshot had been read.
	opened time.Time
	// links holds their confirmed changes by record, in order, less those that this run's journal has.
	links map[string][]*link
	// unlinked counts the changes that this run's journal had before any link did.
	unlinked tally
	open     map[string]PeerWrite
	// credited counts, by write and surface, the changes that an unconfirmed write has explained.
	credited map[string]int
	// early holds those of the changes by write and record. Their links come too late to be needed.
	early tally
	// parents holds, by write, the keys of the records that it has explained.
	parents map[string][]string
}

// A link is one confirmed change by another run.
type link struct {
	journal.Change
	fingerprint string
	settled     time.Time
}

func newPeers(sys *systems.Systems, w *watch.Watch) *peers {
	return &peers{
		systems: sys, watch: w, links: map[string][]*link{}, unlinked: tally{}, open: map[string]PeerWrite{}, credited: map[string]int{},
		early: tally{}, parents: map[string][]string{},
	}
}

func writeName(run string, seq int) string { return run + "\x00" + strconv.Itoa(seq) }

func (p *peers) learn(w PeerWrite) {
	if delete(p.open, writeName(w.Run, w.Seq)); w.Planned != nil {
		p.open[writeName(w.Run, w.Seq)] = w
	}
	for _, whole := range w.Changes {
		whole.Before, whole.After = abridged(whole.Before), abridged(whole.After)
		whole.Key = p.systems.Surfaces[whole.Surface].Key
		for _, c := range split(p.watch, whole) {
			id, fingerprint := p.watch.IDs(c)[0], p.watch.Fingerprint(c)
			journaled := p.early.spend(writeName(w.Run, w.Seq)+id) || p.unlinked.spend(fingerprint)
			if journaled || p.same(c.Surface, c.Before, c.After) || p.mayBeInSnapshot(w, c) {
				continue
			}
			c.Excuse = &journal.Excuse{Evidence: journal.ByRun, Run: w.Run, Write: w.Seq}
			p.links[id] = append(p.links[id], &link{c, fingerprint, w.Settled})
			slices.SortStableFunc(p.links[id], func(a, b *link) int { return a.settled.Compare(b.settled) })
		}
	}
}

func abridged(r oracle.Record) oracle.Record {
	r = slices.Clone(r)
	for i := range r {
		r[i] = watch.Abridge(r[i])
	}
	return r
}

// mayBeInSnapshot reports whether a write may have landed before the run began, so that
// a like record seen later would be a second one.
func (p *peers) mayBeInSnapshot(w PeerWrite, c journal.Change) bool {
	return w.Intended.Before(p.opened) && c.After != nil && p.watch.Explains(c.Surface, []oracle.Record{c.After})
}

func (p *peers) same(surface string, a, b oracle.Record) bool {
	return (a == nil) == (b == nil) && oracle.Same(a, b, p.systems.Ignored(surface))
}

// take follows the changes that this run's journal lets stand. Each uses up its link.
func (p *peers) take(changes []journal.Change) {
	for _, c := range changes {
		if c.Record() == nil || c.Lapse != nil {
			continue
		}
		if c.Excuse != nil && c.Excuse.Unconfirmed {
			name := writeName(c.Excuse.Run, c.Excuse.Write)
			p.credited[name+c.Surface]++
			p.parents[name] = append(p.parents[name], keyValues(c)...)
			id := p.watch.IDs(c)[0]
			if i := slices.IndexFunc(p.links[id], func(l *link) bool { return writeName(l.Excuse.Run, l.Excuse.Write) == name }); i >= 0 {
				p.links[id] = slices.Delete(p.links[id], i, i+1)
			} else {
				p.early[name+id]++
			}
			continue
		}
		id, fingerprint := p.watch.IDs(c)[0], p.watch.Fingerprint(c)
		if i := slices.IndexFunc(p.links[id], func(l *link) bool { return l.fingerprint == fingerprint }); i < 0 {
			p.unlinked[fingerprint]++
		} else if p.links[id] = slices.Delete(p.links[id], i, i+1); len(p.links[id]) == 0 {
			delete(p.links, id)
		}
	}
}

// free returns the links of a changed record that are not taken.
func (p *peers) free(c journal.Change, taken map[*link]bool) []*link {
	return slices.DeleteFunc(slices.Clone(p.links[p.watch.IDs(c)[0]]), func(l *link) bool { return taken[l] })
}

// chain follows links through a change that was read after began. It takes each that was confirmed by
// then, and later ones only if they end in what was read. With gaps, a link need not begin where the last one ended.
func (p *peers) chain(links []*link, c journal.Change, began time.Time, gaps bool) (chain []*link) {
	keep, from := 0, c.Before
	for _, l := range links {
		if gaps || p.same(c.Surface, l.Before, from) {
			chain, from = append(chain, l), l.After
			if l.settled.Before(began) || p.same(c.Surface, from, c.After) {
				keep = len(chain)
			}
		}
	}
	return chain[:keep]
}

// underway reports whether a write whose verdict is due after now may have made a change.
func (p *peers) underway(c journal.Change, now time.Time) bool {
	for _, w := range p.open {
		if now.Before(w.Due) && slices.ContainsFunc(w.Planned, func(planned journal.Planned) bool { return mayHaveMade(planned, c) }) {
			return true
		}
	}
	return false
}

// intended returns the excuse of a change that is exactly an effect of an unconfirmed
// write. Seen holds all of this audit's changes, and credited is as in peers, for those.
func (p *peers) intended(c journal.Change, seen []journal.Change, credited map[string]int) *journal.Excuse {
	for _, name := range slices.Sorted(maps.Keys(p.open)) {
		w, room, fits := p.open[name], 0, false
		for _, planned := range w.Planned {
			if planned.Surface == c.Surface {
				room, fits = room+1, fits || p.isEffect(planned, c) && (isNamed(planned) || p.hasParent(w, planned, c, seen))
			}
		}
		if account := name + c.Surface; fits && p.credited[account]+credited[account] < room && !p.mayBeInSnapshot(w, c) {
			credited[account]++
			return &journal.Excuse{Evidence: journal.ByRun, Run: w.Run, Write: w.Seq, Unconfirmed: true}
		}
	}
	return nil
}

// hasParent reports whether a record bears the key of one that the write names, and that has appeared.
func (p *peers) hasParent(w PeerWrite, child journal.Planned, c journal.Change, seen []journal.Change) bool {
	keys := slices.Clip(p.parents[writeName(w.Run, w.Seq)])
	for _, other := range seen {
		isParent := func(planned journal.Planned) bool {
			return isNamed(planned) && planned.Surface == other.Surface && p.isEffect(planned, other)
		}
		if slices.ContainsFunc(w.Planned, isParent) {
			keys = append(keys, keyValues(other)...)
		}
	}
	return slices.ContainsFunc(child.Late, func(column string) bool { return slices.Contains(keys, c.Record().Cell(column).Text) })
}

func keyValues(c journal.Change) (values []string) {
	for _, column := range c.Key {
		values = append(values, c.Record().Cell(column).Text)
	}
	return values
}

func (p *peers) isEffect(planned journal.Planned, c journal.Change) bool {
	if planned.Op != c.Op() || !mayHaveMade(planned, c) || p.systems.OnlyShared(c) {
		return false
	}
	seen := oracle.Observation{Surface: p.systems.Surfaces[c.Surface], Ignored: p.systems.Free(c.Surface)}
	if c.Before != nil {
		seen.Before = []oracle.Record{c.Before}
	}
	if c.After != nil {
		seen.After = []oracle.Record{c.After}
	}
	effect := planned.Effect
	effect.Any = slices.Concat(effect.Any, planned.Late)
	return oracle.Compare(effect, seen).Problems == nil
}
