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
	"github.com/countersign/countersign/internal/suggest"
	"github.com/countersign/countersign/runner/internal/journal"
)

const journalFile = "journal.jsonl"

// maxListed bounds every list that grows with a run, other than its items.
const maxListed = 1000

// A source is a run's folder, and what opens its encrypted values.
type source struct {
	folder     fs.FS
	identities []age.Identity
	// only is the key of the one item to report on, if the report is not of the whole run.
	only string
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
	excused   []excusedChange
	// ruleOnly counts the excused changes for which nothing shows who made them.
	ruleOnly int
	// shownBy counts those whose evidence can be read.
	shownBy    map[journal.Evidence]int
	amendments []amendment
	screen     screenTally
	written    *written
	paths      paths
	money      []gate.MoneyField

	troubles     troubles
	window       window
	incidents    []incident
	suspectLists map[*suspects]*suspectList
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
func (s source) load(each func(r *run, item int, rec record)) (*run, error) {
	file, err := s.folder.Open(journalFile)
	if err != nil {
		return nil, fmt.Errorf("%w; give the folder that a run wrote", err)
	}
	defer file.Close()
	r := &run{source: s, details: map[itemReason]string{}, suspectLists: map[*suspects]*suspectList{}}
	r.troubles = troubles{writes: map[int]*troubledWrite{}, byID: map[string]*stray{}}
	r.shownBy = map[journal.Evidence]int{}
	r.paths.taken = map[int][]string{}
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
		if each != nil && state.Item(int(m.item)) != nil {
			each(r, int(m.item), rec)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", journalFile, err)
	}
	r.result, r.money = r.state.Result(), r.moneyFields()
	r.troubles.addTo(r.written)
	r.paths.count(r.state.Items)
	r.incidents = r.findIncidents()
	return r, r.checkKey()
}

// checkKey refuses a report on an item that the run did not have.
func (r *run) checkKey() error {
	var keys []string
	for _, it := range r.state.Work() {
		keys = append(keys, it.Key)
	}
	for _, done := range r.result.Skipped {
		keys = append(keys, done.Key)
	}
	for _, a := range r.result.SetAside {
		keys = append(keys, a.Key)
	}
	if r.only == "" || slices.Contains(keys, r.only) {
		return nil
	}
	return fmt.Errorf("run %s has no item %q; %s", r.result.Run, r.only, suggest.Instead(r.only, keys))
}

// covers reports whether the report is about the item with the key.
func (s source) covers(key string) bool { return s.only == "" || s.only == key }

// skipped returns the items that were left out as done before.
func (r *run) skipped() []journal.Done {
	return slices.DeleteFunc(slices.Clone(r.result.Skipped), func(d journal.Done) bool { return !r.covers(d.Key) })
}

// summarized reports whether an entry's values count towards the summary.
// Opening the rest would double the cost of a large run's report.
func summarized(e *journal.Entry, write *journal.Write) bool {
	if e.Kind == journal.Delivered {
		return write.Tier.IsScreen()
	}
	return e.Kind != journal.Intent && e.Kind != journal.Read && e.Kind != journal.Skipped
}

func (r *run) take(rec record, item int, write *journal.Write) {
	if rec.Seq == 1 && rec.values.Inputs != nil {
		r.inputs = *rec.values.Inputs
	}
	if rec.Seq == 1 {
		r.written = newWritten(r.state.Opening, r.inputs)
	}
	if rec.Reason != "" && rec.values.Detail != "" {
		r.details[itemReason{item, rec.Reason}] = rec.values.Detail
	}
	if rec.Kind == journal.Delivered && write.Tier.IsScreen() {
		r.screen.add(write.Step, rec.values.Steps)
	}
	r.takeExcused(rec)
	r.takeAmendment(rec)
	r.paths.take(rec)
	r.follow(rec, write)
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
