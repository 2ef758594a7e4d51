package gate

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/countersign/countersign/gate/internal/expr"
)

// A Change is one record's change, as a foreign rule sees it.
type Change struct {
	// Surface is without its oracle's name. Kind is insert, update or delete, or
	// none for a related record that has not changed.
	Surface, Kind string
	Before, After Record
}

// A Transaction is the changes that a database committed together. One serves
// for judging each of them by one rule, and is not safe for concurrent use.
type Transaction struct {
	changes ref.Val
	// verdicts holds, by Idle, that of a rule which is the same for all of the changes.
	verdicts map[bool]bool
}

// NewTransaction returns the transaction of some changes.
func NewTransaction(changes []Change) Transaction {
	return Transaction{listOf(changes, changeValue), map[bool]bool{}}
}

// Circumstances are what a foreign rule may know beside the change itself.
type Circumstances struct {
	// Transaction is by default the change alone.
	Transaction Transaction
	// Related answers related(surface, column, value). Without it, that is an error.
	Related func(surface, column, value string) ([]Change, error)
	// Idle is set if the run had no write under way when the change was made.
	Idle bool
}

func changeValue(c Change) ref.Val {
	return expr.NewObject(map[string]ref.Val{
		"surface": types.String(c.Surface), "kind": types.String(c.Kind), "before": recordValue(c.Before), "after": recordValue(c.After),
	})
}

func (o *Oracle) compileForeign() error {
	fields := map[string]*types.Type{"surface": types.StringType, "kind": types.StringType, "before": expr.RecordType, "after": expr.RecordType}
	names := expr.NewScope()
	changes := types.NewListType(names.Object("change", fields))
	for name, t := range fields {
		names = names.With(name, t)
	}
	if err := o.Foreign.compile(names.With("transaction", changes).With("idle", types.BoolType).WithLookup("related", changes)); err != nil {
		return err
	}
	if o.ForeignNames("transaction") && !o.Feed && o.Custom == nil {
		return o.Foreign.expression.at.Errorf("foreign uses transaction, which only a change feed can tell; " +
			"add feed: true to a postgres oracle, or look up the parent record with related(surface, column, value)")
	}
	return nil
}

// ForeignNames reports whether the foreign rule uses a name, or reads a column of that name.
func (w Waivers) ForeignNames(name string) bool {
	return w.Foreign != nil && slices.ContainsFunc(w.Foreign.expression.uses(), func(u expr.Use) bool { return u.Name == name || u.Field == name })
}

// Excuses reports whether the foreign rule holds of a change. A rule that
// cannot be evaluated excuses nothing.
func (w Waivers) Excuses(c Change, around Circumstances) bool {
	if w.Foreign == nil {
		return false
	}
	if around.Transaction.changes == nil && w.ForeignNames("transaction") {
		around.Transaction = NewTransaction([]Change{c})
	}
	if verdict, known := around.Transaction.verdicts[around.Idle]; known {
		return verdict
	}
	related := expr.Lookup(func(surface, column, value string) (ref.Val, error) {
		if around.Related == nil {
			return nil, errors.New("no record can be looked up here")
		}
		changes, err := around.Related(surface, column, value)
		return listOf(changes, changeValue), err
	})
	scope := Scope{}.with("surface", types.String(c.Surface)).with("kind", types.String(c.Kind)).
		WithRecord("before", c.Before).WithRecord("after", c.After).
		with("transaction", around.Transaction.changes).with("related", related).with("idle", types.Bool(around.Idle))
	holds, err := w.Foreign.Holds(scope)
	holds = holds && err == nil
	ofOneChange := func(u expr.Use) bool {
		return slices.Contains([]string{"surface", "kind", "before", "after", "related"}, u.Name)
	}
	if around.Transaction.verdicts != nil && !slices.ContainsFunc(w.Foreign.expression.uses(), ofOneChange) {
		around.Transaction.verdicts[around.Idle] = holds
	}
	return holds
}

// IsForeign is Excuses for a change of which nothing else is known.
func (w Waivers) IsForeign(surface, kind string, before, after Record) bool {
	return w.Excuses(Change{surface, kind, before, after}, Circumstances{})
}
