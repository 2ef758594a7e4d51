package engine

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/admission"
	"github.com/countersign/countersign/runner/internal/audit"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/systems"
)

// enact journals every change so far as the old waivers see it, and only then puts
// an amendment's waivers in force. The session must have the old ones.
func (s *Session) enact(ctx context.Context, to *gate.Deployment) error {
	if err := s.settleAll(ctx); err != nil {
		return err
	}
	enacted := draft{Entry: journal.Entry{Kind: journal.Enacted}, with: store.Change{Durable: true}}
	// The stamps come first, so that the audit sees whatever is changed after them.
	var findings []*audit.Finding
	err := s.readStamps(ctx, to, &enacted)
	if err == nil {
		findings, err = s.lastAudit(ctx)
	}
	if err != nil {
		return fmt.Errorf("the amendment is journaled, and its waivers wait for an audit: %w", err)
	}
	for _, f := range findings {
		d := draft{Entry: journal.Entry{Kind: journal.Audited}}
		f.Fill(&d.Entry, &d.values)
		if err := s.note(ctx, d); err != nil {
			return err
		}
	}
	return s.note(ctx, enacted)
}

// finishAmendment enacts an amendment whose own process did not get so far.
func finishAmendment(ctx context.Context, h *site.Site, stored *admission.Stored) error {
	between, err := siteUnder(ctx, h, stored.Opening.Run, stored.Amended.InForce(stored.Amended.Seq))
	if err != nil {
		return err
	}
	s, err := loadSession(ctx, between, stored, journal.Reconcile, systems.ToRead)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.enact(ctx, h.Deployment)
}

// lastAudit reads everything, and leaves no change to a later audit, which would have
// other waivers. Each of the findings fits in one entry.
func (s *Session) lastAudit(ctx context.Context) (findings []*audit.Finding, err error) {
	g, governed := s.auditor.(*governor)
	if !governed {
		return nil, nil
	}
	sight := g.sight(ctx, whole, audit.OwnWrite{})
	if sight.Unreadable != nil {
		return nil, fmt.Errorf("%w; mend that, and go on with countersign amend or resume", sight.Unreadable)
	}
	s.Inspect(func(state *journal.State) {
		// A write in doubt answers for what was seen of it, and not for all that it might have done.
		var seen audit.OwnWrite
		for seq := range state.Open {
			seen.Observed = append(seen.Observed, s.writer.doubts.Writes[seq].Observed...)
		}
		settled := *state
		settled.Open = nil
		for f := g.ledger.Sort(&settled, sight, seen); f != nil; f = f.Rest() {
			findings = append(findings, f)
		}
	})
	return findings, nil
}

func siteUnder(ctx context.Context, h *site.Site, run, digest string) (*site.Site, error) {
	imprint, err := h.StoredImprint(ctx, run, digest)
	if err != nil {
		return nil, err
	}
	return h.WithWaiversOf(imprint)
}

// loadEarlier reads the waivers that the run had before its amendments.
func (l *runLog) loadEarlier(ctx context.Context) error {
	l.earlier = map[string]*gate.Deployment{}
	for _, a := range l.state.Amendments {
		h, err := siteUnder(ctx, l.site, l.run, a.From)
		if err != nil {
			return err
		}
		l.earlier[a.From] = h.Deployment
	}
	return nil
}

// waiversAt returns a deployment with the waivers that held at an entry. It is called under the log's lock.
func (l *runLog) waiversAt(seq int) *gate.Deployment {
	if digest := l.state.InForce(seq); digest != l.state.InForce(l.state.Seq) && l.earlier[digest] != nil {
		return l.earlier[digest]
	}
	return l.site.Deployment
}

// asOf returns a writer that judges a write by the waivers under which it was sent,
// so that no amendment makes a write in doubt look right.
func (w *writer) asOf(write int) *writer {
	then := *w
	w.log.Inspect(func(*journal.State) {
		if d := w.log.waiversAt(write); d != w.systems.Deployment {
			then.systems = w.systems.Under(d)
		}
	})
	return &then
}
