package runner_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/runtype"
)

// A bank that answers 200 and saves nothing does not get past a run.
func Example() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	office.lose("P-1")

	deployment := must(gate.LoadDeployment(office.path("deployment.yaml")))
	r := must(runner.Open(ctx, deployment, runner.Options{}))
	defer r.Close()

	bundle := must(r.OpenBundle(must(gate.Seal(must(gate.ParseWorkflow([]byte(exampleWorkflow), nil)), office.author))))
	inputs := gate.Inputs{Items: []gate.Row{{"id": {Type: gate.Text, Text: "P-1"}}}}
	toSign := gate.Request{Bundle: bundle, Inputs: inputs, Deployment: deployment.Digest(), Store: must(r.StoreID(ctx))}
	authorization := must(gate.Authorize(toSign, office.controller, time.Now(), time.Hour))

	result := must(r.Run(ctx, runner.Request{Bundle: bundle, Inputs: inputs, Authorization: authorization}))
	fmt.Println(result.Outcome)
	fmt.Println(result.Reason)
	// Output:
	// RECONCILIATION_REQUIRED
	// P-1: pay: the target acknowledged the write, but its effects are not there: in paid where id = "P-1", the record is not there
}

// A dry run sends nothing, and uses nothing up.
func ExampleRunner_Check() {
	ctx, office := context.Background(), newOffice()
	defer office.close()

	checked := must(office.runner.Check(ctx, office.authorized("P-1", "p1")))
	for _, item := range checked.Items {
		fmt.Println(item.Writes[0].Action)
	}
	fmt.Println(checked.Warnings[0])
	// Output:
	// POST /pay/P-1
	// POST /pay/p1
	// the keys "P-1" and "p1" differ only in case, punctuation or zero padding; if they are one item, it will be done twice
}

// A worklist that overlaps an earlier one is refused, unless it skips what is done.
func ExampleRunner_Run() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	must(office.runner.Run(ctx, office.authorized("P-1")))

	request := office.authorized("P-1", "P-2")
	fmt.Println(must(office.runner.Run(ctx, request)).Outcome)
	request.SkipDone = true
	result := must(office.runner.Run(ctx, request))
	fmt.Println(result.Outcome, result.Items[0].Key, "without", result.Skipped[0].Key)
	// Output:
	// REJECTED_POLICY
	// VERIFIED P-2 without P-1
}

// A write that may have happened is sent again only on an approver's word.
func ExampleRunner_Decide() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	office.lose("P-1")
	run := must(office.runner.Run(ctx, office.authorized("P-1"))).Run

	doubts := must(office.runner.Doubts(ctx, run))
	fmt.Println(doubts.Doubts[0].Kind, doubts.Doubts[0].Rulings)
	decision := gate.Decision{
		Run: run, Head: doubts.Head, Ruling: gate.Resend, Subjects: []string{doubts.Doubts[0].ID},
		Reason: "It is not in the bank's log", Time: time.Now(),
	}
	must(office.runner.Decide(ctx, run, must(gate.SignDecision(decision, office.controller))))

	result := must(office.runner.Resume(ctx, run, 1))
	fmt.Println(result.Outcome, "on", result.Decisions, "decision")
	// Output:
	// unknown [resend abandon]
	// VERIFIED on 1 decision
}

// A run's records can be read again at any later time.
func ExampleRunner_Audit() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	run := must(office.runner.Run(ctx, office.authorized("P-1"))).Run

	office.save("P-1")
	for _, finding := range must(office.runner.Audit(ctx, run)).Findings {
		fmt.Println(finding.Problem)
	}
	// Output:
	// 2 records, not 1, have id = "P-1"
}

func ExampleRunner_Runs() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	office.lose("P-2")
	must(office.runner.Run(ctx, office.authorized("P-1")))
	must(office.runner.Run(ctx, office.authorized("P-2")))

	for _, run := range must(office.runner.Runs(ctx)) {
		fmt.Println(run.State, run.Outcome)
	}
	// Output:
	// ended RECONCILIATION_REQUIRED
	// ended VERIFIED
}

// A reviewer needs only the run's folder and the runner's public key.
func ExampleVerify() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	run := must(office.runner.Run(ctx, office.authorized("P-1"))).Run
	must(0, office.runner.Export(ctx, run, office.path("evidence")))

	keys := runner.Keys{Runner: must(gate.LoadPublicKey(office.path("runner.pub")))}
	fmt.Println(must(runner.Verify(office.path("evidence"), keys)).Outcome)
	// Output:
	// VERIFIED
}

func ExampleReadJournal() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	run := must(office.runner.Run(ctx, office.authorized("P-1"))).Run
	must(0, office.runner.Export(ctx, run, office.path("evidence")))

	for entry, err := range runner.ReadJournal(office.path("evidence")) {
		if err != nil {
			log.Fatal(err)
		}
		if entry.Verdict == runtype.Confirmed {
			fmt.Println(entry.Item, entry.Step+":", entry.Effects[0].Changes[0].Description)
		}
	}
	// Output:
	// P-1 pay: paid gained a record (id = "P-1")
}

// Workers share a store on PostgreSQL, which this deployment would have to name.
func ExampleWork() {
	ctx, office := context.Background(), newOffice()
	defer office.close()
	go func() { must(0, runner.Work(ctx, office.deployment, runner.WorkerOptions{Parallel: 4})) }()

	submission := must(office.runner.Submit(ctx, office.authorized("P-1", "P-2")))
	must(0, office.runner.Watch(ctx, submission.Run, func(status runner.Status) bool {
		fmt.Println(status.Finished, "of", status.Items, status.Outcome)
		return true
	}))
}
