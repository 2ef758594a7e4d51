package worklist_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/worklist"
)

func payments() gate.Items {
	return gate.Items{Key: []string{"order_id"}, Fields: gate.Fields{
		{Name: "order_id", Type: gate.Text}, {Name: "payer", Type: gate.Text},
		{Name: "amount", Type: gate.Decimal}, {Name: "due", Type: gate.Date},
	}}
}

// The first two payments differ only in their keys.
const clean = "order_id,payer,amount,due\n" +
	"000123,Zoë,1234.50,2026-04-13\n" +
	"1914312345678901234,Zoë,1234.50,2026-04-13\n" +
	"A-3,\"Acme, Inc.\",-27.80,2026-04-03\n"

func parse(t testing.TB, name, content string, spec gate.Items) []gate.Row {
	t.Helper()
	rows, err := worklist.Parse(name, []byte(content), spec)
	require.NoError(t, err)
	return rows
}

func column(rows []gate.Row, name string) []string {
	var texts []string
	for _, row := range rows {
		texts = append(texts, row[name].Text)
	}
	return texts
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestEveryFormGivesTheSameRows(t *testing.T) {
	want := parse(t, "clean.csv", clean, payments())
	require.Equal(t, []string{"000123", "1914312345678901234", "A-3"}, column(want, "order_id"))
	require.Equal(t, []string{"1234.50", "1234.50", "-27.80"}, column(want, "amount"))

	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	semicolons := with(", ", ", ", ",", ";")
	objects := []string{
		`{"order_id":"000123","payer":"Zo\u00eb","amount":1234.5,"due":"2026-04-13"}`,
		`{"due":"2026-04-13","order_id":1914312345678901234,"payer":"Zoë","amount":1.2345e3,"more":{"a":[1]}}`,
		`{"Order ID":"A-3","payer":"Acme, Inc.","amount":"-27.8","due":"2026-04-03"}`,
	}
	for name, content := range map[string]string{
		"mark.csv":           "\ufeff" + with("order_id", `"order_id"`),
		"utf16le.csv":        utf16(unicode.LittleEndian, unicode.UseBOM, clean),
		"utf16be.csv":        utf16(unicode.BigEndian, unicode.UseBOM, clean),
		"utf16 unmarked.csv": utf16(unicode.LittleEndian, unicode.IgnoreBOM, clean),
		"windows.csv":        with("ë", "\xeb", "\n", "\r\n"),
		"shielded.csv":       with("000123", `="000123"`, "1914312345678901234", `"=""1914312345678901234"""`),
		"mac.csv":            with("\n", "\r"),
		"unended.csv":        strings.TrimSpace(clean),
		"semicolons.csv":     semicolons,
		"tabs.tsv":           with(", ", ", ", ",", "\t"),
		"sep.csv":            "sep=~\r\n" + with(", ", ", ", ",", "~"),
		"title.csv":          "\"Payments\" for April, 2026\nExported,2026-04-01\n\n" + clean,
		"empty rows.csv":     with("\n", "\n,,,\n  \n"),
		"header.CSV":         with("order_id,payer", " Order ID ,PAYER"),
		"spaces.csv":         with(", ", ", ", ",", " , "),
		"extra columns.csv":  with("due\n", "due,note,\n", "\n", ",x,\n"),
		"trailing.csv":       with("due\n", "due\n", "\n", ",\n"),
		"german.csv":         strings.NewReplacer("1234.50", "1.234,50 €", "-27.80", "27,80- EUR", "2026-04-13", "13.04.2026", "2026-04-03", "03.04.2026").Replace(semicolons),
		"american.csv":       with("1234.50", `"$1,234.50"`, "-27.80", "($27.80)", "2026-04-13", "4/13/2026", "2026-04-03", "4/3/2026"),
		"array.json":         "[" + strings.Join(objects, ",") + "]",
		"wrapped.json":       "\ufeff" + `{"items":[` + strings.Join(objects, ",") + `],"rejects":[]}`,
		"lines.jsonl":        strings.Join(objects, "\r\n\r\n"),
		"no extension":       strings.Join(objects, "\n"),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, parse(t, name, content, payments())) })
	}
}

