package propose_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/propose"
)

func lines(rows ...string) []propose.List {
	list := propose.List{Expr: "item.lines"}
	for _, row := range rows {
		text, amount, _ := strings.Cut(row, "|")
		list.Rows = append(list.Rows, []propose.Value{
			{Expr: "text", Kind: oracle.Text, Text: text}, {Expr: "net", Kind: oracle.Decimal, Text: amount},
		})
	}
	return []propose.List{list}
}

var reference = []propose.Value{{Expr: "item.ref", Text: "B-7", Key: true}}

func TestANewParentsKeyIsNeverAConstant(t *testing.T) {
	for name, child := range map[string]struct{ column, schema string }{
		"named in one word": {column: "bill_id"},
		"by value":          {column: "document_id"},
		"PostgreSQL":        {"doc", "id bigint\nFOREIGN KEY (doc) REFERENCES app_vendorbill(id) DEFERRABLE"},
		"SQLite":            {"doc", `CREATE TABLE x ("id" integer, "n" decimal(5, 2), "doc" bigint REFERENCES "app_vendorbill" ("id"))`},
		"MySQL":             {"doc", "CREATE TABLE x (`doc` int, CONSTRAINT `c` FOREIGN KEY (`doc`) REFERENCES `app_vendorbill` (`id`))"},
		"misleading name":   {"hold_id", "FOREIGN KEY (hold_id) REFERENCES public.app_vendorbill(id)"},
	} {
		t.Run(name, func(t *testing.T) {
			// In a new database every key is 1.
			approvals := table("app_approval", "id|"+child.column+"|state", "1|1|pending")
			approvals.Surface.Schema = child.schema
			p := propose.Write(propose.Observation{Values: reference, After: propose.State{
				approvals, table("app_hold", "id|bill_id", "1|1"), table("app_vendorbill", "id|ref|updated_by_id", "1|B-7|1"),
			}})
			require.Len(t, p.Effects, 3)
			assert.Equal(t, "vendorbill", p.Effects[0].As)
			assert.Equal(t, []propose.Pair{{Column: "updated_by_id", Value: "1"}}, p.Effects[0].Has)
			assert.Equal(t, []propose.Pair{{Column: child.column, Value: "${vendorbill.id}"}}, p.Effects[1].Where)
			assert.Equal(t, []propose.Pair{{Column: "bill_id", Value: "${vendorbill.id}"}}, p.Effects[2].Where)
		})
	}
}

func TestAKeyOfSeveralNewRecordsIsLeftOpen(t *testing.T) {
	p := propose.Write(propose.Observation{Values: reference, After: propose.State{
		table("bills", "id|ref", "4|B-7"), table("orders", "id|ref", "4|B-7"), table("notes", "id|document_id|ref", "9|4|B-7"),
	}})
	assert.Equal(t, []string{"document_id"}, p.Effects[2].Any)
	assert.Contains(t, p.Notes, "db.notes.document_id holds the key of one of several new records; say which")
}

func TestTheRowsOfAListFoldIntoOneEffect(t *testing.T) {
	p := propose.Write(propose.Observation{
		Values: reference, Lists: lines("Paper|10.50", "Toner|120.00", "Paper|10.50"), Identified: true,
		After: propose.State{
			table("bills", "id|ref|total", "120|B-7|141"),
			table("rows", "id|bill_id|position|label|amount|unit", "5|120|2|Toner|120|each", "6|120|1|Paper|10.5|each", "7|120|3|Paper|10.5|each"),
			table("signatures", "id|bill_id|state", "1|120|open", "2|120|open"),
		},
	})
	_, effects, _ := strings.Cut(string(p.StepYAML()), "effects:\n")
	assert.Equal(t, `  - insert: db.bills
    where: {ref: "${item.ref}"}
    has: {total: "${sum(item.lines.map(l, l.net))}"}
    as: bill
  - insert: db.rows
    for_each: "${item.lines}"
    each: line
    where: {bill_id: "${bill.id}", label: "${line.text}"}
    has: {amount: "${line.net}", unit: each}
    any: [position]
  - insert: db.signatures
    where: {bill_id: "${bill.id}", state: open}
  - insert: db.signatures
    where: {bill_id: "${bill.id}", state: open}
`, effects)
}

func TestAListsOnlyRowIsToldFromItsTotal(t *testing.T) {
	p := propose.Write(propose.Observation{Values: reference, Lists: lines("Paper|10.50"), After: propose.State{
		table("bills", "id|ref|title|total", "3|B-7|Paper|10.5"),
		table("instalments", "id|bill_id|amount", "8|3|10.5"),
		table("rows", "id|bill_id|label|amount", "5|3|Paper|10.5"),
	}})
	require.Len(t, p.Effects, 3)
	assert.Equal(t, []string{"", "", "${item.lines}"}, []string{p.Effects[0].ForEach, p.Effects[1].ForEach, p.Effects[2].ForEach})
	assert.Contains(t, strings.Join(p.Notes, "\n"), "item.lines had one row")
}
