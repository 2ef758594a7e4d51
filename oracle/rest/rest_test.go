package rest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/oracletest"
	"github.com/countersign/countersign/oracle/rest"
)

func open(t *testing.T, c rest.Collection, handler http.HandlerFunc) *rest.Oracle {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c.Path = "/notes?token=s3cret"
	o, err := rest.Open(rest.Config{URL: server.URL + "/api/", Client: server.Client(), MaxBytes: 1 << 16,
		Collections: map[string]rest.Collection{"notes": c}})
	require.NoError(t, err)
	return o
}

func says(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

type note struct {
	Serial int    `json:"serial"`
	ID     string `json:"id"`
	Value  string `json:"value"`
}

// An application pages its notes in every style at once, under names that the
// oracle cannot guess.
type application struct {
	sync.Mutex
	notes  []note
	serial int
	down   bool
	links  bool
}

func (a *application) change(f func()) {
	a.Lock()
	defer a.Unlock()
	f()
}

func (a *application) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.Lock()
	defer a.Unlock()
	if a.down {
		http.Error(w, `{"data":{"notes":[]}}`, http.StatusServiceUnavailable)
		return
	}
	const size = 10
	query := r.URL.Query()
	number := func(name string) int {
		n, _ := strconv.Atoi(query.Get(name))
		return n
	}
	all := slices.DeleteFunc(append([]note{}, a.notes...), func(n note) bool {
		return query.Has("q") && n.ID != query.Get("q") || n.Serial <= number("after")
	})
	from := min(len(all), number("skip")+number("p0")*size+max(0, number("p1")-1)*size)
	to := min(len(all), from+size)
	body := map[string]any{"data": map[string]any{"notes": all[from:to]}, "count": len(all), "continues": to < len(all)}
	if to < len(all) {
		query.Set("skip", strconv.Itoa(to))
		body["onward"], body["mark"] = "?"+query.Encode(), to
		if a.links {
			w.Header().Set("Link", `</first>; rel=first; title="<a>, b", <notes?`+query.Encode()+`>; rel="last next"`)
		}
	}
	w.Header().Set("X-Total", strconv.Itoa(len(all)))
	_ = json.NewEncoder(w).Encode(body)
}

func TestConformance(t *testing.T) {
	for name, paging := range map[string]rest.Paging{
		"next link":   {Next: "onward", Total: "count"},
		"Link header": {},
		"cursor":      {Cursor: "mark", CursorParam: "skip"},
		"last key":    {CursorParam: "after", More: "continues"},
		"page":        {PageParam: "p1"},
		"page from 0": {PageParam: "p0", ZeroBased: true, TotalHeader: "X-Total"},
		"offset":      {OffsetParam: "skip"},
	} {
		t.Run(name, func(t *testing.T) {
			oracletest.Run(t, func(t *testing.T) oracletest.System {
				app := &application{links: paging == rest.Paging{}}
				at := func(id string) int { return slices.IndexFunc(app.notes, func(n note) bool { return n.ID == id }) }
				c := rest.Collection{Records: "data.notes", Key: []string{"serial"}, Paging: paging, Filter: map[string]string{"id": "q"}}
				return oracletest.System{
					Oracle: open(t, c, app.ServeHTTP), Surface: "notes", ID: "id", Value: "value",
					Insert: func(rows ...oracletest.Row) {
						app.change(func() {
							for _, r := range rows {
								app.serial++
								app.notes = append(app.notes, note{app.serial, r.ID, r.Value})
							}
						})
					},
					Update: func(r oracletest.Row) { app.change(func() { app.notes[at(r.ID)].Value = r.Value }) },
					Delete: func(id string) { app.change(func() { app.notes = slices.Delete(app.notes, at(id), at(id)+1) }) },
					Break: func() func() {
						app.change(func() { app.down = true })
						return func() { app.change(func() { app.down = false }) }
					},
				}
			})
		})
	}
}

