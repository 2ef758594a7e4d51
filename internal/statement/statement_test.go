package statement

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// read names the files 1, 2 and so on. It requires that no two items share an id.
func read(t testing.TB, options Options, files ...string) Result {
	r := newReader(t.Context(), options)
	for i, file := range files {
		require.NoError(t, r.file(strconv.Itoa(i+1), strings.NewReader(file), int64(len(file))))
	}
	result := r.finish()
	require.Len(t, slices.Compact(ids(result)), len(result.Items))
	return result
}

func each(result Result, show func(*Item) string) (shown []string) {
	for _, item := range result.Items {
		shown = append(shown, show(item))
	}
	return shown
}

func amountOf(i *Item) string { return i.Amount }

func ids(result Result) []string {
	return slices.Sorted(slices.Values(each(result, func(i *Item) string { return i.ID })))
}

func reasons(result Result) string { return fmt.Sprint(result.Rejects) }

func TestBalancesMustAddUp(t *testing.T) {
	const secondPage = "<StmtPgntn><PgNb>2</PgNb><LastPgInd>true</LastPgInd></StmtPgntn>"
	for want, file := range map[string]string{
		"of 1000.00 EUR and entries of -100.00 come to 900.00, but the closing balance is 900.01": edit(mt940Sample(), "900,00", "900,01"),
		"closing balance is -900.00":  edit(mt940Sample(), "62F:C", "62F:D"),
		"closing balance is 50.50":    edit(camtSample(), euros("-50.5"), euros("50.5")),
		"closing balance is 7.00":     camt(bal("PRCD", "1"), bal("ITBD", "7"), ntry("5", "")),
		"closing balance is 8.00":     camt(secondPage, bal("ITBD", "1"), bal("CLBD", "8"), ntry("5", "")),
		"amounts in USD, but no":      edit(camtSample(), `EUR">100`, `USD">100`, euros("-50.5"), euros("50")),
		"opens in EUR, but has no cl": edit(camtSample(), `EUR">50.5`, `USD">50.5`),
	} {
		result := read(t, Options{}, file)
		assert.Empty(t, result.Items, want)
		assert.Contains(t, reasons(result), want)
		assert.Contains(t, reasons(result), "--allow-unbalanced")

		result = read(t, Options{AllowUnbalanced: true}, file)
		assert.Len(t, result.Items, 1)
		assert.Contains(t, fmt.Sprint(result.Warnings), want)
	}
	result := read(t, Options{}, camt(bal("CLBD", "850"), ntry("5", "")))
	assert.Len(t, result.Items, 1)
	assert.Contains(t, fmt.Sprint(result.Warnings), "lacks an opening or a closing balance")
}

func TestIDsSurviveOverlap(t *testing.T) {
	const twelfth, fee, refund, fourteenth = ":61:260312D1,NTRF", ":61:260313D5,NCHG\n:86:Fee", ":61:260313C5,NCHG", ":61:260314D2,NTRF"
	whole := mt940("100,", "87,", twelfth, fee, fee, fourteenth)
	secondPage := func(file string) string { return edit(file, ":60F:", ":60M:", ":1/1", ":1/2") }
	for name, c := range map[string]struct {
		whole string
		parts []string
	}{
		"overlapping days": {whole, []string{mt940("100,", "89,", twelfth, fee, fee), edit(mt940("99,", "87,", fee, fee, fourteenth), "S1", "S2")}},
		"intraday":         {whole, []string{mt940("99,", "94,", fee), whole}},
		"a second copy":    {whole, []string{whole, whole}},
		"two statements of a day": {
			whole, []string{mt940("100,", "94,", twelfth, fee), edit(mt940("94,", "87,", fee, fourteenth), ":1/1", ":2/1")},
		},
		"pages, and a copy of one": {mt940("0,", "0,", fee, refund, fee, refund), []string{
			edit(mt940("0,", "0,", fee, refund), ":62F:", ":62M:"),
			secondPage(mt940("0,", "0,", fee, refund)), secondPage(mt940("0,", "0,", fee, refund)),
		}},
		"an account that is swept to zero": {
			mt940("1,", "0,", twelfth, fee, refund), []string{mt940("1,", "0,", twelfth, fee, refund), mt940("0,", "0,", fee, refund)},
		},
	} {
		want := ids(read(t, Options{}, c.whole))
		require.Len(t, want, strings.Count(c.whole, ":61:"), name)
		assert.Equal(t, want, ids(read(t, Options{}, c.parts...)), name)
		slices.Reverse(c.parts)
		assert.Equal(t, want, ids(read(t, Options{}, c.parts...)), name)
		for _, part := range c.parts {
			assert.Subset(t, want, ids(read(t, Options{}, part)), name)
		}
	}
	assert.Len(t, read(t, Options{}, whole, edit(whole, "202051", "202052")).Items, 8, "another account")
}

