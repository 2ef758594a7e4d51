package worklist_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/worklist"
)

func TestTotalsAreRefused(t *testing.T) {
	spec, err := specOf(idAmount)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		rows    string
		refused []int
	}{
		"subtotals":      {"B-1,Acme,100 B-2,Acme,50 Acme_Total,,150 B-3,Bolt,20 Bolt_Total,,20", []int{4, 6}},
		"unknown words":  {"B-1,Acme,100 B-2,Acme,50 Vahesumm,,150 B-3,Bolt,20 B-4,Bolt,1 Vahe,,21 Kokku,,171", []int{4, 7, 8}},
		"one group":      {"B-1,Acme,100 B-2,Acme,50 Vahe,Acme,150 Kokku,Acme,150", []int{4, 5}},
		"no blank":       {"B-1,Acme,100 B-2,Acme,50 Jumlah,Acme,150", []int{4}},
		"ledger":         {"Opening,x,0 P-1,x,100 P-2,x,50 Total,x,150 Closing_(Opening_+_Total),x,150", []int{5, 6}},
		"balances":       {"Start,x,1000 P-1,x,-100 P-2,x,-50 End,x,850", []int{2, 5}},
		"paid out":       {"Before,x,1000 P-1,x,100 P-2,x,50 After,x,850", []int{2, 5}},
		"daily balances": {"P-1,x,10 P-2,x,5 Monday,,15 P-3,x,7 P-4,x,2 Tuesday,,24", []int{4, 7}},
		"on top":         {"Everything,,150 B-1,Acme,100 B-2,Acme,50", []int{2}},
		"balancing":      {"B-1,Acme,100 B-2,Acme,50 Contra,,-150", []int{4}},
		"numbered":       {"19001,Acme,100 19002,Acme,50 Account_4711,,150", []int{4}},
		"each side":      {"P-1,x,-500 P-2,x,200 P-3,x,-50 P-4,x,20 Paid,,-550 Received,,220", []int{6, 7}},
		"names as keys":  {"Ann,x,100 Bob,x,50 Summa,x,150 Cy,x,7", []int{4}},
	} {
		t.Run(name, func(t *testing.T) {
			content := "id,vendor,amount\n" + strings.NewReplacer(" ", "\n", "_", " ").Replace(c.rows) + "\n"
			_, err := worklist.Parse("a.csv", []byte(content), spec)
			require.ErrorContains(t, err, "items.format.skip_rows")
			problems := strings.Split(err.Error(), "\n")
			require.Len(t, problems, len(c.refused), err)
			for i, row := range c.refused {
				assert.Contains(t, problems[i], fmt.Sprintf("row %d, column id", row))
			}
		})
	}
}

func TestWhatOnlyResemblesATotalIsPayable(t *testing.T) {
	const two, read = "id,vendor,amount\nB-1,Acme,100\nB-2,Acme,50\n", "B-1|100.00 / B-2|50.00 / "
	checkExports(t, map[string]export{
		"a third for their sum": {items: idAmount, content: two + "B-3,Acme,150\n", want: read + "B-3|150.00"},
		"a key without digits":  {items: idAmount, content: two + "RENT,Acme,70\n", want: read + "RENT|70.00"},
		"a vendor called Total": {items: idAmount, content: two + "B-3,Total,150\n", want: read + "B-3|150.00", warning: "an item: row 4"},
		"an empty cell":         {items: idAmount, content: two + "B-3,,150\n", want: read + "B-3|150.00", warning: "no_totals"},
		"a balance alone": {items: idAmount, content: two + "Closing balance,,999\n",
			want: read + "Closing balance|999.00", warning: "row 4"},
		"one price": {items: idAmount, content: "id,amount,memo\nA-1,5,x\nA-2,5,x\nRENT,5,\nA-3,5,x\n",
			want: "A-1|5.00 / A-2|5.00 / RENT|5.00 / A-3|5.00"},
		"few prices": {items: idAmount, content: "id,amount\nA-1,5\nA-2,5\nRENT,10\nA-3,10\nA-4,10\n",
			want: "A-1|5.00 / A-2|5.00 / RENT|10.00 / A-3|10.00 / A-4|10.00"},
		"names": {items: idAmount, content: "id,amount\nAnn,1\nBob,2\nKokku,3\n",
			want: "Ann|1.00 / Bob|2.00 / Kokku|3.00", warning: "row 4"},
		"one side, like the rest": {items: idAmount, content: "id,amount\n1,-1\n2,-2\n3,-4\n4,-8\n5,-15\n6,99\n",
			want: "1|-1.00 / 2|-2.00 / 3|-4.00 / 4|-8.00 / 5|-15.00 / 6|99.00", warning: "an item: row 6"},
		"said to be an item": {items: idAmount + ", format: {no_totals: true}", content: two + "Total,,150\n",
			want: read + "Total|150.00"},
		"left out": {items: idAmount + ", format: {skip_rows: Total}", content: two + "Total,,150\nB-3,x,1\n",
			want: read + "B-3|1.00"},
	})
}

// Round amounts add up to one another all the time, and vendors number their invoices as they like.
func TestOrdinaryWorklistsAreNotTakenForTotals(t *testing.T) {
	t.Run("invoices", func(t *testing.T) { checkOrdinaryWorklists(t, 1) })
	t.Run("debits and credits", func(t *testing.T) { checkOrdinaryWorklists(t, -50) })
}

func checkOrdinaryWorklists(t *testing.T, leastTens int) {
	spec, err := specOf(idAmount)
	require.NoError(t, err)
	random, path := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "a.csv")
	refused, warned := 0, 0
	const files = 100
	for range files {
		content := "id,amount,memo\n"
		for i := range 5 + random.IntN(60) {
			form := []string{"INV-%d", "INV-%d", "2026/%d", "R%d"}[random.IntN(4)]
			content += fmt.Sprintf(form+",%d,%s\n", i, 10*(leastTens+random.IntN(100)), []string{"", "rent", "goods"}[random.IntN(3)])
		}
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		if list, err := worklist.Load(path, spec); err != nil {
			refused++
		} else if list.Warnings != nil {
			warned++
		}
	}
	assert.Zero(t, refused)
	assert.LessOrEqual(t, warned, files/20)
}

// BenchmarkBankExport reads the most rows allowed, with all the signs that the search for totals must weigh.
func BenchmarkBankExport(b *testing.B) {
	spec, err := specOf("key: [id], fields: {id: text, date: date, amount: decimal, payee: text}")
	require.NoError(b, err)
	random, data := rand.New(rand.NewPCG(1, 2)), []byte("id;date;amount;payee;memo\n")
	for i := range 250_000 {
		data = fmt.Appendf(data, "T-%d;%02d.03.2026;%d,%02d;Paper Mill Ltd;%s\n",
			i, 1+i%28, random.IntN(2000)-1000, i%100, []string{"", "Balance of invoice 7", "Rent"}[random.IntN(3)])
	}
	b.ReportAllocs()
	for b.Loop() {
		_, err := worklist.Parse("export.csv", data, spec)
		require.NoError(b, err)
	}
}
