package main

import "github.com/countersign/countersign/gate"

// showBriefing prints what a signature allows. Whole is false if the request says nothing of its deployment.
func (a *app) showBriefing(b gate.Briefing, whole bool) {
	section := func(heading string, lines []string, none string) {
		if len(lines) == 0 && !whole {
			return
		}
		a.printf("%s\n", heading)
		for _, line := range lines {
			a.printf("  - %s\n", line)
		}
		if len(lines) == 0 {
			a.printf("  %s\n", none)
		}
	}
	section("Targets:", b.Targets, "None.")
	section("Checked against the records of:", b.Watched, "None.")
	section("Waivers:", b.Waivers, "None: any undeclared change stops the run.")
	section("Policy:", b.Policy, "No rule limits this workflow.")
	if b.Since != "" {
		section("Changed since "+b.Since+":", b.Changes, "Nothing in the steps, targets, waivers, policy or totals.")
	} else if whole {
		a.printf("This store has no earlier authorized run of the workflow, so all of it is new.\n")
	}
}
