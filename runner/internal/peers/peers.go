// Package peers follows the journals of a store's other runs, for what they have
// written to the systems that one run watches.
package peers

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/audit"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/runtype"
)

// sending is what a write is allowed for its dispatch, beside the time to settle,
// before its sender is taken for dead.
const sending = time.Minute

// A Reader is not safe for concurrent use.
type Reader struct {
	site *site.Site
	own  *journal.Opening
	// since is when the run began to read its opening snapshot.
	since   time.Time
	sources map[string]string
	runs    map[string]*peer
	listed  time.Time
}

// A peer is one other run, as far as its journal has been read.
type peer struct {
	state  *journal.State
	doubts *audit.Doubts
	// names maps its oracles to those of this run that watch the same systems.
	names map[string]string
	// intended holds when each write that may yet land was journaled.
	intended map[int]time.Time
	// useless is set if the run watches other systems, or its journal cannot be read here.
	useless bool
}

// NewReader returns a reader for the run with that state, which has read nothing yet.
func NewReader(h *site.Site, own *journal.State) *Reader {
	return &Reader{site: h, own: own.Opening, since: own.Snapshotted, sources: h.Sources(), runs: map[string]*peer{}}
}

// Active returns the news from the runs that were going on when they were last read.
func (r *Reader) Active(ctx context.Context) (news []audit.PeerWrite, err error) {
	for id, p := range r.runs {
		if p.useless || p.state.Closed || time.Since(p.state.Last) > sending {
			continue
		}
		if news, err = r.follow(ctx, id, news); err != nil {
			return news, err
		}
	}
	return news, nil
}

// Occasional is All, unless that was called a moment ago.
func (r *Reader) Occasional(ctx context.Context) ([]audit.PeerWrite, error) {
	if time.Since(r.listed) < 2*time.Second {
		return nil, nil
	}
	return r.All(ctx)
}

// All returns the news from every run. Its cost grows with the store.
func (r *Reader) All(ctx context.Context) (news []audit.PeerWrite, err error) {
	listed, err := r.site.Store.Runs(ctx)
	r.listed = time.Now()
	for _, l := range slices.Backward(listed) {
		var summary runtype.Summary
		ended := json.Unmarshal(l.Summary, &summary) == nil
		// A write in doubt may land at any time.
		past := ended && summary.Updated.Before(r.since) && summary.Doubts == 0
		switch p := r.runs[l.ID]; {
		case l.ID == r.own.Run || past:
			continue
		case p == nil:
			r.runs[l.ID] = &peer{state: &journal.State{}, doubts: audit.NewDoubts(), intended: map[int]time.Time{}}
		case p.useless || ended && p.state.Closed && !p.state.Last.Before(summary.Updated):
			continue
		}
		if news, err = r.follow(ctx, l.ID, news); err != nil {
			break
		}
	}
	return news, err
}

// follow appends what is new in one journal. One that is damaged, or encrypted for others, explains nothing.
func (r *Reader) follow(ctx context.Context, run string, news []audit.PeerWrite) ([]audit.PeerWrite, error) {
	p := r.runs[run]
	err := r.site.Store.Lines(ctx, run, p.state.Seq, func(line store.Line) error {
		if p.useless {
			return nil
		}
		e, err := p.state.Take(line.Text)
		values := &journal.Values{}
		if err == nil && (e.Kind == journal.Intent || e.Kind == journal.Settled) {
			values, err = r.site.Values(e, line)
		}
		if err == nil && e.Opening != nil {
			p.names = r.namesOf(e.Opening)
		}
		if p.useless = err != nil || len(p.names) == 0; !p.useless {
			values.Unexplained = nil
			news = append(news, p.take(e, values, r.since)...)
		}
		return nil
	})
	if p.useless {
		r.runs[run] = &peer{useless: true}
	}
	return news, err
}

func (r *Reader) namesOf(o *journal.Opening) map[string]string {
	names := map[string]string{}
	for _, ours := range r.site.Deployment.Oracles {
		for theirs, source := range o.Sources {
			if source == r.sources[ours.Name] || source == r.own.Sources[ours.Name] {
				names[theirs] = ours.Name
			}
		}
	}
	for _, ours := range r.site.Deployment.Oracles {
		// The first release journaled no sources. Two oracles on one system keep their own names.
		if o.Sources == nil && o.Deployment == r.own.Deployment || o.Sources[ours.Name] == r.sources[ours.Name] {
			names[ours.Name] = ours.Name
		}
	}
	return names
}

func (p *peer) take(e *journal.Entry, v *journal.Values, since time.Time) (news []audit.PeerWrite) {
	about := func(seq int) audit.PeerWrite {
		return audit.PeerWrite{Run: p.state.Opening.Run, Seq: seq, Intended: p.intended[seq]}
	}
	if e.Kind == journal.Intent {
		p.intended[e.Seq] = e.Time
	}
	for _, step := range p.doubts.Take(p.state, e, v).Ended {
		if step.Write == nil {
			continue
		}
		w := about(step.Write.Seq)
		delete(p.intended, w.Seq)
		switch {
		case e.Time.Before(since):
		case step.Write.Verdict == journal.Trusted:
			w.Planned = p.planned(step.Planned)
		case step.Made() || step.Write.Ruling == gate.Abandon:
			w.Settled, w.Changes = e.Time, p.changes(journal.ChangesOf(step.Observed))
		}
		news = append(news, w)
	}
	for seq := range p.doubts.Writes {
		// Once an approver has ruled that it did not happen, its landing is a surprise to everyone.
		if e.Kind == journal.Decided && p.state.Writes[seq].Ruling != "" {
			news = append(news, about(seq))
		}
	}
	if open := p.doubts.Writes[e.Seq]; open != nil {
		w := about(e.Seq)
		w.Planned, w.Due = p.planned(open.Planned), e.Time.Add(p.state.Opening.Deadline+sending)
		return append(news, w)
	}
	if open := p.doubts.Writes[e.Write]; open != nil && e.Kind == journal.Settled {
		w := about(e.Write)
		w.Planned = p.planned(open.Planned)
		return append(news, w)
	}
	return news
}

// rename returns this run's name for a surface, or false if it does not watch that system.
func (p *peer) rename(surface string) (string, bool) {
	name, _, _ := strings.Cut(surface, ".")
	return p.names[name] + surface[len(name):], p.names[name] != ""
}

func (p *peer) planned(theirs []journal.Planned) (ours []journal.Planned) {
	for _, planned := range theirs {
		var watched bool
		if planned.Surface, watched = p.rename(planned.Surface); watched {
			ours = append(ours, planned)
		}
	}
	return ours
}

func (p *peer) changes(theirs []journal.Change) (ours []journal.Change) {
	for _, c := range theirs {
		var watched bool
		if c.Surface, watched = p.rename(c.Surface); watched {
			ours = append(ours, c)
		}
	}
	return ours
}
