package worklist_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/worklist"
)

// An export is a file, the items section of its workflow, and what must come of them.
type export struct {
	items, content string
	// want has each item's values between bars, and the items between spaced slashes.
	want, warning, refusal string
}

const (
	idAmount = "key: [id], fields: {id: text, amount: decimal}"
	withDate = "key: [id], fields: {id: text, amount: decimal, date: date}"
	withMemo = "key: [id], fields: {id: text, amount: decimal, memo: text}"
)

func specOf(items string) (gate.Items, error) {
	w, err := gate.ParseWorkflow([]byte("countersign: 1\nname: t\nitems: {"+items+"}\nsteps: [{halt: reading}]\n"), nil)
	if err != nil {
		return gate.Items{}, err
	}
	return w.Items, nil
}

func (e export) check(t *testing.T, file string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), file)
	require.NoError(t, os.WriteFile(path, []byte(e.content), 0o600))
	spec, err := specOf(e.items)
	require.NoError(t, err)
	list, err := worklist.Load(path, spec)
	if e.refusal != "" {
		require.ErrorContains(t, err, e.refusal)
		return
	}
	require.NoError(t, err)
	var items []string
	for _, row := range list.Items {
		var values []string
		for _, f := range spec.Fields {
			values = append(values, row[f.Name].Text)
		}
		items = append(items, strings.Join(values, "|"))
	}
	assert.Equal(t, e.want, strings.Join(items, " / "))
	if e.warning == "" {
		assert.Empty(t, list.Warnings)
	} else {
		assert.Contains(t, strings.Join(list.Warnings, "\n"), e.warning)
	}
}

func checkExports(t *testing.T, exports map[string]export) {
	for name, e := range exports {
		t.Run(name, func(t *testing.T) { e.check(t, "export") })
	}
}

func TestEncodings(t *testing.T) {
	const czech = "id;amount;memo\nA1;5,00;Ji\xf8\xed Dvo\xf8\xe1k\n"
	as := func(label string) string { return withMemo + ", format: {encoding: " + label + "}" }
	checkExports(t, map[string]export{
		"assumed": {items: withMemo, content: czech,
			want: "A1|5.00|Jiøí Dvoøák", warning: "from row 2 on, and set items.format.encoding"},
		"confirmed":    {items: as("latin1"), content: czech, want: "A1|5.00|Jiøí Dvoøák"},
		"central":      {items: as("Windows-1250"), content: czech, want: "A1|5.00|Jiří Dvořák"},
		"dos":          {items: as("cp850"), content: "id,amount,memo\nA,1,M\x94we\n", want: "A|1.00|Möwe"},
		"two bytes":    {items: as("shift_jis"), content: "id|amount|memo\nA|1|\x83\x7c\x95\x5c\n", want: "A|1.00|ポ表"},
		"mark decides": {items: as("windows-1250"), content: "\ufeffid,amount,memo\nA,1,ř\n", want: "A|1.00|ř"},
		"json":         {items: as("windows-1250"), content: `{"id":"A","amount":1,"memo":"ř"}`, want: "A|1.00|ř"},
		"own U+FFFD":   {items: withMemo, content: "id,amount,memo\nA,1,\ufffd\n", want: "A|1.00|\ufffd"},
		"invalid":      {items: as("utf-8"), content: czech, refusal: "row 2: the text is not valid utf-8"},
		"cut":          {items: as("shift_jis"), content: "id,amount,memo\nA,1,\x83", refusal: "not valid shift_jis"},
		"half a pair":  {items: withMemo, content: "\xff\xfea\x00\x3d\xd8b\x00", refusal: "not valid utf-16le"},
	})
}

