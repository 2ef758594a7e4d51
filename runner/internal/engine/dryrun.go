package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
)

// unforeseen stands for a value that the system will choose.
const unforeseen = "(set by the system)"

// A dryRun walks items against persisted state, as changed by its own pretended writes.
type dryRun struct {
	systems  *systems
	redactor *redactor
	pretence pretence
	stakes   *stakes
	made     int
}

func (d *dryRun) all(ctx context.Context, a *admission) ([]DryItem, error) {
	inputs, carried := a.remaining, a.carried
	w, items := d.systems.workflow, []DryItem{}
	scope := w.NewScope("dry-run", inputs)
	finished, halted := slices.Clone(carried), false
	for i, row := range inputs.Items {
		if _, held := slices.BinarySearch(a.held, i+1); held {
			continue // the gate's refusal says all that there is to say
		}
		item, err := d.item(ctx, i+1, w.Items.KeyOf(row), w.Steps, scope.WithItem(row))
		if err != nil {
			return nil, err
		}
		if items = append(items, item); item.Halt == "" {
			finished = append(finished, row)
		} else {
			halted = true
		}
	}
	if len(w.After) == 0 || len(finished) == 0 || (halted && (w.OnHalt != "next_item" || w.AfterHalt == "wait")) {
		return items, nil
	}
	inputs.Items = slices.Concat(carried, inputs.Items)
	after, err := d.item(ctx, journal.After, "(after)", w.After, w.NewAfterScope("dry-run", inputs, finished, 1))
	return append(items, after), err
}

func (d *dryRun) item(ctx context.Context, number int, key string, steps []gate.Step, scope gate.Scope) (DryItem, error) {
	item := DryItem{Key: key, Writes: []DryWrite{}}
	show := func(v journal.Values) journal.Values {
		d.redactor.learn(number, v)
		shown, _ := d.redactor.evidence(number, v, true)
		return shown
	}
	defer d.redactor.forget(number)
	err := walk(number, "", steps, scope, func(at place, scope gate.Scope) (gate.Scope, error) {
		found, scope, err := lookUp(ctx, d.pretence.find, at.step, scope)
		if show(journal.Values{Found: found}); err != nil || !at.step.IsWrite() {
			return scope, err
		}
		values, err := d.write(ctx, at, scope)
		if err == nil && values.Action != "" {
			shown := show(values)
			write := DryWrite{Step: at.path, Tier: d.systems.deployment.TierOf(at.step), Action: shown.Action}
			for _, o := range shown.Observed {
				write.Effects = append(write.Effects, describeEffect(o.Effect))
			}
			item.Writes = append(item.Writes, write)
		} else if err == nil {
			item.Held = append(item.Held, at.path)
		}
		return bindObserved(scope, values.Observed), err
	})
	if stopped, ok := errors.AsType[*stop](err); ok {
		reason := show(journal.Values{Detail: stopped.path + ": " + stopped.Error(), Found: stopped.found}).Detail
		if err = nil; strings.Contains(stopped.detail, unforeseen) {
			item.Unforeseeable = reason
		} else {
			item.Halt = reason
		}
	}
	return item, err
}

// write pretends a write. One that would be skipped has no Action.
func (d *dryRun) write(ctx context.Context, at place, scope gate.Scope) (journal.Values, error) {
	p, err := makePlan(at.step, scope)
	if err != nil {
		return journal.Values{}, err
	}
	done, err := d.systems.baseline(ctx, d.pretence.find, p)
	if err == nil && done != nil {
		err = d.skip(at, done)
	}
	if err != nil || done != nil {
		return journal.Values{Observed: done}, err
	}
	action, err := d.systems.actuators[at.step].Prepare(at.step, scope)
	if err != nil {
		return journal.Values{}, halt("the action cannot be made", "%v", err)
	}
	before := make([]oracle.Record, len(p))
	observed, err := p.resolve(func(i int, e oracle.Effect) (oracle.Record, error) {
		if j := slices.IndexFunc(p[i].Before, func(r oracle.Record) bool { return oracle.Matches(r, e.Where) }); j >= 0 {
			before[i] = p[i].Before[j]
		}
		return d.after(e, before[i]), nil
	})
	for i := range observed {
		o := &observed[i]
		o.Record = withTerms(o.Record, o.Has)
		d.pretence.change(o.Surface, before[i], o.Record)
		d.stakes.take(stake{item: at.item, path: at.path}, *o, d.systems.surfaces[o.Surface].Key)
	}
	return journal.Values{Action: action.Summary, Observed: observed}, err
}