func TestUnreadableIsNeverEmpty(t *testing.T) {
	var endless atomic.Int64
	for name, c := range map[string]struct {
		paging  rest.Paging
		handler http.HandlerFunc
		want    string
	}{
		"login expired": {handler: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(401) }, want: "credentials"},
		"no content":    {handler: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(204) }, want: "status 204"},
		"wrong path":    {handler: http.NotFound, want: "404"},
		"redirect":      {handler: http.RedirectHandler("/login", http.StatusFound).ServeHTTP, want: "redirect"},
		"hang-up":       {handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, want: "EOF"},
		"short body": {handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			fmt.Fprint(w, `{"items":[]}`)
		}, want: "cut off"},
		"login page":      {handler: says("<html>s3cret"), want: "not JSON"},
		"nothing":         {handler: says(""), want: "cut off"},
		"half a list":     {handler: says(`{"items":[{"id":1},`), want: "cut off"},
		"two values":      {handler: says(`{"items":[]} Fatal error`), want: "goes on"},
		"Latin-1":         {handler: says("{\"items\":[{\"id\":\"\xe9\"}]}"), want: "UTF-8"},
		"no list":         {handler: says(`{"message":"try later"}`), want: `no list at "items"`},
		"null list":       {handler: says(`{"items":null}`), want: `no list at "items"`},
		"error text":      {handler: says(`{"items":[],"error":"bad token s3cret"}`), want: "reports an error"},
		"error list":      {handler: says(`{"items":[],"errors":[{}]}`), want: "reports an error"},
		"not ok":          {handler: says(`{"items":[],"ok":false}`), want: "reports an error"},
		"status inside":   {handler: says(`{"items":[],"status":503}`), want: "reports an error"},
		"no key":          {handler: says(`{"items":[{"error":"denied"}]}`), want: "lacks its key"},
		"no object":       {handler: says(`{"items":[null]}`), want: "not a JSON object"},
		"column twice":    {handler: says(`{"items":[{"id":1,"a.b":1,"a":{"b":2}}]}`), want: "two values"},
		"too large":       {handler: says(fmt.Sprintf(`{"items":[]%70000s}`, "")), want: "over 65536 bytes"},
		"paging left out": {handler: says(`{"items":[{"id":1}],"links":{"next":"/2"}}`), want: "set the collection's paging"},
		"paging misspelt": {rest.Paging{Next: "nxet"}, says(`{"items":[{"id":1}],"next":"/2"}`), "set the collection's paging"},
		"larger total":    {handler: says(`{"items":[{"id":1}],"total":812}`), want: `"total" in the answer`},
		"not the last":    {handler: says(`{"items":[{"id":1}],"last":false}`), want: `"last" in the answer`},
		"total in a header": {handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Total-Count", "2")
			fmt.Fprint(w, `{"items":[{"id":1}]}`)
		}, want: "X-Total-Count"},
		"pages from 0": {rest.Paging{PageParam: "p"}, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"items":[%s]}`, map[string]string{"": `{"id":1}`}[r.URL.Query().Get("p")])
		}, "zero_based"},
		"unstable order": {rest.Paging{OffsetParam: "o", Total: "n"}, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"n":4,"items":[{"id":"A"},{"id":"C%s"}]}`, r.URL.Query().Get("o"))
		}, "another may be missing"},
		"more, but where": {rest.Paging{More: "more"}, says(`{"items":[],"more":true}`), "but not where"},
		"short of total":  {rest.Paging{Total: "n"}, says(`{"items":[{"id":1}],"n":2}`), "counts 2 records but sent 1"},
		"no total":        {rest.Paging{Total: "n"}, says(`{"items":[]}`), "no count"},
		"link loop":       {rest.Paging{Next: "next"}, says(`{"items":[],"next":"/again"}`), "repeats"},
		"page ignored":    {rest.Paging{PageParam: "p"}, says(`{"items":[{"id":1}]}`), "repeats"},
		"endless": {rest.Paging{Next: "next"}, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"items":[],"next":"/%d"}`, endless.Add(1))
		}, "leads nowhere"},
		"link to elsewhere": {rest.Paging{Next: "next"}, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"items":[],"next":"https://%s/"}`, r.Host)
		}, "another server"},
	} {
		t.Run(name, func(t *testing.T) {
			o := open(t, rest.Collection{Records: "items", Key: []string{"id"}, Paging: c.paging}, c.handler)
			_, err := o.Find(t.Context(), "notes", nil)
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "s3cret")
		})
	}
}

func TestATotalNeedNotBeACount(t *testing.T) {
	o := open(t, rest.Collection{Records: "items", Paging: rest.Paging{None: true}}, says(`{"items":[{"amount":812}],"total":812}`))
	assert.Len(t, oracletest.ScanAll(t, o)["notes"], 1)
}

func TestValuesAreExactAndFlat(t *testing.T) {
	o := open(t, rest.Collection{}, says(
		`[{"big":12345678901234567890.10,"e":1.5E3,"ok":true,"none":null,"tags":[],"vendor":{"name":"Zoë"},"lines":[{"n":1},{"n":2}]}]`))
	assert.Equal(t, []oracle.Record{{
		{Column: "big", Text: "12345678901234567890.10"}, {Column: "e", Text: "1500"},
		{Column: "lines.0.n", Text: "1"}, {Column: "lines.1.n", Text: "2"}, {Column: "none", Null: true},
		{Column: "ok", Text: "true"}, {Column: "tags"}, {Column: "vendor.name", Text: "Zoë"},
	}}, oracletest.ScanAll(t, o)["notes"])
}