func TestRefusalsNameThePlaceAndTheFix(t *testing.T) {
	const header = "order_id,payer,amount,due\n"
	for name, c := range map[string]struct{ content, want string }{
		"ambiguous amount.csv": {header + "A,x,1.234,2026-04-03\nB,x,5,2026-04-03", `row 2, column amount: "1.234" could be 1.234 or 1234; set items.format.decimal_mark`},
		"ambiguous date.csv":   {header + "A,x,1,03/04/2026", `row 2, column due: "03/04/2026" could be 2026-04-03 or 2026-03-04; set items.format.date_order`},
		"short year.csv":       {header + "A,x,1,13/04/26", "set items.format.date_order"},
		"two marks.csv":        {header + "A,x,1.50,2026-04-03\nB,x,\"1,50\",2026-04-03", `two notations, such as "1.50" and "1,50"`},
		"two orders.csv":       {header + "A,x,1,13/04/2026\nB,x,1,04/13/2026", "two notations"},
		"two currencies.csv":   {header + "A,x,$1,2026-04-03\nB,x,£1,2026-04-03", "row 3, column amount: the column mixes the currencies $ and £"},
		"rounding.csv":         {header + "A,x,0.125,2026-04-03", "more than 2 decimal places"},
		"bad amount.csv":       {header + "A,x,n/a,2026-04-03", `row 2, column amount: "n/a" is not an amount`},
		"no amount.csv":        {header + "A,x,,2026-04-03", "row 2, column amount: a decimal is missing"},
		"serial.csv":           {header + "A,x,1,46115", "count of days"},
		"time.csv":             {header + "A,x,1,2026-04-03T23:30Z", "set items.format.time_zone"},
		"shortened.csv":        {header + "1.9143E+18,x,1,2026-04-03", "row 2, column order_id: a spreadsheet has shortened"},
		"scientific.csv":       {header + "1.23E+09,x,1,2026-04-03", "row 2, column order_id: a spreadsheet has shortened"},
		"duplicate.csv":        {header + "Zoë,x,1,2026-04-03\n\nZoe\u0308 ,y,2,2026-04-03", `row 4, column order_id: duplicate key "Zoë", already used in row 2`},
		"look-alike.csv":       {header + "A 1,x,1,2026-04-03\nA\u00a01\u200b,x,1,2026-04-03", "duplicate key"},
		"nul.csv":              {header + "A,x\x00,1,2026-04-03", "row 2, column payer: \"x\\x00\" holds a NUL"},
		"no key.csv":           {header + ",x,1,2026-04-03", "row 2, column order_id: the key is empty"},
		"totals.csv":           {header + "A,x,1,2026-04-03\nTotal,,1,2026-04-03", "row 3, column order_id: \"Total\" looks like a totals row"},
		"missing column.csv":   {"order_id,payer,amuont,due\n", `row 1: missing column "amount" among ["order_id", "payer", "amuont", "due"]`},
		"twice.csv":            {"order_id,payer,amount,due,Amount\n", "columns 3 and 5 are both called"},
		"unquoted.csv":         {"due,order_id,amount,payer\n2026-04-03,A,1,200.00,\n", "row 2: it has 5 columns"},
		"unnamed.csv":          {"due,order_id,payer,amount,\n2026-04-03,A,x,1,200.00\n", "row 2: it has 5 columns"},
		"cut.csv":              {header + "A,x,12", "row 2: it has 3 of the 4 columns"},
		"open quote.csv":       {header + "A,\"x,1,2026-04-03\n", "row 2, column 2: a quote is opened and never closed"},
		"sorted.csv":           {"A,x,1,2026-04-03\n" + header, "row 1 looks like an item"},
		"joined.csv":           {clean + clean, "row 5 repeats the header"},
		"two encodings.csv":    {clean + "B,Zo\xeb,1,2026-04-03", "set items.format.encoding"},
		"cyrillic.csv":         {header + "A,\xc8\xe2\xe0\xed,1,2026-04-03", "row 2: the file is neither"},
		"empty.csv":            {"", "the file is empty"},
		"empty.json":           {" ", "the file is empty"},
		"cut.json":             {`[{"order_id":"A"`, "stops in the middle"},
		"syntax.json":          {"[\n{\"a\":1},\n]", "not valid JSON"},
		"deep.json":            {strings.Repeat("[", 100), "limit of 64 levels"},
		"twice.json":           {`{"order_id":"A","payer":"","amount":1,"amount":2,"due":"2026-04-03"}`, "both called"},
		"float key.json":       {`{"order_id":1.9143e18,"payer":"","amount":1,"due":"2026-04-03"}`, "item 1, column order_id: the number"},
		"huge.json":            {`{"order_id":"A","payer":"","amount":1e999999999,"due":"2026-04-03"}`, "has an exponent"},
		"nested.json":          {`{"order_id":"A","payer":{},"amount":1,"due":"2026-04-03"}`, "column payer: an array or object"},
	} {
		t.Run(name, func(t *testing.T) {
			rows, err := worklist.Parse(name, []byte(c.content), payments())
			require.ErrorContains(t, err, c.want)
			assert.True(t, strings.HasPrefix(err.Error(), name+": "), err)
			assert.Nil(t, rows)
		})
	}
}

