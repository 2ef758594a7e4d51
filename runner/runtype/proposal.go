package runtype

import (
	"time"

	"github.com/countersign/countersign/gate"
)

// A Proposal is an amendment that is yet to be signed.
type Proposal struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	// Head is the journal's head. From and To are the digests of the run's deployment and of the new one.
	Head string `json:"head"`
	From string `json:"from"`
	To   string `json:"to"`
	// Changes say in words how the two differ.
	Changes []string `json:"changes"`
	// Doubts counts what is in doubt already, and stays so.
	Doubts int `json:"doubts"`
	// Unaudited counts the changes in the systems that would become doubts too, and Examples describes the first few.
	Unaudited int      `json:"unaudited"`
	Examples  []string `json:"examples"`
}

// Amendment returns what to give to [gate.SignAmendment].
func (p *Proposal) Amendment(reason string, now time.Time) gate.Amendment {
	return gate.Amendment{Run: p.Run, Head: p.Head, From: p.From, To: p.To, Changes: p.Changes, Reason: reason, Time: now}
}

// An Amendment is an approver's change to a run's waivers, time-outs or addresses.
type Amendment struct {
	Changes  []string
	Reason   string
	Approver gate.Signer
}
