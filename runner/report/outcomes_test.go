package report_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

// An ending is one way for a run to go, and what its reports must say.
type ending struct {
	name    string
	outcome journal.Outcome
	build   func(*builder)
	says    []string
	// atTop is what the verdict itself must say.
	atTop []string
}

func ends(name string, outcome journal.Outcome, build func(*builder), says []string) ending {
	return ending{name: name, outcome: outcome, build: build, says: says}
}

func endingNamed(name string) ending {
	all := endings()
	return all[slices.IndexFunc(all, func(e ending) bool { return e.name == name })]
}

func strayChange(b *builder) int {
	change := journal.Change{Surface: "db.orders", Key: []string{"id"}, Before: recordOf("id", "Z-9", "total", "5.00"), After: recordOf("id", "Z-9", "total", "7.77")}
	change.Unexcused = "the column is protected"
	return b.add(journal.Entry{Kind: journal.Audited, Audit: &journal.Audit{Unexplained: 1}, Reason: "db.orders changed"},
		&journal.Values{Unexplained: []journal.Change{change}})
}

func endings() []ending {
	begin := func(b *builder) *builder { return b.open().mark(journal.Started, 1) }
	second := func(b *builder) *builder { return b.open().finish(1, 1).mark(journal.Started, 2) }
	wrong := write{verdict: journal.Conflicting, paid: "125.00"}
	return []ending{
		ends("verified", journal.Verified, func(b *builder) { b.open().finish(1, 3).close() }, []string{
			"All 3 items are done and verified", "Nothing needs doing", "author (key ", "controller (key ", "2026-04-03 08:00:00 UTC", "clerk on office",
			"updated_at", "db.sessions", "after the closing audit", "the role can also write", "largest gap between two audits was 1 write",
		}),
		ends("refused", journal.RejectedPolicy, func(b *builder) {
			b.opening.Approver = nil
			b.add(journal.Entry{Kind: journal.Refused, Opening: &b.opening, Failures: []gate.Failure{
				{Check: gate.CheckSeal, Message: "the sealer is not trusted"}, {Check: gate.CheckInputs, Message: "item 2 is over the cap"},
			}}, nil)
		}, []string{"nothing was sent", "the sealer is not trusted", "item 2 is over the cap", "No approval"}),
		ends("halted", journal.HaltedBeforeEffect, func(b *builder) { begin(b).stop(1, journal.ByHalt, "the customer differs").close() },
			[]string{"halted before it changed anything", "the customer differs", "countersign resume r-7"}),
		ends("canceled", journal.CanceledOutcome, func(b *builder) { begin(b).mark(journal.Canceled, 0).stop(1, journal.ByCancel, "interrupted").close() },
			[]string{"was canceled", "Asked to stop"}),
		ends("platform", journal.FailedPlatform, func(b *builder) { begin(b).stop(1, journal.ByPlatform, "db is locked").close() },
			[]string{"technical fault", "db is locked"}),
		ends("partial", journal.PartiallyCompleted, func(b *builder) {
			second(b).refund(2, write{})
			b.stop(2, journal.ByHalt, "the mail was refused").close()
		}, []string{"1 of 3 items verified", "of which partly done", "countersign rollback r-7"}),
		ends("rolled_back", journal.RolledBackOutcome, func(b *builder) {
			seq := second(b).refund(2, write{})
			b.stop(2, journal.ByHalt, "the mail was refused").close().join(journal.Rollback).refund(2, write{undoes: seq})
			b.mark(journal.RolledBack, 2).close()
		}, []string{"was undone", "Rollback started", "1 item that had finished stands"}),
		ends("conflicting", journal.ReconciliationRequired, func(b *builder) {
			second(b).refund(2, write{verdict: journal.Conflicting, paid: "125.00"})
			b.stop(2, journal.ByDoubt, "refund: db.refunds is not as declared").close()
		}, []string{"does not hold what was intended", "1 of its 3 items is verified", "D8", "125.00", "Do not enter this work again", "countersign reconcile r-7"}),
		ends("unknown", journal.ReconciliationRequired, func(b *builder) {
			begin(b).refund(1, write{verdict: journal.Unknown})
			b.close()
		}, []string{"not known whether a change was made", "nothing changed"}),
		ends("killed", journal.ReconciliationRequired, func(b *builder) {
			begin(b).add(journal.Entry{Kind: journal.Intent, Item: 1, Step: "refund", Tier: gate.API, Target: "shop"}, nil)
		}, []string{"not known whether a change was made", "D3"}),
		ends("unaudited", journal.ReconciliationRequired, func(b *builder) { b.open().finish(1, 3) }, []string{"final check is missing", "countersign resume r-7"}),
		ends("unexplained", journal.ReconciliationRequired, func(b *builder) {
			strayChange(b.open().finish(1, 1))
			b.close()
		}, []string{"cannot explain", "D7.1", "Z-9", "7.77", "(the column is protected)"}),
		ends("decided", journal.Verified, func(b *builder) {
			seq := strayChange(b.open().finish(1, 1))
			b.close().decide(gate.Accept, fmt.Sprintf("D%d.1", seq), "a price correction").join(journal.Resume).finish(2, 3).close()
		}, []string{"after a person stepped in", "Rests on 1 signed decision", "a price correction", "Resumed once", "7.77"}),
		ends("resent", journal.Verified, func(b *builder) {
			begin(b).refund(1, write{verdict: journal.Unknown})
			b.close().decide(gate.Resend, "D3", "the bank has no trace of it").join(journal.Resume).finish(1, 3).close()
		}, []string{"send it again", "D3 (step refund of item A-1)", "the bank has no trace of it"}),
		{"corrected", journal.Verified, func(b *builder) {
			seq := second(b).refund(2, wrong)
			b.close().join(journal.Resume).settle(2, seq, write{}).mark(journal.Finished, 2).finish(3, 3).close()
		}, []string{"after a problem along the way"}, []string{"What went wrong", "125.00", "corrected in between"}},
		{"abandoned", journal.PartiallyCompleted, func(b *builder) {
			second(b).refund(2, wrong)
			b.close().decide(gate.Abandon, "A-2", "we will see").join(journal.Resume).finish(3, 3)
			b.close()
		}, []string{"Left in place: db.refunds gained a record"}, []string{"What went wrong", "125.00", "abandoned the item"}},
		{"accepted", journal.Verified, func(b *builder) {
			second(b).refund(2, wrong)
			b.close().decide(gate.Accept, "D8", "agreed").join(journal.Resume).mark(journal.Finished, 2).finish(3, 3).close()
		}, []string{"Accepted: db.refunds gained a record", "1,324.90"}, []string{"125.00", "accepted what was saved"}},
		{"unseen", journal.CanceledOutcome, func(b *builder) {
			begin(b).refund(1, write{verdict: journal.Unknown})
			b.close().decide(gate.Abandon, "A-1", "no trace").join(journal.Resume).close()
		}, nil, []string{"never seen, and may yet arrive", "Watch the system"}},
		{"mended", journal.Verified, func(b *builder) {
			begin(b).stop(1, journal.ByPlatform, "db is locked").close().join(journal.Resume).finish(1, 3).close()
		}, nil, []string{"db is locked", "It was finished later"}},
		ends("excused", journal.Verified, func(b *builder) {
			b.opening.Waivers = []journal.Waiver{{Kind: "shared", On: "db", What: "orders.seen"}, {Kind: "protect", On: "db", What: "orders.iban"}}
			change := func(e journal.Excuse) journal.Change {
				return journal.Change{Surface: "db.orders", After: recordOf("id", "N-55"), Excuse: &e}
			}
			b.open().finish(1, 3).add(journal.Entry{Kind: journal.Closed, Audit: &journal.Audit{Foreign: 3, OtherRuns: 1, RuleOnly: 1}}, &journal.Values{
				Foreign: []journal.Change{
					change(journal.Excuse{Evidence: journal.ByRun, Run: "r-8"}),
					change(journal.Excuse{Waiver: "foreign", Rule: "idle or clerk", Evidence: journal.ByTransaction, Transactions: []string{"771"}}),
					change(journal.Excuse{Waiver: "shared", Rule: "orders.seen", Evidence: journal.ByRuleAlone}),
				},
			})
		}, []string{
			"1 change excused by a rule alone", "1 change committed apart from this run's writes", "1 change by other runs", "Run r-8 wrote it", "transaction 771",
			"Rule: idle or clerk", "Shared column: orders.seen", "no rule excuses a change to “orders.iban”", "1 exception to what is checked",
		}),
		{"stamped", journal.Verified, func(b *builder) {
			excuse := &journal.Excuse{Waiver: "foreign", Rule: "edited", Evidence: journal.ByStamp, Stamps: []string{"db.orders.edited_at"}}
			b.open().finish(1, 3).add(journal.Entry{Kind: journal.Closed, Audit: &journal.Audit{Foreign: 1}},
				&journal.Values{Foreign: []journal.Change{{Surface: "db.orders", After: recordOf("id", "N-55"), Excuse: excuse}}})
		}, nil, []string{"1 change excused by a new stamp"}},
		{"self-approved", journal.Verified, func(b *builder) {
			b.opening.Approver = &b.opening.Runner
			b.open().finish(1, 3).close()
		}, nil, []string{"but the runner approved its own work", "give the runner a key of its own"}},
		ends("amended", journal.Verified, func(b *builder) {
			b.open().finish(1, 1).close().add(journal.Entry{Kind: journal.Amended, Process: &journal.Process{Purpose: journal.Reconcile},
				Amendment: &journal.Amendment{
					From: b.opening.Deployment, To: "feed", Changes: []string{"db ignores logs too."}, Reason: "a noisy table",
					Approver: *signerNamed("Dana Okafor"), Waivers: []journal.Waiver{b.opening.Waivers[1], {Kind: "ignore", On: "db", What: "logs"}},
				}}, nil)
			b.mark(journal.Enacted, 0).join(journal.Resume).finish(2, 3).close()
		}, []string{
			"Settings changed by 1 signed amendment", "a noisy table", "db ignores logs too.", "Dana Okafor (key ", "In force from",
			"“logs” are ignored. (Added by an amendment.)", "are ignored. (Withdrawn by an amendment.)",
		}),
		ends("aside", journal.PartiallyCompleted, func(b *builder) {
			b.opening.SetAside = []gate.Aside{
				{Key: "B-9", Kind: gate.AsidePolicy, Reason: "it is over the cap"}, {Place: "row 4", Kind: gate.AsideUnreadable, Reason: "its amount cannot be read"},
			}
			b.inputs.SetAside = slices.Clone(b.opening.SetAside)
			b.inputs.SetAside[0].Item = gate.Row{"amount": {Type: gate.Decimal, Text: "9000.00"}}
			b.open().finish(1, 3).close()
		}, []string{"3 of 5 items verified, and 2 set aside", "B-9", "it is over the cap", "row 4", "10,212.40", "--skip-done"}),
		ends("demo", journal.CompletedUnverified, func(b *builder) {
			b.opening.Rigor, b.opening.Profile, b.opening.Approver, b.opening.Watched = journal.Trusting, gate.Demo, nil, nil
			b.open()
			for item := 1; item <= 3; item++ {
				b.mark(journal.Started, item).refund(item, write{verdict: journal.Trusted})
				b.mark(journal.Finished, item)
			}
			b.close()
		}, []string{"nothing was verified", "Demo run", "Completed, not verified", "Do not rely on this run"}),
		ends("shared", journal.Verified, func(b *builder) {
			b.opening.Done = []journal.Done{{Key: "A-0", Run: "r-6"}}
			b.open().finish(1, 3).add(journal.Entry{Kind: journal.Closed, Audit: &journal.Audit{Foreign: 1}},
				&journal.Values{Foreign: []journal.Change{{Surface: "db.orders", After: recordOf("id", "N-55")}}})
		}, []string{"1 change excused by a rule alone", "nothing shows who made it", "N-55", "1 item left out as already done"}),
	}
}