func TestACollectionThatShiftsBetweenPagesIsReadAgain(t *testing.T) {
	for name, c := range map[string]struct {
		total string
		shift func([]note) []note
	}{
		"an insert repeats a record": {"", func(notes []note) []note { return slices.Insert(notes, 0, note{Serial: 99}) }},
		"a delete hides a record":    {"count", func(notes []note) []note { return notes[1:] }},
	} {
		t.Run(name, func(t *testing.T) {
			app := &application{}
			for i := range 15 {
				app.notes = append(app.notes, note{Serial: i + 1})
			}
			shift := sync.OnceFunc(func() { app.change(func() { app.notes = c.shift(app.notes) }) })
			o := open(t, rest.Collection{Records: "data.notes", Key: []string{"serial"}, Paging: rest.Paging{OffsetParam: "skip", Total: c.total}},
				func(w http.ResponseWriter, r *http.Request) {
					app.ServeHTTP(w, r)
					shift()
				})
			first := oracletest.ScanAll(t, o)
			assert.Equal(t, oracletest.ScanAll(t, o), first)
		})
	}
}

func TestKeyedReads(t *testing.T) {
	var requests []string
	var mu sync.Mutex
	var gone atomic.Bool
	o := open(t, rest.Collection{Key: []string{"id"}, RecordPath: "/notes/{id}", Filter: map[string]string{"order": "o", "amount": "a"}},
		func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			requests = append(requests, r.RequestURI)
			switch {
			case gone.Load() || r.URL.Path == "/api/notes/absent":
				http.NotFound(w, r)
			case r.URL.Path == "/api/notes":
				fmt.Fprint(w, `[{"id":"a b?","order":"x&y"},{"id":"..","amount":12.5}]`)
			default:
				fmt.Fprint(w, `{"id":"a b?","status":"failed"}`)
			}
		})
	for _, c := range []struct {
		term     oracle.Term
		found    int
		requests []string
	}{
		{oracle.Term{Column: "id", Kind: oracle.Text, Text: "a b?"}, 1, []string{"/api/notes/a%20b%3F"}},
		{oracle.Term{Column: "id", Kind: oracle.Text, Text: "absent"}, 0, []string{"/api/notes/absent", "/api/notes?token=s3cret"}},
		{oracle.Term{Column: "id", Kind: oracle.Text, Text: ".."}, 1, []string{"/api/notes?token=s3cret"}},
		{oracle.Term{Column: "order", Kind: oracle.Text, Text: "x&y"}, 1, []string{"/api/notes?token=s3cret&o=x%26y"}},
		{oracle.Term{Column: "amount", Kind: oracle.Decimal, Text: "12.50"}, 1, []string{"/api/notes?token=s3cret"}},
	} {
		found, err := o.Find(t.Context(), "notes", []oracle.Term{c.term})
		require.NoError(t, err)
		assert.Len(t, found, c.found, c.term)
		mu.Lock()
		assert.Equal(t, c.requests, requests)
		requests = nil
		mu.Unlock()
	}

	gone.Store(true)
	_, err := o.Find(t.Context(), "notes", []oracle.Term{{Column: "id", Kind: oracle.Text, Text: "a b?"}})
	assert.ErrorContains(t, err, "404", "a server that finds nothing at all is unreadable")
	assert.NoError(t, o.Scan(t.Context(), func(oracle.Surface) func(oracle.Record) { return nil }), "a skipped surface is not requested")
}

func TestBadConfiguration(t *testing.T) {
	for want, c := range map[string]rest.Collection{
		"begin with one slash": {Path: "notes"},
		"several ways":         {Path: "/n", Paging: rest.Paging{Next: "next", PageParam: "p"}},
		"no query parameter":   {Path: "/n", Paging: rest.Paging{Cursor: "c"}},
		"cursor has no value":  {Path: "/n", Paging: rest.Paging{CursorParam: "c"}},
		"needs a key":          {Path: "/n", RecordPath: "/n/{id}"},
		"lacks {id}":           {Path: "/n", RecordPath: "/n/{ID}", Key: []string{"id"}},
		"not a column":         {Path: "/n", RecordPath: "/{a}/{id}", Key: []string{"id"}},
	} {
		_, err := rest.Open(rest.Config{URL: "http://127.0.0.1", Collections: map[string]rest.Collection{"notes": c}})
		assert.ErrorContains(t, err, want)
	}
	_, err := rest.Open(rest.Config{URL: "user:s3cret@host"})
	require.ErrorContains(t, err, "not an http")
	assert.NotContains(t, err.Error(), "s3cret")
}