func TestSettingsDecide(t *testing.T) {
	spec := payments()
	spec.Format = gate.FileFormat{DecimalMark: "comma", DateOrder: "mdy", Delimiter: ":", Encoding: "windows-1252", HeaderRow: 2}
	spec.Fields[2].Currency, spec.Fields[2].Column = "EUR", "Betrag"
	const content = "X:x:1:03/04/2026\norder_id:payer:betrag:due\nA:\xc3\xa9:\x801.234:03/04/26\n"
	row := parse(t, "a.csv", content, spec)[0]
	assert.Equal(t, []string{"Ã©", "1234.00", "2026-03-04"}, []string{row["payer"].Text, row["amount"].Text, row["due"].Text})

	_, err := worklist.Parse("a.csv", []byte(content+"B:x:12.50:03/04/26\n"), spec)
	require.ErrorContains(t, err, `row 4, column Betrag: "12.50" does not fit items.format.decimal_mark`)
	_, err = worklist.Parse("a.csv", []byte(content+"B:x:$1:03/04/26\n"), spec)
	require.ErrorContains(t, err, "is in $ but the field's currency is EUR")
}

func invoices() gate.Items {
	return gate.Items{Key: []string{"id"}, Fields: gate.Fields{
		{Name: "id", Type: gate.Text}, {Name: "urgent", Type: gate.Bool, Optional: true},
		{Name: "lines", Type: gate.List, Fields: gate.Fields{{Name: "count", Type: gate.Integer}, {Name: "price", Type: gate.Decimal, Optional: true}}},
	}}
}

func TestListsAndOptionalFields(t *testing.T) {
	rows := parse(t, "a.json", `[{"id":"A","urgent":true,"lines":[{"count":2,"price":1.5},{"count":3.0}]},{"id":"B","lines":[]}]`, invoices())
	assert.Equal(t, []string{"true", ""}, column(rows, "urgent"))
	assert.Equal(t, []string{"2", "3"}, column(rows[0]["lines"].Rows, "count"))
	assert.Equal(t, gate.Value{Type: gate.Decimal}, rows[0]["lines"].Rows[1]["price"])
	assert.Equal(t, rows, parse(t, "a.csv", "id;urgent;lines\nA;YES;"+`[{"count":2,"price":"1,50"},{"count":3}]`+"\nB;;[]\n", invoices()))

	_, err := worklist.Parse("a.json", []byte(`[{"id":"A","lines":[{"count":1},{"count":1.5}]}]`), invoices())
	require.ErrorContains(t, err, `a.json: item 1, lines entry 2, column count: "1.5" is not a whole number`)
}

func TestManyProblemsAreCutShort(t *testing.T) {
	_, err := worklist.Parse("a.csv", []byte(clean+strings.Repeat("B,x,bad,bad\n", 50)), payments())
	require.ErrorContains(t, err, "more problems")
	assert.Len(t, strings.Split(err.Error(), "\n"), 11)
}

func TestCSVSpectrum(t *testing.T) {
	corpus := os.Getenv("COUNTERSIGN_CORPUS")
	if corpus == "" {
		t.Skip("COUNTERSIGN_CORPUS is not set")
	}
	files, _ := filepath.Glob(filepath.Join(corpus, "csv-spectrum", "*.csv"))
	require.NotEmpty(t, files)
	for _, file := range files {
		answer, err := os.ReadFile(strings.TrimSuffix(file, ".csv") + ".json")
		require.NoError(t, err)
		var want []map[string]string
		require.NoError(t, json.Unmarshal(answer, &want))
		names := slices.Sorted(maps.Keys(want[0]))
		spec := gate.Items{Key: names[:1]}
		for _, name := range names {
			spec.Fields = append(spec.Fields, gate.Field{Name: name, Type: gate.Text})
		}
		rows, err := worklist.Read(file, spec)
		require.NoError(t, err)
		if content, _ := os.ReadFile(file); strings.Contains(file, "_crlf") && !strings.Contains(string(content), "\r") {
			// A checkout that converts line ends has taken the CRs that the answer expects.
			rows = parse(t, file, strings.ReplaceAll(string(content), "\n", "\r\n"), spec)
		}
		require.Len(t, rows, len(want), file)
		for i, row := range rows {
			for _, name := range names {
				assert.Equal(t, want[i][name], row[name].Text, file)
			}
		}
	}
}

// FuzzParse checks that whatever is accepted is complete and canonical.
func FuzzParse(f *testing.F) {
	f.Add(`[{"id":"A","urgent":true,"lines":[{"count":2,"price":1.5e0}]}]`)
	f.Add("{\"id\":1,\"lines\":[]}\n{\"id\":2,\"lines\":\"[]\"}")
	f.Add("id;lines\nA;[{\"count\":\"(1 000)\",\"price\":\"2,5 €\"}]\n")
	var check func(t *testing.T, fields gate.Fields, rows []gate.Row)
	check = func(t *testing.T, fields gate.Fields, rows []gate.Row) {
		for _, row := range rows {
			require.Len(t, row, len(fields))
			for _, field := range fields {
				if field.Type == gate.List {
					check(t, field.Fields, row[field.Name].Rows)
					continue
				}
				again, err := field.Parse(row[field.Name].Text)
				require.NoError(t, err)
				require.Equal(t, row[field.Name], again)
			}
		}
	}
	f.Fuzz(func(t *testing.T, content string) {
		if rows, err := worklist.Parse("items", []byte(content), invoices()); err == nil {
			check(t, invoices().Fields, rows)
		}
	})
}
