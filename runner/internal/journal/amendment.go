package journal

import (
	"errors"
	"time"

	"github.com/countersign/countersign/gate"
)

// An Amendment is an approver's signed change to a run's deployment, with its content repeated in the clear.
type Amendment struct {
	// From and To are the digests of deployments.
	From     string      `json:"from"`
	To       string      `json:"to"`
	Changes  []string    `json:"changes"`
	Reason   string      `json:"reason"`
	Approver gate.Signer `json:"approver"`
	Signed   []byte      `json:"signed"`
	// These take the place of the Opening's.
	Waivers  []Waiver      `json:"waivers,omitempty"`
	Deadline time.Duration `json:"deadline_ns"`
	Quiet    time.Duration `json:"quiet_ns"`
}

// An Enactment is the point from which an amended deployment's waivers hold.
type Enactment struct {
	Seq        int
	Deployment string
	Stamps     string
}

// Deployment returns the digest of the deployment under which the run may go on.
func (s *State) Deployment() string {
	if n := len(s.Amendments); n > 0 {
		return s.Amendments[n-1].To
	}
	return s.Opening.Deployment
}

// InForce returns the digest of the deployment whose waivers held at an entry.
func (s *State) InForce(seq int) string {
	digest := s.Opening.Deployment
	for _, e := range s.Enactments {
		if e.Seq <= seq {
			digest = e.Deployment
		}
	}
	return digest
}

// AmendedAlike reports whether two states of one run have seen the same amendments and enactments.
func (s *State) AmendedAlike(other *State) bool {
	return len(s.Amendments) == len(other.Amendments) && s.Amending == other.Amending
}

func (s *State) admitAmending(e *Entry) error {
	switch {
	case e.Kind == Enacted && !s.Amending:
		return errors.New("it enacts an amendment that there is not")
	case e.Kind == Amended && (e.Amendment == nil || e.Process == nil):
		return errors.New(`the "amended" record is incomplete`)
	case e.Kind == Amended && e.Amendment.From != s.Deployment():
		return errors.New("it amends another deployment than the run's")
	}
	return nil
}

func (s *State) amend(e *Entry) {
	s.Amending = e.Kind == Amended
	if e.Kind == Enacted {
		s.Enactments = append(s.Enactments, Enactment{e.Seq, s.Deployment(), e.Stamps})
		return
	}
	s.join(e)
	s.Amendments = append(s.Amendments, e.Amendment)
}
