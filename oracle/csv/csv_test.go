package csv

import (
	"bytes"
	stdcsv "encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/oracletest"
)

type subject struct {
	*Oracle
	t    testing.TB
	path string
}

func open(t testing.TB, content string, c Config) subject {
	c.Path = filepath.Join(t.TempDir(), "results.csv")
	o, err := Open(c)
	require.NoError(t, err)
	s := subject{o, t, c.Path}
	s.write(content)
	return s
}

func (s subject) write(content string) {
	require.NoError(s.t, os.WriteFile(s.path, []byte(content), 0o600))
}

func (s subject) append(content string) {
	f, err := os.OpenFile(s.path, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(s.t, err)
	_, err = f.WriteString(content)
	require.NoError(s.t, err)
	require.NoError(s.t, f.Close())
}

func (s subject) find(where ...oracle.Term) []oracle.Record {
	s.t.Helper()
	found, err := s.Find(s.t.Context(), "", where)
	require.NoError(s.t, err)
	return found
}

func (s subject) refuses(message string, where ...oracle.Term) {
	s.t.Helper()
	_, err := s.Find(s.t.Context(), "", where)
	require.ErrorContains(s.t, err, message)
	assert.ErrorContains(s.t, err, "results.csv")
}

func id(text string) oracle.Term {
	return oracle.Term{Column: "order_id", Kind: oracle.Text, Text: text}
}

func amount(text string) oracle.Term {
	return oracle.Term{Column: "amount", Kind: oracle.Decimal, Text: text}
}

func orders(n int) string {
	var b strings.Builder
	b.WriteString("order_id,amount\n")
	for i := range n {
		fmt.Fprintf(&b, "ORDER-%06d,10.00\n", i)
	}
	return b.String()
}

func TestConformance(t *testing.T) {
	oracletest.Run(t, func(t *testing.T) oracletest.System {
		s := open(t, "id,value\n", Config{Key: []string{"id"}})
		rows := [][]string{{"id", "value"}}
		save := func() {
			var b bytes.Buffer
			require.NoError(t, stdcsv.NewWriter(&b).WriteAll(rows))
			s.write(b.String())
		}
		at := func(id string) int { return slices.IndexFunc(rows, func(r []string) bool { return r[0] == id }) }
		return oracletest.System{
			Oracle: s.Oracle, ID: "id", Value: "value",
			Insert: func(added ...oracletest.Row) {
				for _, r := range added {
					rows = append(rows, []string{r.ID, r.Value})
				}
				save()
			},
			Update: func(r oracletest.Row) { rows[at(r.ID)][1] = r.Value; save() },
			Delete: func(id string) { rows = slices.Delete(rows, at(id), at(id)+1); save() },
			Break:  func() func() { require.NoError(t, os.Remove(s.path)); return save },
		}
	})
}

func TestEveryFormGivesTheSameRecord(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("order_id\tamount\r\nZoë\t1234.50\r\n")
	require.NoError(t, err)
	for name, content := range map[string]string{
		"mark and quotes": "\ufeff\"order_id\",\"amount\"\r\n\"Zoë\",\"1,234.50\"\r\n",
		"UTF-16":          utf16,
		"Windows":         "sep=;\r\nOrder ID;Amount \r\nZo\xeb;1.234,50 \x80\r\n;\r\n",
		"title":           "Refunds, April\r\rorder_id;amount\r\rZoë;1234,5\r",
		"spaces":          "order_id, amount\nZoë, 1234.50",
	} {
		for _, key := range [][]string{nil, {"order_id"}} {
			t.Run(name, func(t *testing.T) {
				s := open(t, content, Config{Key: key})
				assert.Len(t, s.find(amount("1234.5"), id("Zoë")), 1)
				assert.Empty(t, s.find(amount("1.23450")))
				assert.Len(t, oracletest.ScanAll(t, s)[""], 1)
			})
		}
	}
}

func TestOtherEncodings(t *testing.T) {
	for _, c := range []struct{ label, written, text string }{{"windows-1250", "Dvo\xf8", "Dvoř"}, {"shift_jis", "\x95\x5c", "表"}} {
		s := open(t, "order_id,amount\n"+strings.Repeat(c.written+"-and-a-long-tail-to-pass-the-allowance,1\n", 1000), Config{Encoding: c.label})
		assert.Empty(t, s.find(id(c.text)))
		s.append(c.written + ",2\n")
		assert.Len(t, s.find(id(c.text), amount("2")), 1)
		s.append(c.written + ",3")
		s.refuses("has no line end", id(c.text))
	}
	warnings, err := open(t, "order_id,amount\nZo\xeb,1\n", Config{}).Warnings(t.Context())
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "the oracle's format.encoding")
}

func TestColumnsKeepTheWorkflowsSpelling(t *testing.T) {
	s := open(t, "ORDER ID,Net Amount,,Paid On,Paid On\n", Config{Key: []string{"orderId"}, Columns: []string{"Net Amount"}})
	surfaces, err := s.Surfaces(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"orderId", "Net Amount", "column_3", "paid_on", "paid_on_5"}, surfaces[0].Columns)

	open(t, "id,amount\n", Config{Key: []string{"order_id"}}).refuses(`key "order_id" is not among`)
	open(t, "order_id,Order ID\n", Config{Key: []string{"order_id"}}).refuses("both called")
}