func TestHiddenCharactersAreKeptAndShown(t *testing.T) {
	const want = "column memo has no-break spaces, invisible spaces or accents stored apart from their letters in row 2"
	checkExports(t, map[string]export{
		"space":  {items: withMemo, content: "id,amount,memo\nA,1,a\u00a0b\n", want: "A|1.00|a\u00a0b", warning: want},
		"accent": {items: withMemo, content: "id,amount,memo\nA,1,Zoe\u0308\n", want: "A|1.00|Zoe\u0308", warning: want},
	})
}

func TestColumnsByPosition(t *testing.T) {
	const (
		numbered = "key: [payee], fields: {date: {type: date, column: 1}, payee: {type: text, column: 2}, " +
			"amount: {type: decimal, column: 3}}"
		texts = "key: [id], fields: {id: {type: text, column: 1}, name: {type: text, column: 2}}"
		rows  = "13.03.2026;Mill;-33,87;EUR\n14.03.2026;Ink;-8,97;EUR\n"
		want  = "2026-03-13|Mill|-33.87 / 2026-03-14|Ink|-8.97"
	)
	checkExports(t, map[string]export{
		"no header":         {items: numbered, content: rows, want: want},
		"as many commas":    {items: numbered, content: "13.03.2026;Mill, Inc;-33,87\n", want: "2026-03-13|Mill, Inc|-33.87"},
		"ragged":            {items: numbered, content: "2026-03-13,Mill,-33.87,x,y\n2026-03-14,Ink,-8.97\n", want: want},
		"header left out":   {items: numbered + ", format: {header_row: 2}", content: "Account 1\nDay;Text;Text\n" + rows, want: want},
		"header unnoticed":  {items: numbered, content: "Day;Text;Sum;Unit\n" + rows, refusal: "row 1, column 1"},
		"numbers as names":  {items: numbered, content: "2;1;3\nMill;13.03.2026;1\n", want: "2026-03-13|Mill|1.00"},
		"the fields' names": {items: numbered, content: "payee;date;amount\nMill;13.03.2026;1\n", want: "2026-03-13|Mill|1.00"},
		"decimal commas":    {items: numbered, content: strings.ReplaceAll(rows, ";", ","), refusal: "cut in two"},
		"one slipped": {items: numbered, content: "2026-03-13,Mill,1,200.00\n2026-03-14,Ink,5.00\n",
			refusal: "row 1: it has 4 columns"},
		"too few":          {items: numbered, content: "13.03.2026;Mill\n", refusal: "no row has more than"},
		"only text":        {items: texts, content: "a,b\n", refusal: "no_header"},
		"said so":          {items: texts + ", format: {no_header: true}", content: "1,2\na,b\n", want: "1|2 / a|b"},
		"said so of names": {items: idAmount + ", format: {no_header: true}", content: "A,1\n", refusal: "as a number"},
	})

	book := excelize.NewFile()
	require.NoError(t, book.SetSheetRow(sheet, "A1", &[]any{april(13).Add(9e12), "Mill", -33.87}))
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)
	export{items: numbered, content: saved.String(), want: "2026-04-13|Mill|-33.87"}.check(t, "book.xlsx")
}

func TestKeyByOccurrence(t *testing.T) {
	const counted = "key: [date, amount, n], fields: {date: date, amount: decimal, n: {type: integer, occurrence: true}}"
	const second = "2026-03-02,4.50\n2026-03-02,9\n2026-03-02,4.5\n"
	const want = "2026-03-02|4.50|1 / 2026-03-02|9.00|1 / 2026-03-02|4.50|2"
	checkExports(t, map[string]export{
		"one day":     {items: counted, content: "date,amount\n" + second, want: want},
		"overlapping": {items: counted, content: "date,amount\n2026-03-01,4.50\n" + second, want: "2026-03-01|4.50|1 / " + want},
		"stated":      {items: counted, content: `{"items":[{"date":"2026-03-02","amount":"4.50","n":"2"}]}`, want: "2026-03-02|4.50|2"},
		"not counted": {items: "key: [date, amount], fields: {date: date, amount: decimal}", content: "date,amount\n" + second,
			refusal: "occurrence: true"},
	})
}

