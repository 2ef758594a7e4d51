package history

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/countersign/countersign/benchmark/internal/history/judge"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

//go:embed void.yaml
var voidWorkflow []byte

// recheck audits a verified run three times: as it is, after another workflow's run
// has voided one of its bookings, and after someone has voided one of its payments by hand.
// It ends a history, as the judge expects no finished bill to change.
func (c *company) recheck(ctx context.Context) {
	at := slices.IndexFunc(c.runs, func(run *admitted) bool {
		return run.result.Outcome == runner.Verified && run.result.Decisions == 0 && len(run.result.Items) > 0
	})
	if at < 0 || !c.calm() || !c.sound() {
		return
	}
	run := c.runs[at]
	c.deploy(run.edition)
	r, err := c.runner(ctx)
	if err != nil {
		c.fail(err)
		return
	}
	audit := func(after string, made judge.Changes) {
		c.tell("audit run %d %s", at+1, after)
		found, err := r.Audit(ctx, run.id)
		if c.fail(err); err == nil {
			c.tell("  findings %v, explained %v", found.Findings, found.Explained)
			c.counts.Rechecks++
			c.judge.Rechecked(made, judge.Changes{ByHand: len(found.Findings), ByRuns: len(found.Explained)})
		}
	}
	audit("as it is", judge.Changes{})
	booking, payment := c.recordOf(run, "bookings"), c.recordOf(run, "payments")
	if booking == nil || payment == nil {
		return
	}
	c.voidByRun(ctx, r, booking)
	audit("after another run has voided a booking", judge.Changes{ByRuns: 1})
	c.voidByHand(ctx, payment)
	audit("after someone has voided a payment", judge.Changes{ByRuns: 1, ByHand: 1})
}

// recordOf returns the first live record that a run made in a table, or nil.
func (c *company) recordOf(run *admitted, table string) fixtures.Row {
	rows, err := c.site.Rows(table)
	c.fail(err)
	if i := slices.IndexFunc(rows, func(row fixtures.Row) bool { return row["run"] == run.id && row["live"] == "yes" }); i >= 0 {
		return rows[i]
	}
	return nil
}

func (c *company) voidByRun(ctx context.Context, r *runner.Runner, booking fixtures.Row) {
	request := runner.Request{Bundle: c.lab.void, Inputs: gate.Inputs{Items: []gate.Row{{"id": {Type: gate.Text, Text: booking["id"]}}}}}
	if err := c.sign(ctx, &request); err != nil {
		c.fail(err)
		return
	}
	result, err := r.Run(ctx, request)
	if c.fail(err); err == nil {
		c.tell("another workflow voids a booking: %s %s", result.Outcome, result.Reason)
		c.judge.MustVerify(string(result.Outcome))
	}
}

func (c *company) voidByHand(ctx context.Context, payment fixtures.Row) {
	body, _ := json.Marshal(map[string]string{"write": "by_hand", "ref": payment["ref"]}) // strings always marshal
	address := c.site.URLs()[fixtures.Treasury] + "/payments/" + payment["id"] + "/void"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		c.fail(err)
		return
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if c.fail(err); err == nil {
		c.fail(response.Body.Close())
	}
}
