package table

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const oneCell = "<c><v>1</v></c>"

func TestAWorkbookIsLimitedOverAllItsSheets(t *testing.T) {
	data := workbook(t, "", strings.Repeat("<row>"+oneCell+"</row>", 2), testStyles)
	for want, nearlyFull := range map[string]func(*Workbook){
		"6000000 cells":                    func(w *Workbook) { w.cells = maxWorkbookCells - 1 },
		"2000000 rows":                     func(w *Workbook) { w.rowCount = maxWorkbookRows - 1 },
		"25000000 XML elements":            func(w *Workbook) { w.elements = maxElements - 1 },
		"256 MB of text":                   func(w *Workbook) { w.textBytes = MaxFileBytes - 1 },
		"20000000 cells under its headers": func(w *Workbook) { w.area = maxCells },
	} {
		w, err := OpenWorkbook(data)
		require.NoError(t, err)
		nearlyFull(w)
		_, err = w.Table(0, Format{}, nil)
		require.ErrorContains(t, err, `sheet "One": it has more than the limit of `+want)
	}
}

func TestCostlySheetsAreRefused(t *testing.T) {
	lastCell := `<row><c r="XFD"><v>1</v></c></row>`
	for name, c := range map[string]struct{ sheet, want string }{
		"one long text":     {"<row><c><v>" + strings.Repeat("1", 5<<20) + "</v></c></row>", "limit of 4 MB"},
		"one text in parts": {"<row><c>" + strings.Repeat("<v>"+strings.Repeat("1", 1<<20)+"</v>", 5) + "</c></row>", "limit of 4 MB"},
		"many attributes":   {"<row" + strings.Repeat(` abcdefghijklmnop=""`, 300_000) + "/>", "limit of 4 MB"},
		"a wide header":     {lastCell + strings.Repeat("<row>"+oneCell+"</row>", 2000), "empty ones included"},
	} {
		_, err := firstSheet(workbook(t, "", c.sheet, testStyles))
		require.ErrorContains(t, err, c.want, name)
	}
}

func BenchmarkRefuse19MillionCells(b *testing.B) {
	data := workbook(b, "", strings.Repeat("<row>"+strings.Repeat(oneCell, 1000)+"</row>", 19_000), testStyles)
	b.ReportAllocs()
	for b.Loop() {
		_, err := firstSheet(data)
		require.ErrorContains(b, err, "limit of 6000000 cells")
	}
}
