package table

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testStyles = `<styleSheet><numFmts>
<numFmt numFmtId="164" formatCode="000\-000"/><numFmt numFmtId="165" formatCode="#,##0.00\ [$€-407];[Red]\-#,##0.00"/>
<numFmt numFmtId="166" formatCode="[$-409]d\ mmm\ yyyy"/><numFmt numFmtId="167" formatCode="0.00 &quot;days&quot;"/>
<numFmt numFmtId="168" formatCode="_(&quot;$&quot;* #,##0.00_)"/></numFmts>
<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/><xf numFmtId="167"/><xf numFmtId="168"/></cellXfs></styleSheet>`

func workbook(t testing.TB, properties, sheet, styles string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range map[string]string{
		"_rels/.rels":    `<R><Relationship Type="x/officeDocument" Target="/xl/book.xml"/></R>`,
		"xl/book.xml":    `<workbook xmlns:r="r">` + properties + `<sheets><sheet name="One" r:id="a"/></sheets></workbook>`,
		"xl/sheet.xml":   `<worksheet>` + sheet + `</worksheet>`,
		"xl/styles.xml":  styles,
		"xl/strings.xml": `<sst><si><r><t>東</t></r><r><t>京_x000D_</t></r><rPh><t>トウキョウ</t></rPh></si></sst>`,
		"xl/_rels/book.xml.rels": `<R><Relationship Id="a" Type="x/worksheet" Target="sheet.xml"/>` +
			`<Relationship Id="b" Type="x/styles" Target="styles.xml"/><Relationship Id="c" Type="x/sharedStrings" Target="strings.xml"/></R>`,
	} {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		require.NoError(t, err)
		_, err = w.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return out.Bytes()
}

func firstSheet(data []byte) (*Table, error) {
	w, err := OpenWorkbook(data)
	if err != nil {
		return nil, err
	}
	return w.Table(0, Format{}, nil)
}

func onlyCell(t *testing.T, properties, cell string) Cell {
	table, err := firstSheet(workbook(t, properties, "<sheetData><row>"+cell+"</row></sheetData>", testStyles))
	require.NoError(t, err)
	return table.Header.Cell(0)
}

func TestCells(t *testing.T) {
	for stored, want := range map[string]Cell{
		`<c t="s"><v>0</v></c>`:                         {Text: "東京\r"},
		`<c t="inlineStr"><is><t>1.234</t></is></c>`:    {Text: "1.234"},
		`<c><v>1.234</v></c>`:                           {Text: "1.234", Kind: Number},
		`<c><f>A2+A3</f><v>0.30000000000000004</v></c>`: {Text: "0.3", Kind: Number},
		`<c><v>7.0000000000000007E-2</v></c>`:           {Text: "0.07", Kind: Number},
		`<c><v>1914312345678901234</v></c>`:             {Text: "1914312345678901234", Kind: Number},
		`<c t="b"><v>1</v></c>`:                         {Text: "true", Kind: Bool},
		`<c t="d"><v>2026-04-03T00:00:00</v></c>`:       {Text: "2026-04-03", Kind: Date},
		`<c s="1"><v>46115</v></c>`:                     {Text: "2026-04-03", Kind: Date},
		`<c s="4"><v>46115.5</v></c>`:                   {Text: "2026-04-03T12:00:00", Kind: Date},
		`<c s="2"><v>1234</v></c>`:                      {Text: "001-234"},
		`<c s="3"><v>-5</v></c>`:                        {Text: "-5", Kind: Number, Currency: "€"},
		`<c s="5"><v>5</v></c>`:                         {Text: "5", Kind: Number},
		`<c s="6"><v>5</v></c>`:                         {Text: "5", Kind: Number, Currency: "$"},
	} {
		assert.Equal(t, want, onlyCell(t, "", stored), stored)
	}
	assert.Equal(t, "2026-04-03", onlyCell(t, `<workbookPr date1904="1"/>`, `<c s="1"><v>44653</v></c>`).Text)

	for stored, want := range map[string]string{
		`<c><v>1.9143123456789E+18</v></c>`: "more digits",
		`<c><v>1914312345678901200</v></c>`: "more digits",
		`<c><v>4111111111111110</v></c>`:    "more digits",
		`<c t="e"><v>#REF!</v></c>`:         "#REF!",
		`<c><f>1+1</f></c>`:                 "no stored result",
		`<c s="1"><v>-3</v></c>`:            "formatted as a date",
	} {
		assert.Contains(t, onlyCell(t, "", stored).Problem, want, stored)
	}
}

func TestDamagedAndHostileWorkbooks(t *testing.T) {
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/sheet.xml", Method: zip.Deflate, UncompressedSize64: 1 << 30})
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	whole := workbook(t, "", "", testStyles)

	for want, data := range map[string][]byte{
		"limit of 512 MB":  bomb.Bytes(),
		"limit of 64":      workbook(t, "", strings.Repeat("<a>", 100), testStyles),
		"not a whole XLSX": whole[:len(whole)/2],
		"has a password":   []byte(compoundFile),
		"out of order":     workbook(t, "", `<row r="2"/><row r="1"/>`, testStyles),
		"is missing":       workbook(t, "", `<row><c t="s"><v>9</v></c></row>`, testStyles),
	} {
		_, err := firstSheet(data)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzWorkbook(f *testing.F) {
	f.Add(`<row r="1"><c r="B1" s="2"><v>12</v></c></row><row><c t="s"><v>0</v></c></row><mergeCell ref="B1:B2"/>`, testStyles)
	f.Fuzz(func(t *testing.T, sheet, styles string) {
		table, err := firstSheet(workbook(t, "", sheet, styles))
		if err != nil {
			return
		}
		for _, row := range table.Rows {
			require.Positive(t, row.filled())
			require.LessOrEqual(t, len(row.Cells), maxColumns)
		}
	})
}

func TestAPlaceholderIsNoResult(t *testing.T) {
	const uncalculated, zero = `<calcPr fullCalcOnLoad="1"/>`, `<c><f>B1*C1</f><v>0</v></c>`
	assert.Contains(t, onlyCell(t, uncalculated, zero).Problem, "no stored result")
	assert.Equal(t, Cell{Text: "0", Kind: Number}, onlyCell(t, "", zero))
	assert.Equal(t, Cell{Text: "0", Kind: Number}, onlyCell(t, uncalculated, `<c><v>0</v></c>`))
}

func TestAnUnquotedCurrencyIsNoDate(t *testing.T) {
	assert.Equal(t, style{currency: "USD"}, readStyle("0.00 USD"))
	assert.Equal(t, style{currency: "EUR"}, readStyle("#,##0.00 EUR"))
	assert.Equal(t, style{date: true}, readStyle("YYYY-MM-DD hh:mm:ss.000"))
}