func TestTheBanksReferenceIdentifiesAnEntry(t *testing.T) {
	sum := camt(ntry("-150", bankRef("B-1")))
	details := notification(ntry("-150", bankRef("B-1"), endToEnd("P-1")+txAmt("100"), endToEnd("P-2")+txAmt("50")))
	result := read(t, Options{}, sum, details)
	assert.Equal(t, []string{"-100.00", "-50.00"}, each(result, amountOf))
	assert.Equal(t, read(t, Options{}, sum).Items[0].ID, result.Items[1].EntryID)
	assert.Contains(t, result.Warnings, "2: entries that are also in another statement are listed once: 1")

	payment := func(ref, id string) string { return notification(ntry("5", bankRef(ref), endToEnd(id))) }
	assert.Len(t, read(t, Options{}, payment("B-1", "P-1"), payment("B-2", "P-1")).Items, 2)
	result = read(t, Options{}, camt(ntry("5", bankRef("B-1"))), payment("B-1", "P-1"))
	assert.Equal(t, []string{"P-1"}, each(result, func(i *Item) string { return i.EndToEndID }))
	assert.Contains(t, reasons(read(t, Options{}, payment("B-1", "P-1"), payment("B-1", "P-2"))), "as has a different payment in 1")
}

func TestLimits(t *testing.T) {
	r := newReader(t.Context(), Options{})
	require.NoError(t, r.file("a", strings.NewReader(camtSample()), maxCamtBytes+1))
	require.NoError(t, r.file("b", strings.NewReader(mt940Sample()), maxMT940Bytes+1))
	assert.Regexp(t, "limit of 1024 MB.*limit of 128 MB", reasons(r.result))
	for _, file := range []string{camtSample(), mt940Sample()} {
		r.counts.transactions = maxTransactions
		require.ErrorIs(t, r.file("c", strings.NewReader(file), 0), errTooMany)
	}
}

func TestIs(t *testing.T) {
	assert.True(t, Is([]byte("940\r\n"+edit(mt940Sample(), "\n", "\r\n"))))
	assert.False(t, Is([]byte("id,memo\n1,<BkToCstmrStmt>\n2,\""+mt940Sample()+"\"")))
}

func TestCorpus(t *testing.T) {
	corpus := os.Getenv("COUNTERSIGN_CORPUS")
	if corpus == "" {
		t.Skip("COUNTERSIGN_CORPUS is not set")
	}
	for name, want := range map[string]struct {
		items      int
		sum        string
		unbalanced bool
	}{
		"camt/camt052.v2.xml":                 {1, "-200000.00", false},
		"camt/camt053.v2.minimal.xml":         {1, "8.85", true},
		"camt/camt053.v2.multi.statement.xml": {2, "1.85", false},
		"camt/camt053.v8.xml":                 {1, "8.85", true},
		"camt/camt054.v4.xml":                 {1, "-200000.00", false},
		"mt940/mBank-mt940.sta":               {3, "0.03", false},
		"mt940/sberbank-171011_01234945.sta":  {3, "-9437.00", false},
		"mt940/betterplace-sepa_mt9401.sta":   {97, "-9269135.90", false},
		"mt940/jejik-abnamro.sta":             {10, "-345.93", true},
	} {
		data, err := os.ReadFile(filepath.Join(corpus, name))
		require.NoError(t, err)
		assert.True(t, Is(data), name)
		assert.Equal(t, want.unbalanced, len(read(t, Options{}, string(data)).Rejects) > 0, name)
		result := read(t, Options{AllowUnbalanced: true}, string(data))
		assert.Empty(t, result.Rejects, name)
		assert.Len(t, result.Items, want.items, name)
		var sum decimal.Decimal
		for _, item := range result.Items {
			sum = sum.Add(decimal.RequireFromString(item.Amount))
		}
		assert.Equal(t, want.sum, money(sum), name)
	}
}

