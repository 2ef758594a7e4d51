package apinvoice

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/countersign/countersign/benchmark/internal/suite"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/runner/intake"
)

const inbox = "mail/inbox"

var (
	//go:embed templates/english.yaml
	englishLabels string
	//go:embed templates/german.yaml
	germanLabels string
)

// readInbox makes one item of each mailed PDF, with the product's own intake.
func readInbox(ctx context.Context, _ *fixtures.Site, dir string) (suite.Worklist, error) {
	english, englishErr := intake.ParseTemplate("english.yaml", []byte(englishLabels))
	german, germanErr := intake.ParseTemplate("german.yaml", []byte(germanLabels))
	pinned, err := fixtures.PinnedPayables()
	if err := errors.Join(englishErr, germanErr, err); err != nil {
		return suite.Worklist{}, err
	}
	result, err := intake.Read(ctx, []string{filepath.Join(dir, inbox)}, []*intake.Template{english, german})
	if err != nil {
		return suite.Worklist{}, err
	}
	if len(result.Rejects) > 0 {
		return suite.Worklist{}, fmt.Errorf("intake rejected %s: %s", result.Rejects[0].Source, result.Rejects[0].Reason)
	}
	rows := [][]string{{"vendor_id", "number", "po", "total", "iban", "due", "discount_percent", "discount_until", "sha256"}}
	for _, in := range result.Items {
		rows = append(rows, []string{
			in.Vendor, in.InvoiceID, in.PONumber, in.Total, in.IBAN, in.DueDate, in.Extra["discount_percent"], in.Extra["discount_until"], in.SHA256,
		})
	}
	return suite.Worklist{Rows: rows, Params: map[string]string{"run_date": pinned.RunDate}}, nil
}
