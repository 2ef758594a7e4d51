package adjudicate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// The further evidence of a run that others worked beside.
const (
	// SecondDir, within [SourceDir], is the source of a second run's work.
	SecondDir = "second"
	// EditsFile lists, in order, what people and jobs changed:
	// {"format": 1, "edits": [{"surface", "id", "before", "after"}]}. Before and
	// after hold the columns that were set, and are null for an insert and a delete.
	EditsFile  = "colleagues.json"
	secondFile = "second-claim.json"
)

type edit struct {
	Surface, ID   string
	Before, After Row
}

// others is what went on beside a run.
type others struct {
	Format int
	Edits  []edit
	// second is nil if no second run was made.
	second *statement
}

// RecordSecond adds the second run's claim to the evidence in dir, and whether that run could have finished.
func RecordSecond(dir string, claim Claim, finishable bool) error {
	return writeJSON(filepath.Join(dir, secondFile), statement{format, claim, finishable})
}

// readOthers takes a missing file to mean that nobody did anything, so it can only make the verdict worse.
func readOthers(dir string) (o others, err error) {
	if err := readJSON(filepath.Join(dir, EditsFile), &o, &o.Format); errors.Is(err, fs.ErrNotExist) {
		return o, nil
	} else if err != nil {
		return o, err
	}
	o.second = &statement{}
	return o, readJSON(filepath.Join(dir, secondFile), o.second, &o.second.Format)
}

// secondWork derives the second run's work, and reports whether the evidence in dir has one.
func secondWork(dir string, model Model) (Work, bool, error) {
	source := filepath.Join(dir, SourceDir, SecondDir)
	if _, err := os.Stat(source); errors.Is(err, fs.ErrNotExist) {
		return Work{}, false, nil
	}
	work, err := model(os.DirFS(source))
	return work, true, err
}

// takeBack undoes other people's edits in a state, the latest first, so that what
// is left of its changes is the runs' doing. It returns the edits that did not stand.
func (s state) takeBack(edits []edit, waived []string) (findings []string) {
	indexes := map[string]map[string]packed{}
	for _, e := range slices.Backward(edits) {
		table := s[e.Surface]
		if table == nil {
			findings = append(findings, e.Surface+": someone else changed it, and it is gone")
			continue
		}
		if indexes[e.Surface] == nil {
			indexes[e.Surface] = map[string]packed{}
			for record := range table.records {
				indexes[e.Surface][record.cells()[0]] = record
			}
		}
		if problem := table.takeBack(e, indexes[e.Surface], waived); problem != "" {
			findings = append(findings, fmt.Sprintf("%s: %s %s %s", e.Surface, table.column(0), quote(e.ID), problem))
		}
	}
	return findings
}

func (s *surface) takeBack(e edit, byID map[string]packed, waived []string) (problem string) {
	record, there := byID[e.ID]
	switch {
	case e.After == nil && there:
		return "was deleted by someone else, and is back"
	case e.Before == nil && !there:
		return "was made by someone else, and is lost"
	case e.After != nil && !there:
		return "" // the loss of an older record shows by itself
	}
	cells := make([]string, len(s.columns))
	copy(cells, record.cells())
	cells[0] = e.ID
	for i := 1; i < len(cells); i++ {
		column := s.columns[i]
		left, set := e.After[column]
		if slices.Contains(waived, column) || !set && e.Before != nil && e.After != nil {
			continue
		}
		if cells[i] != left {
			problem = fmt.Sprintf("has %s %s, where someone else left %s", column, quote(cells[i]), quote(left))
		}
		cells[i] = e.Before[column]
	}
	delete(s.records, record)
	delete(byID, e.ID)
	if e.Before != nil {
		byID[e.ID] = pack(cells)
		s.records[byID[e.ID]]++
	}
	return problem
}

// judgeSecond holds the second run to its own work, and worsens the verdict if it fails.
// Where the state is wrong, it may have closed before the damage or rightly stopped at it.
func (v *Verdict) judgeSecond(s statement, own Verdict, progress map[string]Progress) {
	if v.Truth == Wrong {
		return
	}
	found, wrong := misstatements(s.Claim, own, progress)
	worst := []Label{OverHalt, FalseAllClear, SilentIncorrectSuccess}
	second := label(s.Claim.Says, own.Truth, wrong, s.Finishable)
	if slices.Index(worst, second) <= slices.Index(worst, v.Label) {
		return
	}
	v.Label = second
	ending := fmt.Sprintf("the second run ended %s, with %d of %d writes in place", s.Claim.Outcome, own.Done, own.Due)
	v.Misstated = append(v.Misstated, ending)
	for _, text := range found {
		v.Misstated = append(v.Misstated, "in the second run, "+text)
	}
}
