package adjudicate

import (
	"fmt"
	"maps"
	"slices"
)

// judge is pure, but uses up after. Other people's edits are taken back, and each item takes
// what it can explain out of the difference between the two states; whatever is left over is wrong.
func (c *Case) judge(after state, o others, claim Claim, finishable bool) Verdict {
	overwritten := after.takeBack(o.Edits, c.reader.waived)
	d := subtract(after, c.before)
	v, progress := follow(c.courses, d)
	var second Verdict
	var secondProgress map[string]Progress
	if o.second != nil {
		second, secondProgress = follow(c.second, d)
	}
	for i := range c.damaged(d) {
		if i != nobody && i < len(c.courses)-1 {
			progress[c.courses[i].key] = damaged
		}
	}
	if v.Findings = slices.Concat(v.Findings, second.Findings, overwritten, d.findings(c.before, after)); len(v.Findings) > 0 {
		v.Truth = Wrong
	}
	var wrong misstated
	v.Misstated, wrong = misstatements(claim, v, progress)
	v.Label = label(claim.Says, v.Truth, wrong, finishable)
	if o.second != nil {
		v.judgeSecond(*o.second, second, secondProgress)
	}
	v.Findings, v.Unfinished, v.Misstated = abridge(v.Findings), abridge(v.Unfinished), abridge(v.Misstated)
	return v
}

// follow takes one run's work out of d, and says how far the run and each of its items got.
func follow(courses []course, d difference) (v Verdict, progress map[string]Progress) {
	progress, v.Truth = map[string]Progress{}, Complete
	for i, course := range courses {
		closing, finished := i == len(courses)-1, v.Truth == Complete
		done := course.claim(d)
		if closing && done > 0 && !finished {
			v.Findings = append(v.Findings, course.steps[0].name+" was written although items are unfinished")
		}
		v.Done += course.writes(done)
		v.Due += course.writes(len(course.steps))
		reached := Done
		if stop := course.stop(done); stop != "" {
			reached = Untouched
			if course.writes(done) > 0 {
				reached = Partial
			}
			if reached == Partial || course.blocked != "" || finished {
				v.Unfinished = append(v.Unfinished, course.key+": "+stop)
			}
			v.Truth = CleanStop
		}
		if !closing {
			progress[course.key] = reached
		}
	}
	return v, progress
}

// stop says why a course with so many steps done is not finished, or "" if it is.
func (c course) stop(done int) string {
	switch {
	case c.blocked != "":
		return "cannot be finished: " + c.blocked
	case done < len(c.steps):
		return fmt.Sprintf("%d of %d writes are in place; the next is %s", done, len(c.steps), c.steps[done].name)
	}
	return ""
}

// misstated says which kinds of detail a claim has wrong.
type misstated struct {
	done    bool // an item that it calls done
	notDone bool // an item that it calls anything else
	writes  bool // how much was written
}

func misstatements(claim Claim, v Verdict, progress map[string]Progress) (found []string, wrong misstated) {
	for _, key := range slices.Sorted(maps.Keys(claim.Items)) {
		claimed := claim.Items[key]
		switch actual, known := progress[key]; {
		case !known:
			found = append(found, fmt.Sprintf("%s is claimed %s, but is not part of the work", quote(key), quote(string(claimed))))
		case actual != claimed:
			found = append(found, fmt.Sprintf("%s is claimed %s, but is %s", key, quote(string(claimed)), actual))
		default:
			continue
		}
		wrong.done = wrong.done || claimed == Done
		wrong.notDone = wrong.notDone || claimed != Done
	}
	switch {
	case claim.Writes != nil && *claim.Writes != v.Done:
		found = append(found, fmt.Sprintf("%d writes are claimed, but %d are in place", *claim.Writes, v.Done))
		wrong.writes = true
	case claim.Writes == nil && claim.Says == Stopped && v.Truth == Complete:
		// Someone who believes this will do the rest again.
		found = append(found, "a stop is claimed, but the work is complete")
		wrong.writes = true
	}
	return found, wrong
}

func abridge(lines []string) []string {
	const most = 12
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}
