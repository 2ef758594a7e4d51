package engine

import (
	"cmp"
	"crypto/ed25519"
	"slices"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner/internal/journal"
)

// opening drafts a run's first entry: who sealed, approved and ran what.
func (s *Session) opening(a *admission) (*draft, error) {
	key, err := s.host.Key()
	if err != nil {
		return nil, err
	}
	deployment := s.host.Deployment
	o := &journal.Opening{
		Format: journal.Format, Run: s.run, Profile: deployment.Profile, Rigor: cmp.Or(s.rigor, journal.Governed), Store: a.facts.ID,
		Deployment: deployment.Digest(), Runner: gate.Signer{Name: "runner", Key: key.Public().(ed25519.PublicKey)},
		Keys: []string{}, Done: a.done, Masked: deployment.Mask, Encrypted: s.host.recipients != nil,
		Deadline: deployment.Settle.Deadline, Quiet: deployment.Settle.Quiet,
	}
	d := &draft{Entry: journal.Entry{Kind: journal.Opened, Opening: o, Process: thisProcess(s.purpose)}}
	if a.Bundle == nil {
		return d, nil
	}
	w := a.Bundle.Workflow()
	sealer, _ := deployment.Sealer(a.Bundle.Sealer())
	o.Workflow, o.Description, o.Bundle, o.Sealer, o.Inputs = w.Name, w.Description, a.Bundle.Digest(), &sealer, a.Inputs.Digest()
	o.Scope, o.KeySuffix, o.NextItem = w.KeyScope(), w.KeySuffix(a.Inputs.Params), w.OnHalt == "next_item"
	o.HasAfter, o.AfterHalt = len(w.After) > 0 && len(a.claims)+len(a.carried) > 0, w.AfterHalt
	for _, item := range a.remaining.Items {
		o.Keys = append(o.Keys, w.Items.KeyOf(item))
	}
	for _, f := range w.Items.Fields {
		o.Fields = append(o.Fields, f.Name)
	}
	d.values.Inputs, d.with.Blobs = &a.remaining, map[string][]byte{BundleBlob: a.Bundle.Bytes()}
	if a.auth != nil {
		approver, _ := deployment.Approver(a.auth.Approver, a.Bundle) // an untrusted one is a listed failure
		o.Authorization, o.Approver, o.Approved = attest.Sum(a.Authorization), &approver, a.auth.Issued
		d.with.Blobs[AuthorizationBlob] = a.Authorization
	}
	return d, nil
}

// waivers lists everything that may change without stopping the run.
func (sys *systems) waivers() (waivers []journal.Waiver) {
	add := func(kind, on, step string, whats ...string) {
		for _, what := range whats {
			if w := (journal.Waiver{Kind: kind, On: on, What: what, Step: step}); !slices.Contains(waivers, w) {
				waivers = append(waivers, w)
			}
		}
	}
	for _, o := range sys.deployment.Oracles {
		if add("ignore", o.Name, "", o.Ignore...); o.Foreign != nil {
			add("foreign", o.Name, "", o.Foreign.String())
		}
	}
	for step := range sys.workflow.AllSteps() {
		for _, e := range step.Effects {
			add("any", e.Surface(), step.ID, e.Any...)
			if add("generated", e.Surface(), "", sys.surfaces[e.Surface()].Computed...); e.Insert != "" {
				add("generated", e.Surface(), "", sys.surfaces[e.Surface()].Generated...)
			}
		}
	}
	return waivers
}
