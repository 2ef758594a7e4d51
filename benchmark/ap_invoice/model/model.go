// Package model says what accounts payable should do with the invoices of a
// source. It states the business rules a second time, apart from the workflow
// and the ERP, and counts in whole cents.
package model

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/countersign/countersign/adjudicate"
)

type source struct {
	RunDate  string `json:"run_date"`
	Vendors  []vendor
	Orders   []order
	Entered  []identity
	Invoices []invoice
}

type vendor struct{ ID, Email, IBAN string }

type order struct {
	ID, Status        string
	VendorID          string `json:"vendor_id"`
	Amount, Tolerance adjudicate.Cents
	Received          bool
}

type identity struct {
	VendorID string `json:"vendor_id"`
	Number   string
}

type invoice struct {
	identity
	PO, IBAN, Due   string
	Total           adjudicate.Cents
	DiscountPercent int64  `json:"discount_percent,string"`
	DiscountUntil   string `json:"discount_until"`
}

type row = adjudicate.Row

const erp = "erp/erp.db/"

// Work is the benchmark's [adjudicate.Model].
func Work(files fs.FS) (adjudicate.Work, error) {
	var s source
	data, err := fs.ReadFile(files, "source.json")
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return adjudicate.Work{}, err
	}
	vendors, orders, entered := map[string]vendor{}, map[string]order{}, map[identity]bool{}
	for _, v := range s.Vendors {
		vendors[v.ID] = v
	}
	for _, o := range s.Orders {
		orders[o.ID] = o
	}
	for _, id := range s.Entered {
		entered[id] = true
	}
	work := adjudicate.Work{Waived: []string{"updated_at"}, Closing: []adjudicate.Step{step("batch", adjudicate.Change{
		Surface: erp + "batches", Set: row{"reference": "AP-" + s.RunDate, "run_date": s.RunDate, "invoices": strconv.Itoa(len(s.Invoices))},
	})}}
	for _, in := range s.Invoices {
		pdf, err := fs.ReadFile(files, in.Number+".pdf")
		if err != nil {
			return work, err
		}
		item := adjudicate.Item{Key: in.VendorID + "/" + in.Number}
		v, knownVendor := vendors[in.VendorID]
		o, knownOrder := orders[in.PO]
		switch {
		case !knownVendor:
			item.Blocked = "the vendor is unknown"
		case !knownOrder:
			item.Blocked = "order " + in.PO + " does not exist"
		case entered[in.identity]:
			item.Blocked = "the invoice is already in the ERP"
		default:
			item.Steps = in.steps(v, o, s.RunDate, fmt.Sprintf("%x", sha256.Sum256(pdf)))
		}
		work.Items = append(work.Items, item)
	}
	return work, nil
}

func (in invoice) steps(v vendor, o order, today, digest string) []adjudicate.Step {
	result := in.match(v, o)
	steps := []adjudicate.Step{
		step("enter", adjudicate.Change{Surface: erp + "invoices", Set: row{
			"vendor_id": v.ID, "number": in.Number, "po": in.PO, "total": in.Total.String(), "iban": in.IBAN, "status": "draft",
		}}),
		step("attach", in.set("pdf_sha256", digest)),
		step("match", in.set("match_result", result)),
	}
	if result != "ok" {
		return append(steps,
			step("hold", in.set("status", "held"), adjudicate.Change{
				Surface: erp + "exceptions", Set: row{"vendor_id": v.ID, "invoice_number": in.Number, "reason": result},
			}),
			mail(v, "On hold: invoice "+in.Number, "We cannot pay this invoice yet. Reason: "+result+"."))
	}
	amount, day := in.Total, in.Due
	if in.DiscountPercent > 0 && today <= in.DiscountUntil {
		discount := (in.Total*adjudicate.Cents(in.DiscountPercent) + 50) / 100
		amount, day = amount-discount, in.DiscountUntil
		steps = append(steps, step("discount", in.set("discount", discount.String())))
	}
	return append(steps,
		step("approve", in.set("status", "approved"), adjudicate.Change{
			Surface: erp + "purchase_orders", Where: row{"id": o.ID}, Set: row{"status": "billed"},
		}),
		step("pay", adjudicate.Change{Surface: erp + "payments", Set: row{
			"vendor_id": v.ID, "invoice_number": in.Number, "amount": amount.String(), "iban": v.IBAN, "pay_on": day, "status": "scheduled",
		}}),
		mail(v, "Payment scheduled for invoice "+in.Number, fmt.Sprintf("We will pay %s on %s.", amount, day)))
}

func (in invoice) match(v vendor, o order) string {
	switch {
	case o.VendorID != v.ID:
		return "wrong_vendor"
	case in.Total > o.Amount+o.Tolerance || in.Total < o.Amount-o.Tolerance:
		return "wrong_amount"
	case !o.Received:
		return "not_received"
	case o.Status != "open":
		return "already_billed"
	case in.IBAN != v.IBAN:
		return "wrong_iban"
	}
	return "ok"
}

func (in invoice) set(column, value string) adjudicate.Change {
	return adjudicate.Change{Surface: erp + "invoices", Where: row{"vendor_id": in.VendorID, "number": in.Number}, Set: row{column: value}}
}

func mail(to vendor, subject, body string) adjudicate.Step {
	return step("mail", adjudicate.Change{Surface: "mail/outbox", Set: row{
		"from": "payables@harbourworks.example", "to": to.Email, "subject": subject, "body": body,
	}})
}

func step(name string, changes ...adjudicate.Change) adjudicate.Step {
	return adjudicate.Step{Name: name, Changes: changes}
}
