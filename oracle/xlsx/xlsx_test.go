package xlsx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/oracletest"
	"github.com/countersign/countersign/oracle/xlsx"
)

// save writes a workbook whose sheets are Sheet1, Sheet2 and so on.
func save(t *testing.T, path string, sheets ...[][]any) {
	book := excelize.NewFile()
	for i, rows := range sheets {
		name := fmt.Sprint("Sheet", i+1)
		_, err := book.NewSheet(name)
		require.NoError(t, err)
		for j, row := range rows {
			require.NoError(t, book.SetSheetRow(name, fmt.Sprint("A", j+1), &row))
		}
	}
	require.NoError(t, book.SaveAs(path))
}

func open(t *testing.T, c xlsx.Config, sheets ...[][]any) (*xlsx.Oracle, string) {
	c.Path = filepath.Join(t.TempDir(), "book.xlsx")
	save(t, c.Path, sheets...)
	o, err := xlsx.Open(c)
	require.NoError(t, err)
	return o, c.Path
}

func TestConformance(t *testing.T) {
	oracletest.Run(t, func(t *testing.T) oracletest.System {
		rows := [][]any{{"ID", "Value"}}
		o, path := open(t, xlsx.Config{Key: []string{"id"}}, rows)
		change := func(edit func()) { edit(); save(t, path, rows) }
		at := func(id string) int { return slices.IndexFunc(rows, func(r []any) bool { return r[0] == id }) }
		return oracletest.System{
			Oracle: o, ID: "id", Value: "value",
			Insert: func(added ...oracletest.Row) {
				change(func() {
					for _, r := range added {
						rows = append(rows, []any{r.ID, r.Value})
					}
				})
			},
			Update: func(r oracletest.Row) { change(func() { rows[at(r.ID)][1] = r.Value }) },
			Delete: func(id string) { change(func() { rows = slices.Delete(rows, at(id), at(id)+1) }) },
			Break: func() func() {
				require.NoError(t, os.Truncate(path, 1000))
				return func() { save(t, path, rows) }
			},
		}
	})
}

func TestEverySheetAndCellIsWatched(t *testing.T) {
	rates := [][]any{{"code", "rate"}, {"USD", 1.1}}
	refunds := [][]any{{"Refunds"}, {"Order ID", "Amount", "Day"}, {"000123", 1.234, time.Date(2026, 4, 3, 0, 0, 0, 0, time.UTC), nil, "stray"}}
	o, _ := open(t, xlsx.Config{Key: []string{"order_id"}}, rates, refunds, nil)

	found, err := o.Find(t.Context(), "", []oracle.Term{
		{Column: "amount", Kind: oracle.Decimal, Text: "1.2340"}, {Column: "day", Kind: oracle.Date, Text: "2026-04-03"},
	})
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, "000123", found[0].Cell("order_id").Text)
	assert.Equal(t, "stray", found[0].Cell("column_5").Text)

	all := oracletest.ScanAll(t, o)
	assert.Len(t, all, 3)
	assert.Equal(t, "1.1", all["Sheet1"][0].Cell("rate").Text)
}

func TestTheMainSheetIsNeverGuessed(t *testing.T) {
	rows := [][]any{{"id"}, {"A"}}
	o, _ := open(t, xlsx.Config{Key: []string{"id"}}, rows, rows)
	_, err := o.Find(t.Context(), "", nil)
	require.ErrorContains(t, err, "format.sheet")

	o, _ = open(t, xlsx.Config{Sheet: "Sheet2"}, rows, append(rows, []any{"B"}))
	assert.Len(t, oracletest.ScanAll(t, o)[""], 2)
}
