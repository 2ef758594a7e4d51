package worklist_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/countersign/countersign/runner/worklist"
)

const sheet = "Sheet1"

func april(day int) time.Time { return time.Date(2026, time.April, day, 0, 0, 0, 0, time.UTC) }

// workbook saves the clean worklist as a spreadsheet holds it, after one change.
func workbook(t *testing.T, change func(*excelize.File) error) string {
	book := excelize.NewFile()
	for i, row := range [][]any{
		{"Payments"}, {},
		{"Order ID", "Payer", "Amount", "Due"},
		{123, "Zoë", 1234.5, april(13)},
		{int64(1914312345678901234), "Zoë", "1.234,50", "13 Apr 2026"},
		{"A-3", "Acme, Inc.", -27.800000000000004, april(3)},
	} {
		require.NoError(t, book.SetSheetRow(sheet, fmt.Sprint("B", i+1), &row))
	}
	padded, err := book.NewStyle(&excelize.Style{CustomNumFmt: new("000000")})
	require.NoError(t, err)
	require.NoError(t, book.SetCellStyle(sheet, "B4", "B4", padded))
	_, err = book.NewSheet("Notes")
	require.NoError(t, err)
	require.NoError(t, book.SetCellValue("Notes", "A1", "Amount"))
	require.NoError(t, change(book))
	data, err := book.WriteToBuffer()
	require.NoError(t, err)
	return data.String()
}

func TestWorkbook(t *testing.T) {
	want := parse(t, "clean.csv", clean, payments())
	assert.Equal(t, want, parse(t, "a.xlsx", workbook(t, func(*excelize.File) error { return nil }), payments()))

	twoSheets := func(b *excelize.File) error { return b.CopySheet(0, 1) }
	spec := payments()
	spec.Format.Sheet = "notes"
	assert.Equal(t, want, parse(t, "a.xlsx", workbook(t, twoSheets), spec))

	for want, change := range map[string]func(*excelize.File) error{
		"set items.format.sheet":                  twoSheets,
		`sheet "Sheet1": row 6, column order_id:`: func(b *excelize.File) error { return b.SetCellValue(sheet, "B6", 1.9143e18) },
		"may have swapped day and month":          func(b *excelize.File) error { return b.SetCellValue(sheet, "E4", "13/04/2026") },
		"row 5 is hidden":                         func(b *excelize.File) error { return b.SetRowVisible(sheet, 5, false) },
		"row 5, column payer: the cell is merged": func(b *excelize.File) error { return b.MergeCell(sheet, "C4", "C5") },
		"row 6, column amount":                    func(b *excelize.File) error { return b.SetCellValue(sheet, "D6", april(3)) },
		"more than 2 decimal places":              func(b *excelize.File) error { return b.SetCellValue(sheet, "D6", 1.234) },
	} {
		_, err := worklist.Parse("a.xlsx", []byte(workbook(t, change)), payments())
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkRead100000Rows(b *testing.B) {
	var csv, lines strings.Builder
	csv.WriteString("order_id;payer;amount;due\n")
	book := excelize.NewFile()
	require.NoError(b, book.SetSheetRow(sheet, "A1", &[]any{"order_id", "payer", "amount", "due"}))
	const rows = 100_000
	for i := range rows {
		id, payer, day := fmt.Sprintf("%09d", i), fmt.Sprint("Zoë Müller ", i%5000), i%28+1
		fmt.Fprintf(&csv, "%s;%s;1.%03d,50 €;%02d.04.2026\n", id, payer, i%1000, day)
		fmt.Fprintf(&lines, `{"order_id":%q,"payer":%q,"amount":1%03d.5,"due":"2026-04-%02d"}`+"\n", id, payer, i%1000, day)
		require.NoError(b, book.SetSheetRow(sheet, fmt.Sprint("A", i+2), &[]any{id, payer, 1000.5 + float64(i%1000), april(day)}))
	}
	xlsx, err := book.WriteToBuffer()
	require.NoError(b, err)
	for _, file := range [][2]string{{"csv", csv.String()}, {"jsonl", lines.String()}, {"xlsx", xlsx.String()}} {
		b.Run(file[0], func(b *testing.B) {
			for b.Loop() {
				require.Len(b, parse(b, "items."+file[0], file[1], payments()), rows)
			}
		})
	}
}
