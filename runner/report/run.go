package report

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/journal"
)

const journalFile = "journal.jsonl"

// maxListed bounds every list that grows with a run, other than its items.
const maxListed = 1000

// A source is a run's folder, and what opens its encrypted values.
type source struct {
	folder     fs.FS
	identities []age.Identity
}

// A run is what one reading of a journal keeps. It holds no evidence of
// writes, which is most of a journal.
type run struct {
	source
	state  *journal.State
	result *journal.Result
	// inputs is empty when the values are locked, or a refused run had none.
	inputs gate.Inputs
	// locked is set when values are encrypted and no identity was given.
	locked bool

	marks []mark
	// details maps the reason of an item's record to the values that it left out.
	details   map[itemReason]string
	history   []moment
	decisions []decision
	changes   changes
	screen    screenTally
}

// A mark lets a second reading pick out a record without parsing the others,
// and know it for the one that the first reading checked.
type mark struct {
	item, write int32
	hash        [16]byte
}

type itemReason struct {
	item   int
	reason string
}

// A record is a journal entry with its values opened.
type record struct {
	*journal.Entry
	values *journal.Values
}

// load reads the journal once. If each is not nil, it sees every record that
// is about an item, with that item's number.
func (s source) load(each func(item int, r record)) (*run, error) {
	file, err := s.folder.Open(journalFile)
	if err != nil {
		return nil, fmt.Errorf("%w; give the folder that a run wrote", err)
	}
	defer file.Close()
	r := &run{source: s, details: map[itemReason]string{}}
	_, err = journal.Replay(file, func(e *journal.Entry, state *journal.State) error {
		r.state = state
		m := mark{item: int32(e.Item), write: int32(e.Write)}
		copy(m.hash[:], e.Hash)
		write := state.Writes[e.Write]
		if e.Kind == journal.Intent {
			m.write = int32(e.Seq)
		} else if write != nil {
			m.item = int32(write.Item)
		}
		r.marks = append(r.marks, m)
		r.locked = r.locked || (e.Encrypted != nil && len(s.identities) == 0)
		rec := record{e, &journal.Values{}}
		if each != nil || summarized(e, write) {
			if rec.values, err = e.Open(s.identities); err != nil {
				return err
			}
		}
		r.take(rec, int(m.item), write)
		if each != nil && m.item != 0 {
			each(int(m.item), rec)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", journalFile, err)
	}
	r.result = r.state.Result()
	return r, nil
}

// summarized reports whether an entry's values count towards the summary.
// Opening the rest would double the cost of a large run's report.
func summarized(e *journal.Entry, write *journal.Write) bool {
	switch {
	case e.Audit != nil && e.Audit.Unexplained+e.Audit.Foreign > 0:
		return true
	case e.Kind == journal.Delivered:
		return write.Tier.IsScreen()
	case e.Kind == journal.Settled:
		return e.Verdict != journal.Confirmed && e.Verdict != journal.Trusted
	}
	return e.Kind != journal.Intent && e.Kind != journal.Read && e.Kind != journal.Skipped
}

func (r *run) take(rec record, item int, write *journal.Write) {
	if rec.Seq == 1 && rec.values.Inputs != nil {
		r.inputs = *rec.values.Inputs
	}
	if rec.Reason != "" && rec.values.Detail != "" {
		r.details[itemReason{item, rec.Reason}] = rec.values.Detail
	}
	if rec.Kind == journal.Delivered && write.Tier.IsScreen() {
		r.screen.add(write.Step, rec.values.Steps)
	}
	r.changes.take(rec)
	r.remember(rec)
}

// reread visits, in order, the records whose marks are wanted.
func (r *run) reread(wanted func(mark) bool, visit func(mark, record)) error {
	file, err := r.folder.Open(journalFile)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 1<<30)
	for _, m := range r.marks {
		if !lines.Scan() {
			return errors.Join(lines.Err(), errChanged())
		}
		if !wanted(m) {
			continue
		}
		e, err := journal.Decode(lines.Bytes())
		if err != nil || !strings.HasPrefix(e.Hash, string(m.hash[:])) {
			return errChanged()
		}
		values, err := e.Open(r.identities)
		if err != nil {
			return fmt.Errorf("%s: %w", journalFile, err)
		}
		visit(m, record{e, values})
	}
	return nil
}

func errChanged() error {
	return fmt.Errorf("%s changed while it was being read; try again", journalFile)
}

// An item is one piece of work and how it ended.
type item struct {
	*journal.Item
	Outcome journal.Outcome
	// Why is the reason for the outcome, with its values where they are open.
	Why       string
	Confirmed int
	row       gate.Row
}

// items returns the worklist's items, and then the after steps if there are any.
func (r *run) items() []item {
	work := r.state.Work()
	items := make([]item, len(work))
	for i, state := range work {
		result := r.result.After
		if state.Number != journal.After {
			result = &r.result.Items[i]
		}
		items[i] = item{
			Item: state, Outcome: result.Outcome, Why: r.explain(state.Number, result.Reason),
			Confirmed: result.Confirmed, row: r.row(state.Number),
		}
	}
	return items
}

func (r *run) row(number int) gate.Row {
	if number < 1 || number > len(r.inputs.Items) {
		return nil
	}
	return r.inputs.Items[number-1]
}

func (r *run) explain(item int, reason string) string {
	return withDetail(reason, r.details[itemReason{item, reason}])
}

func withDetail(reason, detail string) string {
	switch {
	case strings.Contains(reason, detail):
		return reason
	case strings.Contains(detail, reason):
		return detail
	}
	return reason + ": " + detail
}

// Label is the item's outcome in a word or two.
func (i item) Label() string {
	if awaitsAudit(i.Item, i.Outcome) {
		return "Done, awaits audit"
	}
	return outcomeLabel(i.Outcome)
}

// neediestFirst sorts items by attention, and otherwise keeps their order.
func neediestFirst(items []item) []item {
	slices.SortStableFunc(items, func(a, b item) int { return b.attention() - a.attention() })
	return items
}

// attention ranks an item by how much a reviewer needs to see it; 0 is not at all.
func (i item) attention() int {
	switch {
	case i.Outcome == journal.ReconciliationRequired && i.ownDoubt():
		return 5
	case i.Outcome == journal.PartiallyCompleted:
		return 4
	case i.Decided:
		return 3
	case groupOf(i.Outcome) == halted:
		return 2
	case i.Outcome == journal.ReconciliationRequired && i.Phase != journal.Complete:
		return 1
	}
	return 0
}

// ownDoubt tells the item where a doubt arose from those that only await a clean audit.
func (i item) ownDoubt() bool {
	for _, w := range i.Writes {
		if w.InDoubt() {
			return true
		}
	}
	return i.Phase == journal.Halted && i.Cause == journal.ByDoubt
}
