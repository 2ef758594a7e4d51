package table

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadNumber(t *testing.T) {
	for _, c := range []struct{ text, point, comma, sign string }{
		{"12", "12", "12", ""},
		{"1.200,-", "", "1200", ""},
		{"27,80", "", "27.80", ""},
		{"1.234,56", "", "1234.56", ""},
		{"1,234.56", "1234.56", "", ""},
		{"1.234", "1.234", "1234", ""},
		{"1,234", "1234", "1.234", ""},
		{"0.123", "0.123", "", ""},
		{"1234,567", "", "1234.567", ""},
		{"1.234.567", "", "1234567", ""},
		{"12,34,567.00", "1234567.00", "", ""},
		{"1’234.50", "1234.50", "", ""},
		{"1\u202f234,5", "", "1234.5", ""},
		{".5", "0.5", "", ""},
		{"(12.50)", "-12.50", "", ""},
		{"12.50-", "-12.50", "", ""},
		{"−12.50", "-12.50", "", ""},
		{"\u201112.50", "-12.50", "", ""},
		{"+１２．５", "12.5", "", ""},
		{"1.25e1", "12.5", "", ""},
		{"($1,200.00)", "-1200.00", "", "$"},
		{"$ (5.00)", "-5.00", "", "$"},
		{"$.50", "0.50", "", "$"},
		{"-€5,00", "", "-5.00", "€"},
		{"5,00- EUR", "", "-5.00", "EUR"},
		{"Fr.12.50", "12.50", "", "Fr."},
		{"$5.00 CAD", "5.00", "", "CAD"},
	} {
		r, sign := ReadNumber(c.text)
		assert.Equal(t, Readings{c.point, c.comma}, r, c.text)
		assert.Equal(t, c.sign, sign, c.text)
	}
	for _, text := range strings.Split("|-|NaN|12,5,-|12,-5|12,---|12.|1,2,3|1.2.3|12 50|1,23.45|1.234.56|--5|(-5)|(5|5)|-5-|5%|5k|5 CR|ca. 5|€5 USD|0x10|1_000|1.9143E+18|1.23E+03|1e999|\u00ad5|5-6", "|") {
		r, _ := ReadNumber(text)
		assert.False(t, r.Valid(), "%q was read as %q", text, r)
	}
}

func TestReadDate(t *testing.T) {
	const day = "2026-04-03"
	for _, text := range []string{
		day, "2026/4/3", "20260403", "3 Apr 2026", "03-APR-2026", "April 3rd, 2026", "3. April 2026", "3 avril 2026",
		"2026-04-03T00:00:00Z", "2026-04-03 00:00",
		"Fri, 3 Apr 2026", "Friday, April 3, 2026", "Fr., 3. April 2026", "vendredi 3 avril 2026",
	} {
		assert.Equal(t, Readings{day, day}, ReadDate(text, ""), text)
	}
	assert.Equal(t, Readings{day, "2026-03-04"}, ReadDate("03/04/2026", ""))
	assert.Equal(t, Readings{"2026-04-13", ""}, ReadDate("13.4.2026", ""))
	assert.Equal(t, day, ReadDate("03.04.26", "dmy")[0])
	assert.Equal(t, day, ReadDate("20260403", "dmy")[0])
	assert.Equal(t, day, ReadDate("04032026", "mdy")[1])
	assert.Equal(t, Readings{day, day}, ReadDate("26-04-03", "ymd"))
	for _, text := range []string{"03/04/26", "31/02/2026", "46115", "2026-04-03 12:00", "2026-04-03T00:00:00+02:00", "3/4", "3/4-2026", "3 Foo 2026"} {
		assert.False(t, ReadDate(text, "").Valid(), text)
	}
}

func TestMonthNames(t *testing.T) {
	for _, text := range []string{
		"29 maart 2026", "29-mrt-2026", "29 de marzo de 2026", "29 de março de 2026", "29 marzo 2026", "29. marts 2026", "29 marca 2026 r.",
		"29. března 2026", "29. maaliskuuta 2026", "2026. március 29.", "29 martie 2026",
		"29/Mar/2026", "Mar-29-2026", "29. Ma\u0308rz 2026",
	} {
		assert.Equal(t, Readings{"2026-03-29", "2026-03-29"}, ReadDate(text, ""), text)
	}
	for line := range strings.Lines(strings.TrimSpace(monthNames)) {
		year := strings.Fields(line)[1:]
		require.Len(t, year, 12, line)
		for i, spellings := range year {
			for name := range strings.SplitSeq(spellings, "/") {
				assert.Equal(t, strconv.Itoa(i+1), month(name), "two languages disagree on %s", name)
			}
		}
	}
}

func TestComposeKeepsSingleCharacters(t *testing.T) {
	assert.Equal(t, "Zoë \ufa19", Compose("Zoe\u0308 \ufa19"))
}

// FuzzNotation checks that a reading is plain, and has exactly the digits written.
func FuzzNotation(f *testing.F) {
	for _, seed := range []string{"(1.234,56 €)", "12,34,567.00-", "1.5e3", "3. März 2026", "03/04/26"} {
		f.Add(seed)
	}
	digits := func(s string) string {
		return strings.TrimLeft(strings.Map(func(r rune) rune {
			if r < '0' || r > '9' {
				return -1
			}
			return r
		}, s), "0")
	}
	f.Fuzz(func(t *testing.T, text string) {
		numbers, _ := ReadNumber(text)
		for _, plain := range numbers {
			if plain == "" {
				continue
			}
			_, err := decimal.NewFromString(plain)
			require.NoError(t, err)
			if written := plainCharacters(text); !strings.ContainsAny(written, "eE") {
				require.Equal(t, digits(written), digits(plain))
			}
		}
		for _, order := range []string{"", "dmy", "ymd"} {
			for _, plain := range ReadDate(text, order) {
				if _, err := time.Parse(time.DateOnly, plain); plain != "" {
					require.NoError(t, err)
				}
			}
		}
	})
}