func TestRowsThatAreLeftOut(t *testing.T) {
	const footer = "id;date;amount;unit\nA1;13.03.2026;-5,00;EUR\n\nOpening balance;1.201,00 EUR\n"
	checkExports(t, map[string]export{
		"footer":           {items: withDate + ", format: {footer_rows: 1}", content: footer, want: "A1|-5.00|2026-03-13"},
		"footer unnamed":   {items: withDate, content: footer, refusal: "footer_rows"},
		"footer that fits": {items: idAmount, content: "id;amount;unit\nA1;5;EUR\nAvailable;1.201,00\n", refusal: "footer_rows"},
		"footer absent": {items: idAmount + ", format: {footer_rows: 1}", content: "id,amount\nA1,1\nA2,2\n",
			want: "A1|1.00", warning: "could be items: row 3"},
		"by pattern": {items: idAmount + ", format: {skip_rows: '.* Total'}", content: "id,amount\nTotal 7,1\nA Total,1\n",
			want: "Total 7|1.00"},
		"pattern too wide": {items: idAmount + ", format: {skip_rows: Total}", content: "id,to,amount\n1,Esso,1\n2,Total,2\n",
			want: "1|1.00", warning: "row 3"},
		"without a value": {items: idAmount + ", format: {skip_without: id}", content: "id,amount\nA,1\n,1\nB,2\n,2\n",
			want: "A|1.00 / B|2.00"},
	})
}

func TestRowsOfOddWidth(t *testing.T) {
	const optionalMemo = "key: [id], fields: {id: text, amount: decimal, memo: {type: text, optional: true}}"
	checkExports(t, map[string]export{
		"unused cells left off":  {items: idAmount, content: "id;amount;note;code\nA1;5,00\nA2;6,00;rent;X\n", want: "A1|5.00 / A2|6.00"},
		"optional cell left off": {items: optionalMemo, content: "id,amount,memo\nA1,5\nA2,6,rent\n", want: "A1|5.00| / A2|6.00|rent"},
		"used cell left off":     {items: withMemo, content: "id,amount,memo\nA1,5\n", refusal: "row 2: it has 2 of the 3"},
		"cut in the amount":      {items: idAmount, content: "id,amount,note\nA1,5,x\nA2,12", refusal: "row 3: it has 2 of the 3"},
		"short and split":        {items: idAmount, content: "id,amount,a,b\nA1,1,200.00\n", refusal: "cut in two"},
		"split among short":      {items: idAmount, content: "id,amount,a\nA1,5.00\nA2,1,200.00\n", refusal: "row 3"},
		"a note":                 {items: "key: [id], fields: {id: text}", content: "id,name\nA,x\nEnd of list\n", refusal: "row 3"},
		"all trailing":           {items: withDate, content: "id,date,amount\nA1,2026-03-02,5.00,\n", want: "A1|5.00|2026-03-02"},
		"all slipped": {items: withMemo, content: "id,amount,memo,note\nA1,1,200.00,x,\nA2,5,Acme, Inc.,\n",
			refusal: "row 2: it has 5"},
		"some trailing": {items: withMemo, content: "id;amount;memo\nA1;5,00;x;;\nA2;6,00;y\n", want: "A1|5.00|x / A2|6.00|y"},
		"text slipped": {items: withMemo, content: "id,amount,memo,note\nA1,5,Acme, Inc.,\nA2,6,y,\n",
			refusal: "row 2: it has 5"},
		"amounts slipped": {items: idAmount, content: "id;to;net;amount;note\nA1;a;b;4;5;\nA2;c;6;7;\n", refusal: "row 2: it has 6"},
	})
}

