package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// Doubts is what a run cannot settle by itself.
type Doubts struct {
	Format  int             `json:"format"`
	Run     string          `json:"run"`
	Outcome journal.Outcome `json:"outcome"`
	Reason  string          `json:"reason"`
	// Head is the journal's head, which a decision must name.
	Head   string  `json:"head"`
	Doubts []Doubt `json:"doubts"`
}

// A Doubt is a write that is unknown or conflicting, or an unexplained change.
type Doubt struct {
	ID string `json:"id"`
	// Kind is unknown, conflicting or change.
	Kind   string `json:"kind"`
	Item   string `json:"item,omitempty"`
	Step   string `json:"step,omitempty"`
	Action string `json:"action,omitempty"`
	// Delivery is empty if the sender died before it could say.
	Delivery actuate.Delivery `json:"delivery,omitempty"`
	Expected []string         `json:"expected"`
	Observed []string         `json:"observed"`
	// Rulings are the decisions that can resolve it.
	Rulings []gate.Ruling `json:"rulings"`
}

// Refresh reads the systems again for a run in doubt, and journals what is
// new. It sends nothing.
func (s *Session) Refresh(ctx context.Context) error {
	if s.systems == nil || s.Result().Outcome != journal.ReconciliationRequired {
		return nil
	}
	if err := s.settleAll(ctx); err != nil || s.watch == nil {
		return err
	}
	sight := s.look(ctx, false, nil)
	err := s.recordAudit(ctx, place{}, func() *judgement {
		if j := s.account.judge(s.state, sight, nil); len(j.unexplained) > 0 {
			return j
		}
		return nil
	})
	if errors.As(err, new(*stop)) {
		return nil
	}
	return err
}

// Doubts describes each doubt. It shows what evidence would, but decrypted.
func (s *Session) Doubts(ctx context.Context) (*Doubts, error) {
	incomplete, err := s.host.Store.Incomplete(ctx, s.run)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.state.Result()
	all := &Doubts{Format: journal.Format, Run: s.run, Outcome: r.Outcome, Reason: r.Reason, Head: s.state.Head, Doubts: []Doubt{}}
	if incomplete && !isFinal(r.Outcome) {
		all.Outcome, all.Reason = journal.ReconciliationRequired, mayLackWrites
	}
	for _, seq := range slices.Sorted(maps.Keys(s.state.Open)) {
		all.Doubts = append(all.Doubts, s.writeDoubt(s.state.Open[seq]))
	}
	for _, u := range s.state.Unexplained {
		d := Doubt{ID: u.ID(), Kind: "change", Step: u.Step, Expected: []string{"no such change"}, Rulings: []gate.Ruling{gate.Accept}}
		if item := s.state.Item(u.Item); item != nil {
			d.Item = item.Key
		}
		shown, _ := s.redactor.evidence(u.Item, journal.Values{Unexplained: []journal.Change{s.account.doubted[u.ID()]}}, true)
		d.Observed = []string{shown.Unexplained[0].Describe(nil)}
		if w := s.state.Writes[s.account.stakes.lastWriter(s.account.doubted[u.ID()])]; w != nil {
			d.Expected = []string{fmt.Sprintf("the record as this run's write %s of %q left it", w.Step, s.state.Item(w.Item).Key)}
		}
		all.Doubts = append(all.Doubts, d)
	}
	return all, nil
}

func (s *Session) writeDoubt(w *journal.Write) Doubt {
	open := s.account.writes[w.Seq]
	shown, _ := s.redactor.evidence(w.Item, journal.Values{Action: open.action, Planned: open.planned, Observed: open.observed}, true)
	d := Doubt{
		ID: w.ID(), Kind: string(journal.Unknown), Item: s.state.Item(w.Item).Key, Step: w.Step, Action: shown.Action, Delivery: w.Delivery,
		Rulings: []gate.Ruling{gate.Resend, gate.Abandon},
	}
	for _, p := range shown.Planned {
		d.Expected = append(d.Expected, describeEffect(p.Effect))
	}
	for _, c := range changesOf(shown.Observed) {
		d.Observed = append(d.Observed, c.Describe(nil))
	}
	switch {
	case d.Observed != nil:
		d.Kind, d.Rulings = string(journal.Conflicting), []gate.Ruling{gate.Accept, gate.Abandon}
		for _, o := range shown.Observed {
			for _, problem := range o.Problems {
				d.Observed = append(d.Observed, "in "+o.Surface+", "+problem)
			}
		}
	case open.observed == nil:
		d.Observed = []string{"its records could not be read"}
	default:
		d.Observed = []string{"none of its records changed"}
	}
	return d
}