// fuzz checks that items are well formed, and that a second copy of a file adds none.
func fuzz(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		result := read(t, Options{AllowUnbalanced: true}, file)
		for _, i := range result.Items {
			require.Regexp(t, `^-?\d+\.\d\d+ [A-Z]{3} (\d{4}-\d\d-\d\d){1,2}$`, i.Amount+" "+i.Currency+" "+i.BookingDate+i.ValueDate)
		}
		require.Equal(t, ids(result), ids(read(t, Options{AllowUnbalanced: true}, file, file)))
	})
}

func FuzzCamt(f *testing.F) {
	fuzz(f, camtSample(), notification(ntry("-150", "", txAmt("100"), euros("-50")), ntry("1", "<RvslInd>1</RvslInd>", toHarbour)))
}

func FuzzMT940(f *testing.F) {
	fuzz(f, mt940Sample()+mt940Sample(), mt940("1,", "0,", ":61:2602300302RCR1,NTRFA//B\nC", ":86:177?00A?20EREF+1?21SVWZ+2?301?312?32N",
		":61:260313C0,S051", ":86:/EREF/1//CNTP/2/3/4//ORDP//NAME/5/REMI/STRD/CUR/6/", ":61:260313C0,S051", ":NS:01A\n15B"))
}

// BenchmarkRead100000CamtEntries has entries as a German bank writes them, of 1 kB each.
// MB-peak is all the memory that the process took from the system, so run it alone.
func BenchmarkRead100000CamtEntries(b *testing.B) {
	const entries = 100_000
	const code = "<BkTxCd><Domn><Cd>PMNT</Cd><Fmly><Cd>ICDT</Cd><SubFmlyCd>ESCT</SubFmlyCd></Fmly></Domn></BkTxCd>"
	const agents = "<RltdAgts><CdtrAgt><FinInstnId><BIC>COBADEFFXXX</BIC></FinInstnId></CdtrAgt></RltdAgts>"
	one := ntry("-12.34", "<ValDt><Dt>2026-03-13</Dt></ValDt>"+bankRef("2026031300#")+code, endToEnd("PAY-2026-#")+txAmt("12.34")+code+
		toHarbour+agents+"<RmtInf><Ustrd>Invoice HT-# of 1 March 2026, customer 4711, less 2 per cent</Ustrd></RmtInf>")
	head, tail, _ := strings.Cut(camt(bal("OPBD", "1234000"), bal("CLBD", "0"), "#"), "#")
	file, err := os.Create(filepath.Join(b.TempDir(), "camt.xml"))
	require.NoError(b, err)
	w := bufio.NewWriter(file)
	fmt.Fprint(w, head)
	for i := range entries {
		fmt.Fprintln(w, strings.ReplaceAll(one, "#", strconv.Itoa(i)))
	}
	fmt.Fprint(w, tail)
	require.NoError(b, w.Flush())
	require.NoError(b, file.Close())
	b.SetBytes(int64(len(one)) * entries)
	for b.Loop() {
		result, err := Read(b.Context(), []string{file.Name()}, Options{})
		require.NoError(b, err)
		require.Equal(b, entries, len(result.Items))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys>>20), "MB-peak")
}