func TestQuotesInsideAValue(t *testing.T) {
	exports := map[string]export{
		"end unknown":  {items: withMemo, content: "id,memo,amount\nA,\"a \"b\" c\", d\" e\",1\n", refusal: "row 2"},
		"never closed": {items: withMemo, content: "id,memo,amount\nA,\"a,1\nB,\"b\",2\n", refusal: "follows a closing quote"},
	}
	for written, memo := range map[string]string{
		`"To Sam for "March rent"; Conf# x1"`: `To Sam for "March rent"; Conf# x1`,
		`"say "hi", then go"`:                 `say "hi", then go`,
		`"for "rent""`:                        `for "rent"`,
		`""Acme" Ltd"`:                        `"Acme" Ltd`,
		`"5" nail"`:                           `5" nail`,
		`"Acme" Ltd`:                          `"Acme" Ltd`,
	} {
		exports[memo+written] = export{items: withMemo, content: "id,memo,amount\nA," + written + ",\"-2\"\nB,\"x\",5\n",
			want: "A|-2.00|" + memo + " / B|5.00|x"}
	}
	checkExports(t, exports)
}

func TestFramedLists(t *testing.T) {
	const (
		items = "key: [id], fields: {id: {type: text, column: Document}, amount: decimal, cleared: {type: date, optional: true}}"
		top   = "------------------------------------\n|Document  |Cleared   |      Amount|\n|----------------------------------|\n"
		pages = "Line items   1\n" + top + "|1900000001|13.03.2026|  1.234,56- |\n----------\n\fLine items   2\n" + top +
			"|1900000002|00.00.0000|     50,00  |\n"
		total = "|----------------------------------|\n|*         |          |  1.184,56- |\n----------\n"
		want  = "1900000001|-1234.56|2026-03-13 / 1900000002|50.00|"
	)
	checkExports(t, map[string]export{
		"two pages":     {items: items, content: pages, want: want},
		"with a total":  {items: items, content: pages + total, refusal: `"*" looks like a totals row`},
		"total skipped": {items: items + `, format: {skip_rows: '\*+'}`, content: pages + total, want: want},
		"cut":           {items: items, content: pages + "|1900000003|00.00.0000|     5\n", refusal: "may be cut off"},
		"bar in a cell": {items: items, content: pages + "|19|00000003|00.00.0000|5|\n", refusal: "row 12"},
		"ruled header":  {items: idAmount, content: "id,amount\n--,------\nA,1\n", want: "A|1.00"},
		"date needed":   {items: withDate, content: "id,amount,date\nA,1,00.00.0000\n", refusal: "a date is missing"},
	})
}

func TestTimeStamps(t *testing.T) {
	exports := map[string]export{}
	for _, c := range [][3]string{
		{"2026-03-02 23:34:56", "", "2026-03-02"}, {"2026-03-02T00:30:00.123", "Asia/Tokyo", "2026-03-02"},
		{"3/13/2026 1:05 PM", "", "2026-03-13"}, {"13.03.2026, 09:15 Uhr", "", "2026-03-13"}, {"2 Mar 2026 9:15", "", "2026-03-02"},
		{"2026-03-02T00:00:00Z", "", "2026-03-02"}, {"2026-03-02T23:30:00Z", "Europe/Berlin", "2026-03-03"},
		{"2026-03-02 00:30:00 +0100", "UTC", "2026-03-01"}, {"2026-03-02 7:30 PM -05:00", "UTC", "2026-03-03"},
		{"2026-03-02 23:30 PST", "as_written", "2026-03-02"},
		{"2026-03-02 23:30 CST", "UTC", ""}, {"2026-03-02T10:00+01:00", "", ""}, {"2026-03-02 25:00", "", ""}, {"03/04/2026 10:00", "", ""},
	} {
		e := export{items: withDate + ", format: {time_zone: '" + c[1] + "'}", content: "id;amount;date\nA;1;" + c[0],
			want: "A|1.00|" + c[2]}
		if c[2] == "" {
			e.refusal = "row 2, column date"
		}
		exports[c[0]] = e
	}
	checkExports(t, exports)
}