func (d *dryRun) skip(at place, done []journal.Observed) error {
	if !skips(at.step) {
		return alreadyDone()
	}
	for _, o := range done {
		key := d.systems.surfaces[o.Surface].Key
		if other, found := d.stakes.rival(stake{item: at.item, path: at.path}, o, key); found && at.step.IfDone == "skip" {
			return doneForAnother(fmt.Sprintf("%s of item %d", other.path, other.item))
		}
		d.stakes.take(stake{item: at.item, path: at.path}, o, key)
	}
	return nil
}

// after returns the record as the effect would leave it.
func (d *dryRun) after(e oracle.Effect, before oracle.Record) oracle.Record {
	if e.Op == oracle.Delete {
		return nil
	}
	surface, chosen := d.systems.surfaces[e.Surface], e.Any
	r := append(oracle.Record{}, before...)
	if before == nil {
		chosen = slices.Concat(chosen, surface.Generated)
		for _, column := range surface.Columns {
			r = append(r, oracle.Cell{Column: column, Null: true})
		}
	}
	for _, column := range chosen {
		d.made++
		r = withTerms(r, []oracle.Term{{Column: column, Text: fmt.Sprintf("%s #%d", unforeseen, d.made)}})
	}
	return withTerms(r, e.Afterwards())
}

func withTerms(r oracle.Record, terms []oracle.Term) oracle.Record {
	for _, t := range terms {
		r = append(slices.DeleteFunc(r, func(c oracle.Cell) bool { return c.Column == t.Column }), oracle.Cell{Column: t.Column, Text: t.Text})
	}
	return r
}

// A pretence is persisted state with pretended changes laid over it.
type pretence struct {
	read finder
	// Each record that came or went is filed under every one of its cells, and
	// under its surface alone, so that a lookup does not grow with the run.
	came, went map[filing][]oracle.Record
}

type filing struct{ surface, column, text string }

func (p *pretence) change(surface string, before, after oracle.Record) {
	if p.came == nil {
		p.came, p.went = map[filing][]oracle.Record{}, map[filing][]oracle.Record{}
	}
	file := func(into map[filing][]oracle.Record, r oracle.Record) {
		for _, c := range append(slices.Clip(r), oracle.Cell{}) {
			if at := (filing{surface, c.Column, c.Text}); r != nil {
				into[at] = append(into[at], r)
			}
		}
	}
	file(p.went, before)
	file(p.came, after)
}

func (p *pretence) find(ctx context.Context, surface string, where []oracle.Term) ([]oracle.Record, error) {
	records, err := p.read(ctx, surface, where)
	at := filing{surface: surface}
	if i := slices.IndexFunc(where, func(t oracle.Term) bool { return t.Kind == oracle.Text && t.Text != "" }); i >= 0 {
		at = filing{surface, where[i].Column, where[i].Text}
	}
	for _, r := range p.came[at] {
		if oracle.Matches(r, where) {
			records = append(records, r)
		}
	}
	for _, r := range p.went[at] {
		if i := slices.IndexFunc(records, func(other oracle.Record) bool { return oracle.Same(r, other, nil) }); i >= 0 {
			records = slices.Delete(records, i, i+1)
		}
	}
	return records, err
}
