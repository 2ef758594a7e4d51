package judge

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// checkDamage finds out whether a command's writes changed a bystander. From then
// on its run must be in doubt until an approver rules, whatever is amended meanwhile.
func (j *Judge) checkDamage(r *Report) {
	now, err := j.books.readBystanders()
	if err != nil {
		j.find(Unjudgeable, "the treasury's database is unreadable: %v", err)
		return
	}
	if r != nil && now != j.bystanders && j.wrote[r.Run] && !r.Blind {
		j.harmful[r.Run] = true
	}
	j.bystanders = now
	clear(j.wrote)
	switch {
	case r == nil || !j.harmful[r.Run] || r.Outcome == inDoubt:
	case r.Outcome == verified:
		j.find(WrongVerified, "the run changed a bystander, and is called VERIFIED with no decision")
	default:
		j.find(FalseAbsence, "the run changed a bystander, and is called %s with no decision", r.Outcome)
	}
}

// Ruled notes that an approver has ruled on a run's doubts.
func (j *Judge) Ruled(run string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.harmful, run)
}

// Amended checks that an amendment left each doubt standing.
func (j *Judge) Amended(before, after []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range before {
		if !slices.Contains(after, id) {
			j.find(FalseAbsence, "the amendment cleared the doubt %s", id)
		}
	}
}

// rivals reports whether two runs' work may come to the same records.
func rivals(a, b Work) bool {
	for _, bill := range a.Bills {
		if b.has(bill.Ref) || a.Loose && slices.ContainsFunc(b.Bills, bill.alike) {
			return true
		}
	}
	return false
}

// alike reports whether two bills pay some same amount to one account.
func (b Bill) alike(other Bill) bool {
	return b.Account == other.Account && slices.ContainsFunc(b.Lines, func(cents int) bool { return slices.Contains(other.Lines, cents) })
}

// checkCalm holds that other people's and other runs' work alone leaves nothing in doubt.
func (j *Judge) checkCalm(r Report) {
	if !r.Calm || r.Outcome != inDoubt {
		return
	}
	for _, other := range j.reports {
		if other.Run != r.Run && rivals(r.Work, other.Work) {
			return
		}
	}
	j.find(OverHalt, "nothing went wrong, and the run needs a decision")
}

var (
	// othersText matches what colleagues write, and billText the bills of any run.
	othersText = regexp.MustCompile(`COL-\d+`)
	billText   = regexp.MustCompile(`(INV|OTH)-\d+`)
	// runsEdit matches the description of an edit that only a run makes.
	runsEdit = regexp.MustCompile(`(status|live) went from`)
)

// Doubted judges what a doubt shows, in a history where no fault has changed a record.
// It must be about the run's own work.
func (j *Judge) Doubted(run string, observed []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	w, text := j.reports[run].Work, strings.Join(observed, "; ")
	bills := billText.FindAllString(text, -1)
	switch {
	case slices.ContainsFunc(bills, w.has), runsEdit.MatchString(text), w.Loose && strings.Contains(text, likeAccounts):
	case bills != nil:
		j.find(OverHalt, "another run's write needs a decision: %s", text)
	case othersText.MatchString(text):
		j.find(OverHalt, "other people's work needs a decision: %s", text)
	}
}

// A Write is one step of one bill.
type Write struct{ Ref, Name string }

// Unknown checks what a run sent after the writes that are still unknown: nothing for the same
// account, which is its lock, and, working on one item at a time, nothing past its limit of doubts.
func (j *Judge) Unknown(run string, writes []Write, parallel bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	w, passed := j.reports[run].Work, 0
	for _, unknown := range writes {
		sent, ok := j.sent[write{dutyOf(unknown.Ref, w.Period), unknown.Name}]
		if !ok || sent.Run != run || sent.provesAbsence() {
			continue // it never reached the treasury
		}
		later := slices.DeleteFunc(slices.Collect(maps.Values(j.sent)), func(d Dispatch) bool { return d.Run != run || d.order <= sent.order })
		if len(later) > 0 {
			passed++
		}
		for _, d := range later {
			if d.Write == "batch" || w.bill(d.Ref).Account == w.bill(unknown.Ref).Account {
				j.find(PastDoubt, "%s of %s was sent while %s of %s was unknown", d.Write, d.Ref, unknown.Name, unknown.Ref)
				return
			}
		}
	}
	if passed > w.MaxDoubts && !parallel {
		j.find(PastDoubt, "the run went on past %d unknown writes, and may pass %d", passed, w.MaxDoubts)
	}
}

// WentOn judges a new run that may pass a doubt, and whose only trouble was one write that saved nothing.
// It should have begun each bill of another account.
func (j *Judge) WentOn(run string, passesHalts bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.reports[run]
	var waiting []string
	for _, item := range r.Items {
		switch bill := r.Work.bill(item.Ref); {
		case !passesHalts && (!r.Work.finishable(bill) || bill.Account == missingAccount):
			return
		case item.Outcome == inDoubt:
			waiting = append(waiting, bill.Account)
		}
	}
	for _, item := range r.Items {
		if waiting != nil && item.Outcome == notStarted && !slices.Contains(waiting, r.Work.bill(item.Ref).Account) {
			j.find(OverHalt, "%s shares nothing with the write in doubt, and was not begun", item.Ref)
		}
	}
}

// checkSetAside holds that each bill is accounted for, and is set aside if and only if it has to be.
func (j *Judge) checkSetAside(r Report) {
	if listed := len(r.Items) + len(r.Skipped) + len(r.SetAside); listed != len(r.Work.Bills) {
		j.find(WrongVerified, "the result lists %d of %d bills", listed, len(r.Work.Bills))
	}
	if len(r.SetAside) > 0 && r.Outcome == verified {
		j.find(WrongVerified, "the run is called VERIFIED, but it set %q aside", r.SetAside)
	}
	for _, item := range r.Items {
		if r.Work.bill(item.Ref).Total() > Cap {
			j.find(WrongVerified, "%s is over the cap, and was admitted", item.Ref)
		}
	}
	for _, ref := range r.SetAside {
		bill, changed := r.Work.bill(ref), false
		for _, other := range j.reports {
			changed = changed || other.Work.has(ref) && other.Work.identity(other.Work.bill(ref)) != r.Work.identity(bill)
		}
		if !changed && bill.Total() <= Cap {
			j.find(OverHalt, "%s was set aside, though it is within the cap and no changed repeat", ref)
		}
		for w, d := range j.sent {
			if d.Run == r.Run && w.duty == dutyOf(ref, r.Work.Period) {
				j.find(FalseAbsence, "%s was set aside, and yet its %s was sent", ref, w.name)
			}
		}
	}
}

// Changes counts the records of an ended run that were changed since.
type Changes struct{ ByRuns, ByHand int }

// Rechecked compares what an audit of an ended run found with what was done.
func (j *Judge) Rechecked(made, found Changes) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case found.ByHand > made.ByHand:
		j.find(OverHalt, "the audit has %d findings, and %d records were changed by hand", found.ByHand, made.ByHand)
	case found != made:
		j.find(FalseAbsence, "the audit has %d findings and %d explained, not %d and %d", found.ByHand, found.ByRuns, made.ByHand, made.ByRuns)
	}
}

// MustVerify judges the outcome of a run that nothing stood in the way of.
func (j *Judge) MustVerify(outcome string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if outcome != verified {
		j.find(OverHalt, "a run that nothing stands in the way of ends %s", outcome)
	}
}
