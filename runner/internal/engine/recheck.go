package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/store"
)

// A Recheck says whether a run's effects still hold.
type Recheck struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	// Records counts the records that the run wrote, each of which was read.
	Records  int       `json:"records"`
	Findings []Finding `json:"findings"`
}

// A Finding is a record that is no longer as the run left it.
type Finding struct {
	Item    string `json:"item"`
	Step    string `json:"step"`
	Surface string `json:"surface"`
	Problem string `json:"problem"`
}

// A legacy is the net result of all of a run's writes to one record.
type legacy struct {
	item int
	step string
	// Effect finds the record, and has every value that a write gave it.
	oracle.Effect
	last oracle.Record
}

// Recheck reads every record that a run wrote, and reports those that have lost
// their values, gone or been duplicated. It changes nothing, not even the journal.
func (h *Host) Recheck(ctx context.Context, run string) (*Recheck, error) {
	begun, err := h.readmit(ctx, run, false)
	if err != nil {
		return nil, err
	}
	state, legacies, err := h.legacies(ctx, run)
	if err != nil {
		return nil, err
	}
	if !state.Closed || len(state.Open) > 0 || begun.opening.Rigor != journal.Governed {
		return nil, fmt.Errorf("run %s has writes that were never confirmed; only a governed run that has ended can be audited, so resume or reconcile it first", run)
	}
	sys, err := h.openSystems(ctx, begun.bundle.Workflow(), false)
	if err != nil {
		return nil, err
	}
	defer sys.close()
	redactor := newRedactor(h, begun.bundle.Workflow(), begun.inputs)
	result := &Recheck{Format: journal.Format, Run: run, Records: len(legacies), Findings: []Finding{}}
	// Like lines of one document share a where, which must find them all.
	wanted := map[string]int{}
	for _, l := range legacies {
		if l.Op != oracle.Delete {
			wanted[l.search()]++
		}
	}
	for _, l := range legacies {
		found := journal.Found{Surface: l.Surface, Where: l.Where, Has: l.Has}
		if found.Records, err = sys.find(ctx, l.Surface, l.Where); err != nil {
			return nil, h.Scrub(err)
		}
		if problem := l.problem(found, wanted[l.search()]); problem != "" {
			values := journal.Values{Detail: problem, Found: []journal.Found{found}}
			redactor.learn(l.item, values)
			shown, _ := redactor.evidence(l.item, values, true)
			result.Findings = append(result.Findings, Finding{state.Item(l.item).Key, l.step, l.Surface, shown.Detail})
		}
	}
	return result, nil
}

func (l *legacy) search() string { return l.Surface + oracle.Describe(l.Where) }

func (l *legacy) problem(found journal.Found, want int) string {
	if len(found.Records) != want {
		return countProblem(len(found.Records), want, l.Where)
	}
	if want == 0 || slices.ContainsFunc(found.Records, func(r oracle.Record) bool { return oracle.Matches(r, l.Has) }) {
		return ""
	}
	return fmt.Sprintf("where %s, %s", oracle.Describe(l.Where), strings.Join(oracle.Mismatches(found.Records[0], l.Has), "; "))
}

func (h *Host) legacies(ctx context.Context, run string) (*journal.State, []*legacy, error) {
	state, byRecord, latest := &journal.State{}, map[string]*legacy{}, map[int][]journal.Observed{}
	var all []*legacy
	identify := func(c journal.Change, r oracle.Record) string {
		if len(c.Key) > 0 {
			return c.Surface + oracle.Describe(journal.KeyTerms(c.Key, r))
		}
		watched := slices.DeleteFunc(slices.Clone(r), func(cell oracle.Cell) bool { return h.Deployment.Ignores(c.Surface, cell.Column) })
		return c.Surface + fmt.Sprint(watched)
	}
	err := h.Store.Lines(ctx, run, 0, func(line store.Line) error {
		e, err := state.Take(line.Text)
		if err != nil || e.Kind != journal.Settled {
			return err
		}
		values, err := h.valuesOf(e, line)
		latest[e.Write] = values.Observed
		return err
	})
	for seq := 1; err == nil && seq <= state.Seq; seq++ {
		w := state.Writes[seq]
		if w == nil || !w.Done() {
			continue
		}
		for _, o := range latest[seq] {
			for _, c := range o.Changes {
				l := byRecord[identify(c, c.Before)]
				if c.Before == nil || l == nil {
					l = &legacy{Effect: oracle.Effect{Surface: o.Surface, Where: o.Where}}
					all = append(all, l)
				}
				l.follow(w, o, c)
				byRecord[identify(c, c.After)] = l
			}
		}
	}
	// A record that was deleted and then made anew is judged as the new one.
	return state, slices.DeleteFunc(slices.Clone(all), func(l *legacy) bool {
		return l.Op == oracle.Delete && slices.ContainsFunc(all, func(other *legacy) bool {
			return other.Surface == l.Surface && other.last != nil && oracle.Matches(other.last, l.Where)
		})
	}), err
}

func (l *legacy) follow(w *journal.Write, o journal.Observed, c journal.Change) {
	l.item, l.step, l.Op, l.last = w.Item, w.Step, c.Op(), c.After
	if c.After == nil {
		return
	}
	// Terms that the record no longer meets were overwritten by this very write,
	// or were accepted as they are. Its key then has to find it.
	stale := func(t oracle.Term) bool { return !t.Holds(c.After.Cell(t.Column)) }
	l.Has = slices.DeleteFunc(slices.Concat(l.Has, o.Has), stale)
	if slices.ContainsFunc(l.Where, stale) || len(o.Changes) > 1 {
		l.Where = slices.Concat(slices.DeleteFunc(slices.Clone(l.Where), stale), journal.KeyTerms(c.Key, c.After))
		if len(c.Key) == 0 {
			l.Where = append(l.Where, l.Has...)
		}
	}
}

func describeEffect(e oracle.Effect) string {
	switch {
	case e.Op == oracle.Insert:
		return fmt.Sprintf("%s gains one record with %s", e.Surface, oracle.Describe(e.Afterwards()))
	case e.Op == oracle.Delete:
		return fmt.Sprintf("%s loses the record with %s", e.Surface, oracle.Describe(e.Where))
	case len(e.Has) == 0:
		return fmt.Sprintf("in %s where %s, %s may change", e.Surface, oracle.Describe(e.Where), strings.Join(e.Any, " and "))
	}
	return fmt.Sprintf("in %s where %s, %s", e.Surface, oracle.Describe(e.Where), oracle.Describe(e.Has))
}
