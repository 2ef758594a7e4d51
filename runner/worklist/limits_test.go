package worklist_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/worklist"
)

func idAnd(more ...gate.Field) gate.Items {
	return gate.Items{Key: []string{"id"}, Fields: append(gate.Fields{{Name: "id", Type: gate.Text}}, more...)}
}

func optionalFields(n int) (fields gate.Fields) {
	for i := range n {
		fields = append(fields, gate.Field{Name: fmt.Sprint("f", i), Type: gate.Text, Optional: true})
	}
	return fields
}

func textForms(rows int) map[string]string {
	array := "[" + strings.Repeat(`{"id":1},`, rows-1) + `{"id":1}]`
	return map[string]string{
		"rows.csv":     "id\n" + strings.Repeat("1\n", rows),
		"lines.jsonl":  strings.Repeat(`{"id":1}`+"\n", rows),
		"array.json":   array,
		"wrapped.json": `{"items":` + array + "}",
	}
}

func TestTooManyRowsAreRefusedInEveryForm(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads a million rows")
	}
	const rows = 250_001
	book := excelize.NewFile()
	stream, err := book.NewStreamWriter("Sheet1")
	require.NoError(t, err)
	require.NoError(t, stream.SetRow("A1", []any{"id"}))
	for i := range rows {
		require.NoError(t, stream.SetRow(fmt.Sprint("A", i+2), []any{1}))
	}
	require.NoError(t, stream.Flush())
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)

	files := textForms(rows)
	files["book.xlsx"] = saved.String()
	for name, text := range files {
		_, err := worklist.Parse(name, []byte(text), idAnd())
		require.ErrorContains(t, err, "limit of 250000 rows; split the file", name)
	}
}

func TestDeclaredFieldsCountEvenWhereTheFileLacksThem(t *testing.T) {
	const want = "limit of 3000000 values of declared fields"
	for name, text := range textForms(5000) {
		_, err := worklist.Parse(name, []byte(text), idAnd(optionalFields(1000)...))
		require.ErrorContains(t, err, want, name)
	}
	list := "[" + strings.Repeat("{},", 5000) + "{}]"
	for name, text := range map[string]string{"list.json": `{"id":1,"lines":` + list + "}", "list.csv": "id;lines\n1;" + list + "\n"} {
		_, err := worklist.Parse(name, []byte(text), idAnd(gate.Field{Name: "lines", Type: gate.List, Fields: optionalFields(1000)}))
		require.ErrorContains(t, err, want, name)
	}
}

func BenchmarkRefuseAMillionRows(b *testing.B) {
	for name, text := range textForms(1_000_000) {
		data := []byte(text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := worklist.Parse(name, data, idAnd())
				require.ErrorContains(b, err, "limit of 250000 rows")
			}
		})
	}
}
