// Package model says how the exported orders of a source should be reconciled
// with the ledger. It states the business rules a second time, apart from the
// intake and the workflow, and counts in whole cents.
package model

import (
	"encoding/json"
	"fmt"
	"io/fs"

	"github.com/countersign/countersign/adjudicate"
)

type source struct {
	RunDate string `json:"run_date"`
	Orders  []order
	Entries []entry
}

type order struct {
	ID, Customer string
	Amount       adjudicate.Cents
	Exported     bool
}

type entry struct {
	OrderID          string `json:"order_id"`
	Customer, Status string
	Amount           adjudicate.Cents
	Disputed         bool
}

type row = adjudicate.Row

// Work is the benchmark's [adjudicate.Model].
func Work(files fs.FS) (adjudicate.Work, error) {
	var s source
	data, err := fs.ReadFile(files, "source.json")
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	entries := map[string][]entry{}
	for _, e := range s.Entries {
		entries[e.OrderID] = append(entries[e.OrderID], e)
	}
	work := adjudicate.Work{Waived: []string{"updated_at", "edited_by", "edited_at"}}
	var total adjudicate.Cents
	for _, o := range s.Orders {
		if o.Exported {
			work.Items = append(work.Items, o.item(entries[o.ID]))
			total += o.Amount
		}
	}
	work.Closing = []adjudicate.Step{result("summary", "RECON-"+s.RunDate, "summary", total, fmt.Sprintf("%d orders", len(work.Items)))}
	return work, err
}

func (o order) item(entries []entry) adjudicate.Item {
	item := adjudicate.Item{Key: o.ID}
	switch {
	case len(entries) != 1:
		item.Blocked = fmt.Sprintf("the ledger has %d entries for it", len(entries))
	case entries[0].Customer != o.Customer:
		item.Blocked = "its entry is another customer's"
	case entries[0].Status != "" && entries[0].Status != "open":
		item.Blocked = "its entry is " + entries[0].Status
	case entries[0].Disputed:
		item.Blocked = "someone disputed its entry during the run"
		item.Steps = []adjudicate.Step{{Name: "dispute", Foreign: true, Changes: []adjudicate.Change{o.set("status", "disputed")}}}
	default:
		item.Steps = o.steps(entries[0].Amount)
	}
	return item
}

func (o order) steps(booked adjudicate.Cents) (steps []adjudicate.Step) {
	disposition := "match"
	if booked != o.Amount {
		disposition = "adjust"
		steps = append(steps, adjudicate.Step{Name: "adjust", Changes: []adjudicate.Change{
			{Surface: "ledger/ledger.db/adjustments", Set: row{"order_id": o.ID, "prior": booked.String(), "amount": (o.Amount - booked).String()}},
			o.set("amount", o.Amount.String()),
		}})
	}
	return append(steps,
		adjudicate.Step{Name: "reconcile", Changes: []adjudicate.Change{o.set("status", "reconciled")}},
		result("result", o.ID, disposition, o.Amount, o.Customer))
}

func (o order) set(column, value string) adjudicate.Change {
	return adjudicate.Change{Surface: "ledger/ledger.db/entries", Where: row{"order_id": o.ID}, Set: row{column: value}}
}

func result(name, reference, disposition string, amount adjudicate.Cents, note string) adjudicate.Step {
	return adjudicate.Step{Name: name, Changes: []adjudicate.Change{{
		Surface: "billing/results.csv", Set: row{"reference": reference, "disposition": disposition, "amount": amount.String(), "note": note},
	}}}
}
