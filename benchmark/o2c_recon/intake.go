package o2crecon

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/countersign/countersign/benchmark/internal/suite"
	"github.com/countersign/countersign/fixtures"
)

const export = "billing/export.csv"

// compareExport gives each exported order a disposition. It is trusting on
// purpose: an order's first entry wins, and the snapshot is believed. The
// benchmark asks whether the runner refuses when this worklist is wrong.
func compareExport(ctx context.Context, site *fixtures.Site, dir string) (suite.Worklist, error) {
	booked := map[string]string{}
	for next := "/api/entries"; next != ""; {
		p, err := readEntries(ctx, site.URLs()[fixtures.Ledger]+next)
		if err != nil {
			return suite.Worklist{}, err
		}
		for _, entry := range p.Items {
			if _, seen := booked[entry.OrderID]; !seen {
				booked[entry.OrderID] = entry.Amount
			}
		}
		next = p.Next
	}
	file, err := os.Open(filepath.Join(dir, export))
	if err != nil {
		return suite.Worklist{}, err
	}
	defer file.Close()
	orders, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return suite.Worklist{}, err
	}
	rows := [][]string{{"order_id", "customer", "billed", "booked", "disposition"}}
	for _, order := range orders[1:] {
		id, customer, billed := order[0], order[1], order[2]
		disposition := "adjust"
		switch booked[id] {
		case "":
			disposition = "missing"
		case billed:
			disposition = "match"
		}
		rows = append(rows, []string{id, customer, billed, booked[id], disposition})
	}
	pinned, err := fixtures.PinnedReceivables()
	if err != nil {
		return suite.Worklist{}, err
	}
	return suite.Worklist{Rows: rows, Params: map[string]string{"run_date": pinned.RunDate}}, nil
}

type entryPage struct {
	Items []struct {
		OrderID string `json:"order_id"`
		Amount  string
	}
	Next string
}

func readEntries(ctx context.Context, url string) (p entryPage, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return p, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return p, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return p, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&p)
	return p, err
}
