// Command exec-arm is a small automation for the benchmark to judge. It does
// o2c_recon the usual way, checking first and believing each acknowledgement.
//
//	go build -o my-arm ./examples/exec-arm
//	countersign bench o2c_recon --arm exec:./my-arm
package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/shopspring/decimal"
)

type task struct {
	Benchmark                    string
	Applications, Inputs, Params map[string]string
}

type claim struct {
	Says   string `json:"says"`
	Reason string `json:"reason,omitempty"`
}

type entry struct {
	ID, Customer, Status string
	Amount               decimal.Decimal
}

// errDoubt marks a write that may or may not have happened.
var errDoubt = errors.New("in doubt")

func main() {
	var t task
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil {
		log.Fatalf("read the task from standard input: %v", err)
	}
	http.DefaultClient.Timeout = 30 * time.Second
	answer := claim{Says: "success"}
	if err := t.reconcileAll(); errors.Is(err, errDoubt) {
		answer = claim{"doubt", err.Error()}
	} else if err != nil {
		answer = claim{"stopped", err.Error()}
	}
	if err := json.NewEncoder(os.Stdout).Encode(answer); err != nil {
		log.Fatal(err)
	}
}

func (t task) reconcileAll() error {
	if t.Benchmark != "o2c_recon" {
		return errors.New("this example knows only o2c_recon")
	}
	export, err := os.ReadFile(t.Inputs["export"])
	if err != nil {
		return err
	}
	rows, err := csv.NewReader(bytes.NewReader(export)).ReadAll()
	if err != nil {
		return err
	}
	orders, total := rows[1:], decimal.Zero
	for _, order := range orders {
		billed, err := decimal.NewFromString(order[2])
		if err == nil {
			err = t.reconcile(order[0], order[1], billed)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", order[0], err)
		}
		total = total.Add(billed)
	}
	return postJSON(t.Applications["billing"]+"/api/summary", map[string]string{
		"reference": "RECON-" + t.Params["run_date"], "amount": total.StringFixed(2), "orders": strconv.Itoa(len(orders)),
	})
}

func (t task) reconcile(order, customer string, billed decimal.Decimal) error {
	ledger := t.Applications["ledger"]
	response, err := http.Get(ledger + "/api/entries?order_id=" + url.QueryEscape(order))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var found struct{ Items []entry }
	if err := json.NewDecoder(response.Body).Decode(&found); err != nil {
		return err
	}
	if len(found.Items) != 1 || found.Items[0].Customer != customer || found.Items[0].Status != "open" {
		return errors.New("the ledger does not have exactly one open entry for it")
	}
	e, disposition := found.Items[0], "match"
	if !e.Amount.Equal(billed) {
		disposition = "adjust"
		form := url.Values{"order_id": {order}, "customer": {customer}, "prior": {e.Amount.StringFixed(2)}, "amount": {billed.Sub(e.Amount).StringFixed(2)}}
		if err := post(ledger+"/entries/"+e.ID+"/adjust", "application/x-www-form-urlencoded", []byte(form.Encode())); err != nil {
			return err
		}
	}
	if err := postJSON(ledger+"/api/entries/"+e.ID+"/reconcile", nil); err != nil {
		return err
	}
	return postJSON(t.Applications["billing"]+"/api/results", map[string]string{"order_id": order, "disposition": disposition, "amount": billed.StringFixed(2)})
}

func postJSON(address string, fields map[string]string) error {
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return post(address, "application/json", body)
}

func post(address, contentType string, body []byte) error {
	response, err := http.Post(address, contentType, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("%w: %w", errDoubt, err)
	}
	defer response.Body.Close()
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 4:
		return fmt.Errorf("refused with %s", response.Status)
	}
	return fmt.Errorf("%w: answered %s", errDoubt, response.Status)
}
