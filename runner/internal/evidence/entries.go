package evidence

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/runtype"
)

var errEnough = errors.New("the reader wants no more")

// Entries yields the records of a folder's journal, and checks their chain on the way.
// An error is the last thing that it yields.
func Entries(dir string, identities []age.Identity) iter.Seq2[runtype.Entry, error] {
	return func(yield func(runtype.Entry, error) bool) {
		file, err := os.Open(filepath.Join(dir, journalFile))
		if err != nil {
			yield(runtype.Entry{}, fmt.Errorf("%w; give the folder that a run wrote", err))
			return
		}
		defer file.Close()
		_, err = journal.Replay(file, func(e *journal.Entry, state *journal.State) error {
			values, err := e.Open(identities)
			if err != nil {
				return err
			}
			entry := publicEntry(e, values, state)
			if entry.Locked = e.Encrypted != nil && len(identities) == 0; !yield(entry, nil) {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(runtype.Entry{}, fmt.Errorf("%s: %w", file.Name(), err))
		}
	}
}

func publicEntry(e *journal.Entry, v *journal.Values, state *journal.State) runtype.Entry {
	entry := runtype.Entry{
		Seq: e.Seq, Time: e.Time, Kind: string(e.Kind), Step: e.Step, Write: e.Write, Undoes: e.Undoes, Reason: e.Reason,
		Tier: e.Tier, Target: e.Target, Action: v.Action, Delivery: e.Delivery, Verdict: e.Verdict, Cause: e.Cause,
		Unexplained: publicChanges(v.Unexplained), Foreign: publicChanges(v.Foreign), Accepted: publicChanges(v.Accepted),
	}
	if e.Kind == journal.Intent {
		entry.Write = e.Seq
	}
	if item := state.Item(e.Item); item != nil {
		entry.Item = item.Key
	}
	// Where values are encrypted, the part of the reason that quotes them is among them.
	if !strings.Contains(entry.Reason, v.Detail) {
		entry.Reason = strings.TrimPrefix(entry.Reason+": "+v.Detail, ": ")
	}
	if d := e.Decision; d != nil {
		entry.Decision = &runtype.Decision{Ruling: d.Ruling, Subjects: d.Subjects, Reason: d.Reason, Approver: d.Approver}
	}
	if a := e.Amendment; a != nil {
		entry.Amendment = &runtype.Amendment{Changes: a.Changes, Reason: a.Reason, Approver: a.Approver}
	}
	for _, f := range v.Found {
		entry.Lookups = append(entry.Lookups, runtype.Lookup{Surface: f.Surface, Where: f.Where, Records: f.Records})
	}
	for _, p := range v.Planned {
		entry.Effects = append(entry.Effects, runtype.Effect{Effect: p.Effect})
	}
	for _, o := range v.Observed {
		entry.Effects = append(entry.Effects, runtype.Effect{Effect: o.Effect, Changes: publicChanges(o.Changes), Problems: o.Problems})
	}
	return entry
}

func publicChanges(changes []journal.Change) (public []runtype.Change) {
	for _, c := range changes {
		public = append(public, runtype.Change{Surface: c.Surface, Before: c.Before, After: c.After, Description: c.Describe(nil)})
	}
	return public
}
