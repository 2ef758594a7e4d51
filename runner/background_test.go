package runner_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

// toSign makes a request for items, as an approver on another machine gets it.
func (w *world) toSign(items string) gate.Request {
	w.put("items.csv", "n,amount\n"+items+"\n")
	request, r := w.request(), w.runner()
	toSign := gate.Request{Bundle: request.Bundle, Inputs: request.Inputs, Deployment: w.deployment().Digest()}
	toSign.Store, toSign.Warnings = must(r.StoreID(w.Context())), must(r.Warnings(w.Context(), request))
	toSign.Background = must(r.Background(w.Context(), request.Bundle))
	return must(gate.OpenRequest(must(toSign.Encode())))
}

func (w *world) signed(r gate.Request) runner.Request {
	return runner.Request{Bundle: r.Bundle, Inputs: r.Inputs, Authorization: must(gate.Authorize(r, w.controller, time.Now(), time.Hour))}
}

func (w *world) signAndRun(r gate.Request) *runner.Result { return w.runIn(w.Context(), w.signed(r)) }

func TestARequestCannotShowOneThingAndBindAnother(t *testing.T) {
	w := newAsideWorld(t)
	w.edit("deployment.yaml", "[sessions,", "[sessions, accounts.iban,")
	w.expect(w.signAndRun(w.toSign("a,1")), verified)
	stale := w.toSign("x,1").Background
	w.edit("deployment.yaml", " accounts.iban,", "")
	w.expect(w.signAndRun(w.toSign("b,2")), verified)
	harmless := w.toSign("x,1").Background

	w.edit("deployment.yaml", "[sessions,", "[sessions, accounts.iban,")
	honest := w.toSign("c,30")
	assert.Contains(t, strings.Join(honest.Briefing().Changes, "\n"), "New waiver: In db, these are not watched: accounts.iban.")
	assert.Contains(t, honest.Briefing().Changes, "The total of amount is 30.00. It was 2.00.")
	doctored, invented := *honest.Background.Last, *honest.Background.Last
	doctored.Settings, invented.Run = honest.Background.Deployment, "none"
	for want, background := range map[string]*gate.Background{
		"shown other targets, waivers or settings": harmless,
		"is not what the store holds":              {Deployment: honest.Background.Deployment, Last: &doctored},
		"no authorized run of this workflow":       {Deployment: honest.Background.Deployment, Last: &invented},
		"not shown what changed since run":         stale,
		"which had another workflow or deployment": {Deployment: honest.Background.Deployment},
	} {
		forged := honest
		forged.Background = background
		r := w.signAndRun(forged)
		require.Equal(t, rejected, r.Outcome, want)
		assert.Contains(t, r.Reason, want)
	}
	w.expect(w.signAndRun(honest), verified)

	w.edit("deployment.yaml", "  db:", "  listing: {rest: {url: \"http://127.0.0.1:1\", collections: {refunds: /refunds}}}\n  db:")
	unwarned := w.toSign("d,1")
	require.NotEmpty(t, unwarned.Warnings)
	unwarned.Warnings = nil
	assert.Contains(t, w.signAndRun(unwarned).Reason, `the approver was not shown the warning "listing: `)
	assert.Equal(t, "a p, b p, c p", w.log())
}

func TestOtherRunsMayBeginWhileARequestWaits(t *testing.T) {
	w := newAsideWorld(t)
	waiting, signedEarly := w.toSign("b,2"), w.signed(w.toSign("A,3"))
	assert.Empty(t, waiting.Briefing().Since)
	w.expect(w.signAndRun(w.toSign("a,1")), verified)
	w.expect(w.signAndRun(waiting), verified)

	w.edit("workflow.yaml", "  - id: post\n", "  - id: post\n    description: Post it.\n")
	w.expect(w.signAndRun(w.toSign("c,1")), verified)
	w.expect(w.runIn(t.Context(), signedEarly), verified)
	assert.Regexp(t, `differs only in case.*\(the approver was not shown this\)`, w.read("out/journal.jsonl"))
}
