package rest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pages stands in for the network, so that thousands of pages are quick. It gives the body of the nth answer.
type pages struct {
	body func(n int) string
	// linked adds a Link header to a next page.
	linked bool
	asked  int
}

func (p *pages) RoundTrip(*http.Request) (*http.Response, error) {
	p.asked++
	w := httptest.NewRecorder()
	if p.linked {
		w.Header().Set("Link", fmt.Sprintf(`</notes?n=%d>; rel="next"`, p.asked))
	}
	w.Body.WriteString(p.body(p.asked))
	return w.Result(), nil
}

func (p *pages) open(t testing.TB, paging Paging, maxBytes int64) *Oracle {
	o, err := Open(Config{URL: "http://127.0.0.1", Client: &http.Client{Transport: p}, MaxBytes: maxBytes,
		Collections: map[string]Collection{"notes": {Path: "/notes", Records: "data", Key: []string{"id"}, Paging: paging}}})
	require.NoError(t, err)
	return o
}

func zeros(n int) string { return "[" + strings.Repeat("0,", n-1) + "0]" }

// pageOf returns page n of a listing, with the members in each record.
func pageOf(n, size int, members string) string {
	records := make([]string, size)
	for i := range records {
		records[i] = fmt.Sprintf(`{"id":%d%s}`, n*size+i, members)
	}
	return fmt.Sprintf(`{"data":[%s],"go":"/notes?n=%d"}`, strings.Join(records, ","), n)
}

func TestCostlyAnswersAreRefused(t *testing.T) {
	long := strings.Repeat("k", 100_000)
	for name, c := range map[string]struct{ body, want string }{
		"a long name in a record":    {`{"data":[{"id":1,"` + long + `":` + zeros(50_000) + `}]}`, "limit of 16 MiB"},
		"a long name beside records": {`{"data":[],"` + long + `":{"links":` + zeros(50_000) + `}}`, "limit of 16 MiB"},
		"short names, deeply nested": {`{"data":[],"a":` + strings.Repeat(`{"abcdefgh":`, 5000) + "0" + strings.Repeat("}", 5001), "limit of 16 MiB"},
		"zeros":                      {`{"data":` + zeros(5_000_000) + `}`, "limit of 5000000 values"},
		"zeros beside records":       {`{"data":[],"meta":` + zeros(500_001) + `}`, "limit of 500000 values beside"},
	} {
		server := &pages{body: func(int) string { return c.body }}
		_, err := server.open(t, Paging{}, 0).Find(t.Context(), "notes", nil)
		require.ErrorContains(t, err, c.want, name)
		require.ErrorContains(t, err, "raise max_bytes", name)
	}
}

func TestTextInAnAnswerIsNotCountedAsValues(t *testing.T) {
	values, err := (&server{scale: 1}).measure([]byte(`["a,[{\\", "\",:,", {"b": 1}]`))
	require.NoError(t, err)
	assert.EqualValues(t, 3+objectWeight, values)
}

func TestMaxBytesRaisesTheOtherLimits(t *testing.T) {
	server := &pages{body: func(int) string {
		return `{"data":[{"id":1,"` + strings.Repeat("k", 1000) + `":` + zeros(20_000) + `}]}`
	}}
	_, err := server.open(t, Paging{}, 0).Find(t.Context(), "notes", nil)
	require.ErrorContains(t, err, "limit of 16 MiB")
	records, err := server.open(t, Paging{}, 2*defaultMaxBytes).Find(t.Context(), "notes", nil)
	require.NoError(t, err)
	assert.Len(t, records[0], 20_001)
}

func TestEndlessPagingIsRefusedAndNotReadAgain(t *testing.T) {
	for name, c := range map[string]struct {
		paging Paging
		// followsEmpty is set where an empty page is not the end.
		followsEmpty bool
	}{
		"header":   {Paging{}, true},
		"next":     {Paging{Next: "go"}, true},
		"cursor":   {Paging{CursorParam: "c", Cursor: "go"}, true},
		"last key": {Paging{CursorParam: "c"}, false},
		"page":     {Paging{PageParam: "p", ZeroBased: true}, false},
		"offset":   {Paging{OffsetParam: "o"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := &pages{body: func(n int) string { return pageOf(n, 1, "") }, linked: name == "header"}
			o := server.open(t, c.paging, 0)
			o.collections["notes"].server.scale = 0.01 // a hundredth of the pages will do
			for range 2 {
				_, err := o.Find(t.Context(), "notes", nil)
				require.ErrorContains(t, err, "limit of 250 pages; if its paging never ends")
			}
			assert.Equal(t, 251, server.asked)
			if c.followsEmpty {
				server.body = func(n int) string { return pageOf(n, 0, "") }
				_, err := server.open(t, c.paging, 0).Find(t.Context(), "notes", nil)
				require.ErrorContains(t, err, "limit of 100 empty pages")
			}
		})
	}
}

func TestAListingIsLimitedInEveryMeasure(t *testing.T) {
	for want, c := range map[string]struct {
		page    answer
		records int
	}{
		"1000000 records":    {answer{}, maxRecords / 2},
		"20000000 values":    {answer{values: maxListingValues / 2}, 0},
		"512 MiB of answers": {answer{bytes: maxListingBytes / 2}, 0},
	} {
		taken := tally{server: &server{scale: 1}}
		require.NoError(t, taken.add(c.page, c.records))
		require.NoError(t, taken.add(c.page, c.records))
		require.ErrorContains(t, taken.add(c.page, c.records), want)
	}
	_, err := flatten(map[string]any{"id": "1"}, &tally{server: &server{scale: 1}, held: maxListingBytes})
	require.ErrorContains(t, err, "512 MiB of records")
}

func TestALargeCollectionIsRead(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads a large collection")
	}
	records, err := largeCollection("").open(t, Paging{Next: "go"}, 0).Find(t.Context(), "notes", nil)
	require.NoError(t, err)
	assert.Len(t, records, 200_000)
}

func largeCollection(members string) *pages {
	return &pages{body: func(n int) string {
		if n > 20_000 {
			return `{"data":[]}`
		}
		return pageOf(n, 10, members)
	}}
}

func BenchmarkList200000Records(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		server := largeCollection(`,"amount":12.5,"state":"paid","vendor":{"name":"Acme","iban":"DE02120300000000202051"}`)
		records, err := server.open(b, Paging{Next: "go"}, 0).Find(b.Context(), "notes", nil)
		require.NoError(b, err)
		require.Len(b, records, 200_000)
	}
}

func BenchmarkRefuse(b *testing.B) {
	longName, manyZeros := `{"data":[{"`+strings.Repeat("k", 100_000)+`":`+zeros(50_000)+`}]}`, zeros(30_000_000)
	for name, body := range map[string]func(int) string{
		"long name":     func(int) string { return longName },
		"zeros":         func(int) string { return manyZeros },
		"endless pages": func(n int) string { return pageOf(n, 100, "") },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := (&pages{body: body}).open(b, Paging{Next: "go"}, 0).Find(b.Context(), "notes", nil)
				require.ErrorContains(b, err, "limit")
			}
		})
	}
}