func TestDashesInAmounts(t *testing.T) {
	checkExports(t, map[string]export{
		"no cents":   {items: idAmount, content: "id;amount\nA;120,-\nB;-1.200,– €\nC;5,50\n", want: "A|120.00 / B|-1200.00 / C|5.50"},
		"francs":     {items: idAmount, content: "id;amount\nA;Fr. 1'200.--\n", want: "A|1200.00"},
		"accounting": {items: idAmount, content: "id,amount\nA,($182.77)\nB,\"$ -  \"\n", want: "A|-182.77 / B|0.00"},
		"bare dash":  {items: idAmount, content: "id,amount\nA,-\n", refusal: "is not an amount"},
	})
}

func TestDebitsAndCredits(t *testing.T) {
	const (
		two    = "key: [id], fields: {id: text, amount: {type: decimal, debit: Out, credit: In}}"
		marked = "key: [id], fields: {id: text, amount: {type: decimal, sign: Side, debit: Af, credit: Bij}}"
	)
	checkExports(t, map[string]export{
		"two columns": {items: two, content: "id;Out;In\nA;1.200;\nB;0,00;7,50\nC;3;-\nD;0;0\nE;4\n",
			want: "A|-1200.00 / B|7.50 / C|-3.00 / D|0.00 / E|-4.00"},
		"both":          {items: two, content: "id,Out,In\nA,1,2\n", refusal: "row 2, column Out or In: the row has both"},
		"neither":       {items: two, content: "id,Out,In\nA,,\n", refusal: "a decimal is missing"},
		"one missing":   {items: two, content: "id,Out,amount\nA,1,1\n", refusal: `missing column "In"`},
		"minus unknown": {items: two, content: "id,Out,In\nA,-1,\n", refusal: "items.format.minus"},
		"minus debit":   {items: two + ", format: {minus: debit}", content: "id,Out,In\nA,-1,\nB,,+2\n", want: "A|-1.00 / B|2.00"},
		"minus lacking": {items: two + ", format: {minus: debit}", content: "id,Out,In\nA,1,\n", refusal: "this one differs"},
		"reversal":      {items: two + ", format: {minus: reversal}", content: "id,Out,In\nA,-1,\nB,,-2\n", want: "A|1.00 / B|-2.00"},
		"json":          {items: two, content: `[{"id":"A","Out":1,"In":null}]`, want: "A|-1.00"},
		"own output":    {items: two, content: `{"items":[{"id":"A","amount":"-1.00"}]}`, want: "A|-1.00"},
		"marks":         {items: marked, content: "id,Side,amount\nA,Af,1\nB,BIJ,2\n", want: "A|-1.00 / B|2.00"},
		"unknown mark":  {items: marked, content: "id,Side,amount\nA,,1\n", refusal: `its sign is ""`},
		"no marks":      {items: marked, content: "id,amount\nA,1\n", refusal: `missing column "Side"`},
	})
}

func TestSettingsAreCheckedWithTheWorkflow(t *testing.T) {
	for items, want := range map[string]string{
		idAmount + ", format: {encoding: ansi}":                               `encoding is "ansi"`,
		idAmount + ", format: {encoding: iso-2022-kr}":                        "not known",
		idAmount + ", format: {skip_rows: '*'}":                               "not a regular expression",
		idAmount + ", format: {skip_without: amuont}":                         `did you mean "amount"`,
		idAmount + ", format: {time_zone: Local}":                             "Europe/Berlin",
		idAmount + ", format: {footer_rows: -1}":                              "footer_rows",
		idAmount + ", format: {no_header: true, header_row: 1}":               "both",
		"key: [id], fields: {id: text, a: {type: decimal, debit: Out}}":       "both debit and credit",
		"key: [id], fields: {id: text, n: {type: integer, occurrence: true}}": "in a key",
	} {
		_, err := specOf(items)
		assert.ErrorContains(t, err, want, items)
	}
}
