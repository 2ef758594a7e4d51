package api_test

import (
	"bufio"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/api"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func client(t testing.TB, config api.Config) *api.Client {
	c, err := api.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func authority(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func says(word string) func(api.Response) (bool, error) {
	return func(r api.Response) (bool, error) { return strings.Contains(string(r.Body), word), nil }
}

func TestDeliveryFollowsTheAnswer(t *testing.T) {
	var followed atomic.Int32
	c := client(t, api.Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			followed.Add(1)
			return
		}
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, r.URL.RawQuery)
	})})
	broken := func(api.Response) (bool, error) { return true, errors.New("no such key") }
	for _, test := range []struct {
		request api.Request
		want    actuate.Delivery
	}{
		{api.Request{Path: "/200"}, actuate.Acknowledged},
		{api.Request{Path: "/204"}, actuate.Acknowledged},
		{api.Request{Path: "/303"}, actuate.Unknown},
		{api.Request{Path: "/307", JSON: []byte("{}")}, actuate.Unknown},
		{api.Request{Path: "/308"}, actuate.Unknown},
		{api.Request{Path: "/401"}, actuate.Refused},
		{api.Request{Path: "/408"}, actuate.Unknown},
		{api.Request{Path: "/409"}, actuate.Refused},
		{api.Request{Path: "/500"}, actuate.Unknown},
		{api.Request{Path: "/200?result", Ack: says("result"), Refused: says("error")}, actuate.Acknowledged},
		{api.Request{Path: "/200?error", Ack: says("result"), Refused: says("error")}, actuate.Refused},
		{api.Request{Path: "/200?result+error", Ack: says("result"), Refused: says("error")}, actuate.Unknown},
		{api.Request{Path: "/200?error", Ack: says("result")}, actuate.Unknown},
		{api.Request{Path: "/200?error", Refused: says("error")}, actuate.Refused},
		{api.Request{Path: "/409?fine", Refused: says("error")}, actuate.Unknown},
		{api.Request{Path: "/303?result", Ack: says("result")}, actuate.Acknowledged},
		{api.Request{Path: "/200", Ack: broken}, actuate.Unknown},
		{api.Request{Path: "/409", Refused: broken}, actuate.Unknown},
	} {
		report := c.Send(t.Context(), test.request)
		assert.Equal(t, test.want, report.Delivery, "%s: %s", test.request.Path, report.Detail)
	}
	assert.Zero(t, followed.Load())
}

func TestRequestArrivesAsGiven(t *testing.T) {
	seen := make(chan string, 1)
	c := client(t, api.Config{Headers: map[string]string{"X-Who": "target"}, URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprintln(r.Method, r.RequestURI, r.Header.Get("X-Who"), r.Header.Get("Content-Type"), string(body))
	}) + "/v1/?tenant=7"})

	c.Send(t.Context(), api.Request{Path: "/bücher/a%2Fb?x=%26", Query: url.Values{"y": {"1&2"}}, JSON: []byte(`{"a":1}`)})
	assert.Equal(t, "POST /v1/b%C3%BCcher/a%2Fb?tenant=7&x=%26&y=1%262 target application/json {\"a\":1}\n", <-seen)

	c.Send(t.Context(), api.Request{Method: "PUT", Path: "/f", Headers: map[string]string{"x-who": "step"}, Form: url.Values{"a": {"b&c=d"}}})
	assert.Equal(t, "PUT /v1/f?tenant=7 step application/x-www-form-urlencoded a=b%26c%3Dd\n", <-seen)
}

func TestLostAnswerIsNeverResent(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		var commits atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			assert.Equal(t, http2, r.ProtoMajor == 2)
			if r.URL.Path == "/lose" {
				commits.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()
		c := client(t, api.Config{URL: server.URL, CA: authority(server)})
		for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
			for _, body := range [][]byte{nil, []byte("{}")} {
				// A pooling client would now hold a connection to reuse.
				require.Equal(t, actuate.Acknowledged, c.Send(t.Context(), api.Request{Path: "/warm"}).Delivery)
				report := c.Send(t.Context(), api.Request{Method: method, Path: "/lose", JSON: body, Headers: map[string]string{"Idempotency-Key": "k"}})
				assert.Equal(t, actuate.Unknown, report.Delivery)
				assert.EqualValues(t, 1, commits.Swap(0), "%s, HTTP/2 %v", method, http2)
			}
		}
	}
}

func TestServerThatClosesIdleConnectionsCausesNoDoubt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				in := bufio.NewReader(conn)
				if _, err := http.ReadRequest(in); err == nil {
					fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
					_, _ = in.ReadByte() // the worst moment to close: as the next request comes
				}
			}()
		}
	}()
	c := client(t, api.Config{URL: "http://" + listener.Addr().String()})
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 10 {
				assert.Equal(t, actuate.Acknowledged, c.Send(t.Context(), api.Request{}).Delivery)
			}
		})
	}
	group.Wait()
}