func TestUndecidedNotation(t *testing.T) {
	const content = "order_id;amount;day\nA;1.234;03/04/2026\n"
	s := open(t, content, Config{})
	assert.Contains(t, s.find(id("A"))[0].Cell("day").Local.Problem, "format.date_order")
	s.refuses("row 2, column amount", amount("1234"))
	s.refuses("format.decimal_mark", amount("1.234"))
	assert.Empty(t, s.find(amount("7")))

	s.append("B;27,80;13/04/2026\n")
	assert.Len(t, s.find(amount("1234"), oracle.Term{Column: "day", Kind: oracle.Date, Text: "2026-04-03"}), 1)
	assert.Empty(t, s.find(amount("1.234")))

	assert.Len(t, open(t, content, Config{DecimalMark: "point"}).find(amount("1.234")), 1)
	open(t, "order_id,amount\nA,$5.00\nB,€5.00\n", Config{}).refuses("mixes the currencies", amount("5"))
}

func TestARowCutAnywhereIsUnreadable(t *testing.T) {
	const row = "\"Zoë, A\",1200.00\n"
	for _, rows := range []int{0, 3000} {
		s := open(t, orders(rows), Config{})
		s.find(id("A"))
		for cut := range len(row) - 1 {
			s.append(row[cut : cut+1])
			s.refuses(fmt.Sprintf("row %d", rows+2), id("A"))
			require.Error(t, s.Scan(t.Context(), func(oracle.Surface) func(oracle.Record) { return nil }))
		}
		s.append("\n")
		assert.Len(t, s.find(id("Zoë, A"), amount("1200")), 1)
	}
	open(t, "order_id,amount\nA\nB,1\n", Config{}).refuses("cut off")
	open(t, "", Config{}).refuses("empty")
}

func TestAFileThatNeverEndsItsLastRow(t *testing.T) {
	s := open(t, "order_id,amount\nA,1.00", Config{})
	warnings, err := s.Warnings(t.Context())
	require.NoError(t, err)
	assert.Len(t, warnings, 1)
	s.append("\nB,2.00")
	assert.Len(t, s.find(id("B"), amount("2")), 1)
}

func TestFindInALargeFileSeesEveryKindOfChange(t *testing.T) {
	content := orders(6000)
	edited := strings.Replace(content, "ORDER-003000,10.00", "ORDER-003000,99.00", 1)
	start := func(t *testing.T) subject {
		s := open(t, content, Config{})
		require.Len(t, s.find(id("ORDER-003000"), amount("10")), 1)
		return s
	}
	for name, change := range map[string]func(subject){
		"edited":              func(s subject) { s.write(edited) },
		"edited and appended": func(s subject) { s.write(edited + "X,1.00\n") },
		"truncated":           func(s subject) { s.write(orders(2000)) },
		"replaced": func(s subject) {
			require.NoError(s.t, os.WriteFile(s.path+".new", []byte(edited), 0o600))
			require.NoError(s.t, os.Rename(s.path+".new", s.path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			change(s)
			assert.Empty(t, s.find(id("ORDER-003000"), amount("10")))
		})
	}
	t.Run("an edit behind an append shows in bounded time", func(t *testing.T) {
		s := start(t)
		s.write(edited + "X,1.00\n")
		for range len(content) / readAllowance {
			s.find(id("X"))
		}
		assert.Len(t, s.find(amount("99")), 1)
	})
	t.Run("and in the next scan", func(t *testing.T) {
		s := start(t)
		s.write(edited + "X,1.00\n")
		assert.Equal(t, "99.00", oracletest.ScanAll(t, s)[""][3000].Cell("amount").Text)
	})
}

func TestFindReadsABoundedShareOfAGrowingFile(t *testing.T) {
	s := open(t, orders(20_000), Config{})
	s.find(id("none"))
	s.file.bytesRead = 0
	const writes = 100
	for i := range writes {
		s.append(fmt.Sprintf("NEW-%d,1.00\n", i))
		require.Len(t, s.find(id(fmt.Sprint("NEW-", i))), 1)
	}
	assert.Less(t, s.file.bytesRead/writes, readAllowance+3*edge)
}

// FuzzAppend checks that reading a file in two steps equals reading it at once.
func FuzzAppend(f *testing.F) {
	f.Add("A,1\r", "\nB,2\n")
	f.Add("\"A\n", "B\",2\n")
	f.Add("Zo\xeb,1\n", "Zoë,2\n")
	f.Add("A,1,\n", "B,2\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		scan := func(s subject) (rows []oracle.Record, failed bool) {
			s.file.endsRows = true
			err := s.Scan(t.Context(), func(oracle.Surface) func(oracle.Record) {
				return func(r oracle.Record) { rows = append(rows, slices.Clone(r)) }
			})
			return rows, err != nil
		}
		stepwise := open(t, orders(120)+first, Config{})
		scan(stepwise)
		stepwise.append(second)
		got, gotFailed := scan(stepwise)
		want, wantFailed := scan(open(t, orders(120)+first+second, Config{}))
		require.Equal(t, wantFailed, gotFailed)
		require.Equal(t, want, got)
	})
}

func BenchmarkAppendAndFind(b *testing.B) {
	for _, rows := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			s := open(b, orders(rows), Config{})
			s.find(id("ORDER-000000"))
			for i := 0; b.Loop(); i++ {
				s.append(fmt.Sprintf("NEW-%d,1.00\n", i))
				s.find(id(fmt.Sprint("NEW-", i)))
			}
		})
	}
}