func (e ending) run(t *testing.T) *builder {
	b := refunds(t, "1200.10", "12.50", "-0.20")
	e.build(b)
	require.Equal(t, e.outcome, b.state.Result().Outcome)
	return b
}

func TestSkippedItemsCountAmongThoseThatCameIn(t *testing.T) {
	totals := totalsOf(endingNamed("shared").run(t).report(report.Markdown))
	assert.Equal(t, []string{"1", "not counted"}, totals["Left out as already done"])
	assert.Equal(t, []string{"4", "1,212.40"}, totals["Items in"])
}

func TestAnAbandonedWrongWriteCountsAsMade(t *testing.T) {
	b := endingNamed("abandoned").run(t)
	assert.Contains(t, b.report(report.Markdown), "by signed decision | 1 (1 wrong) |")
	assert.Contains(t, b.text(report.HTML), "Made wrongly, then abandoned: 1.")
}

func TestADemoRunClaimsNoBaseline(t *testing.T) {
	page := endingNamed("demo").run(t).report(report.HTML)
	assert.Contains(t, page, "<i>not read</i>")
	assert.NotContains(t, page, "no record")
}

func TestEveryEndingIsToldInPlainWords(t *testing.T) {
	for _, e := range endings() {
		t.Run(e.name, func(t *testing.T) {
			b := e.run(t)
			for _, format := range []report.Format{report.HTML, report.Markdown} {
				text := b.text(format)
				for _, words := range slices.Concat(e.says, e.atTop, []string{string(e.outcome)}) {
					assert.Contains(t, text, words, format)
				}
				assert.Equal(t, b.report(format), b.report(format), "the same folder gives the same bytes")
			}
		})
	}
}