func TestNotSentMeansThatNothingArrived(t *testing.T) {
	arrived := func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") }
	c := client(t, api.Config{URL: serve(t, arrived)})
	for want, request := range map[string]api.Request{
		"line break":         {Headers: map[string]string{"X-Note": "a\r\nX-Admin: 1"}},
		"not a header name":  {Headers: map[string]string{"X Note": "a"}},
		"set by the HTTP":    {Headers: map[string]string{"content-length": "0"}},
		"not a method":       {Method: "POST /x"},
		"another resource":   {Path: "/orders/%2E%2E/refund"},
		"start with a slash": {Path: "orders"},
		"stray percent":      {Path: "/100%"},
		"both form and json": {JSON: []byte("{}"), Form: url.Values{}},
		"how to send":        {JSON: []byte("{}"), CSRF: &api.CSRF{Field: "token"}},
	} {
		report := c.Send(t.Context(), request)
		assert.Equal(t, actuate.NotSent, report.Delivery)
		assert.Contains(t, report.Detail, want)
		assert.ErrorContains(t, c.Check(request), want)
	}

	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, actuate.NotSent, c.Send(canceled, api.Request{}).Delivery)

	untrusted := httptest.NewTLSServer(http.HandlerFunc(arrived))
	c = client(t, api.Config{URL: untrusted.URL})
	report := c.Send(t.Context(), api.Request{})
	assert.Equal(t, actuate.NotSent, report.Delivery)
	assert.Contains(t, report.Detail, "certificate")
	untrusted.Close()
	assert.Equal(t, actuate.NotSent, c.Send(t.Context(), api.Request{}).Delivery)
}

func TestSilenceIsUnknown(t *testing.T) {
	c := client(t, api.Config{Timeout: 300 * time.Millisecond, URL: serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })})
	assert.Equal(t, actuate.Report{Delivery: actuate.Unknown, Detail: "no answer within 300ms"}, c.Send(t.Context(), api.Request{}))
}

func TestIncompleteBodyIsNeverJudged(t *testing.T) {
	c := client(t, api.Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			w.Header().Set("Content-Length", "100")
		}
		fmt.Fprint(w, "error")
		for chunk := make([]byte, 1<<20); r.URL.Path == "/endless" && r.Context().Err() == nil; {
			w.Write(chunk) //nolint:errcheck // the context ends with the connection
		}
	})})
	for path, want := range map[string]string{"/cut": "cut off", "/endless": "over 8 MiB"} {
		report := c.Send(t.Context(), api.Request{Path: path, Refused: says("error")})
		assert.Equal(t, actuate.Unknown, report.Delivery)
		assert.Contains(t, report.Detail, want)
	}
	assert.Equal(t, actuate.Acknowledged, c.Send(t.Context(), api.Request{Path: "/cut"}).Delivery)
}

func TestDetailExplainsWithoutSecrets(t *testing.T) {
	c := client(t, api.Config{Bearer: "tok/en+1", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		http.Error(w, fmt.Sprint("period\x1b closed\n", token, " ", url.QueryEscape(token), " ", r.Header.Get("X-Key"), " ", r.URL.RawQuery), http.StatusConflict)
	}) + "?k=in-the-url"})
	report := c.Send(t.Context(), api.Request{Headers: map[string]string{"X-Key": "of-the-step"}})
	assert.Equal(t, "HTTP 409 Conflict: period closed [secret] [secret] [secret] k=[secret]", report.Detail)
}

func TestConfigErrorsNameTheFix(t *testing.T) {
	const base = "http://127.0.0.1"
	for want, config := range map[string]api.Config{
		"write it as https": {URL: "shop:8080"},
		"move them":         {URL: "http://me:hunter2@127.0.0.1"},
		"keep one":          {URL: base, Bearer: "hunter2", Basic: &api.Basic{}},
		"line break":        {URL: base, Bearer: "hunter2\n"},
		"PEM":               {URL: base, CA: []byte("hunter2")},
		"oauth2 token url":  {URL: base, OAuth2: &api.OAuth2{}},
	} {
		_, err := api.New(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func BenchmarkSend(b *testing.B) {
	c := client(b, api.Config{Bearer: "token", URL: serve(b, func(http.ResponseWriter, *http.Request) {})})
	for b.Loop() {
		if report := c.Send(b.Context(), api.Request{Path: "/orders/1", JSON: []byte(`{"amount":"12.50"}`)}); report.Delivery != actuate.Acknowledged {
			b.Fatal(report.Detail)
		}
	}
}