// Decide journals an approver's signed decision. It returns a *Refusal if the
// decision is not valid for the run as it stands.
func (s *Session) Decide(ctx context.Context, signed []byte) error {
	facts, err := s.host.Store.Facts(ctx)
	if err != nil {
		return err
	}
	_, err = s.record(ctx, func() (*draft, error) {
		d, err := s.decision(signed, facts.Local)
		if err != nil {
			return nil, &Refusal{[]gate.Failure{{Check: gate.CheckAuthorization, Message: err.Error()}}}
		}
		return d, nil
	})
	return err
}

func (s *Session) decision(signed []byte, holdProvesDeath bool) (*draft, error) {
	decision, err := gate.OpenDecision(signed)
	if err != nil {
		return nil, err
	}
	approver, err := s.host.Deployment.Approver(decision.Approver, s.bundle)
	if err != nil {
		return nil, err
	}
	if decision.Run != s.run || decision.Head != s.state.Head {
		return nil, errors.New("the decision was already used, or is for another run, or the journal has grown since it was signed; look at the doubts again, and sign a new one")
	}
	if s.systems == nil && decision.Ruling != gate.Abandon && decision.Ruling != gate.Release {
		return nil, fmt.Errorf("%s is not the deployment that the run began under; with it an item can only be abandoned or released", s.host.Deployment.File())
	}
	// The entry names its process itself: a joined entry before it would move the head.
	d := &draft{with: store.Change{Durable: true}, Entry: journal.Entry{
		Kind: journal.Decided, Process: thisProcess(s.purpose),
		Decision: &journal.Decision{Ruling: decision.Ruling, Subjects: decision.Subjects, Reason: decision.Reason, Approver: approver, Signed: signed},
	}}
	senderGone := func(w *journal.Write) error {
		p := s.state.Processes[w.Sender]
		if w.Delivery != "" || holdProvesDeath || provablyGone(p) || decision.SenderDead {
			return nil
		}
		return fmt.Errorf("process %d on %s recorded the intent of %s and may yet send it; end that process, and if it is on another machine add --sender-dead", p.PID, p.Host, w.ID())
	}
	for _, subject := range decision.Subjects {
		if decision.Ruling == gate.Resend || decision.Ruling == gate.Accept {
			err = s.checkDoubtRuling(decision.Ruling, subject, senderGone)
		} else {
			err = s.checkItemRuling(d, subject, senderGone)
		}
		if err != nil {
			return nil, err
		}
		if decision.Ruling == gate.Accept {
			d.Marks = append(d.Marks, s.account.marksOfAccepting(s.state, subject)...)
		}
	}
	return d, nil
}

func (s *Session) checkDoubtRuling(ruling gate.Ruling, id string, senderGone func(*journal.Write) error) error {
	if _, isChange := s.account.doubted[id]; isChange {
		if ruling != gate.Accept {
			return fmt.Errorf("%s is a change, not a write; it can only be accepted", id)
		}
		return nil
	}
	for _, w := range s.state.Open {
		if w.ID() != id {
			continue
		}
		switch changed := len(changesOf(s.account.writes[w.Seq].observed)) > 0; {
		case ruling == gate.Accept && !changed:
			return fmt.Errorf("nothing of %s was seen, so there is nothing to accept; resend it, or abandon its item", id)
		case ruling == gate.Resend && changed:
			return fmt.Errorf("%s did change something, so it cannot be sent again; undo that by hand and reconcile again, or accept it, or abandon its item", id)
		case ruling == gate.Resend && s.state.Item(w.Item).Phase == journal.Abandoned && w.Undoes == 0:
			return fmt.Errorf("the item of %s was abandoned; abandon it again to close this doubt", id)
		}
		return senderGone(w)
	}
	return fmt.Errorf("run %s has no doubt %q; countersign reconcile lists them", s.run, id)
}

func (s *Session) checkItemRuling(d *draft, key string, senderGone func(*journal.Write) error) error {
	work := s.state.Work()
	i := slices.IndexFunc(work, func(item *journal.Item) bool { return item.Key == key })
	if i < 0 {
		return fmt.Errorf("run %s has no item %q; give the item's key", s.run, key)
	}
	item := work[i]
	doubted := slices.IndexFunc(item.Writes, (*journal.Write).InDoubt)
	switch abandon := d.Decision.Ruling == gate.Abandon; {
	case abandon && doubted >= 0:
		return senderGone(item.Writes[doubted])
	case abandon && !item.Unfinished():
		return fmt.Errorf("the item %q has ended, so there is nothing to abandon", key)
	case abandon:
	case doubted >= 0:
		return fmt.Errorf("a write of %q is in doubt; resolve %s, or abandon the item, before you release its key", key, item.Writes[doubted].ID())
	case item.Freed || item.Number == journal.After:
		return fmt.Errorf("run %s does not hold the key %q", s.run, key)
	default:
		d.Freed, d.with.Free = append(d.Freed, item.Number), append(d.with.Free, s.claim(item))
	}
	return nil
}
