package gui_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/screen"
)

// A transport is what a server offers. A zero version is plain HTTP.
type transport struct {
	name            string
	version, cipher uint16
	http2           bool
}

var transports = []transport{
	{name: "plain"},
	{"TLS 1.2 CBC", tls.VersionTLS12, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, false},
	{"TLS 1.2 GCM", tls.VersionTLS12, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, false},
	{"TLS 1.3", tls.VersionTLS13, 0, false},
	{"h2 TLS 1.2", tls.VersionTLS12, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, true},
	{"h2 TLS 1.3", tls.VersionTLS13, 0, true},
}

type connKey struct{}

func connOf(r *http.Request) net.Conn { return r.Context().Value(connKey{}).(net.Conn) }

func (tr transport) serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	t.Cleanup(server.Close)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	if tr.version == 0 {
		server.Start()
		return server
	}
	server.EnableHTTP2, server.TLS = tr.http2, &tls.Config{MinVersion: tr.version, MaxVersion: tr.version}
	if tr.cipher != 0 {
		server.TLS.CipherSuites = []uint16{tr.cipher}
	}
	server.StartTLS()
	return server
}

// trusting returns a page that accepts the test servers' own certificate.
func trusting(t *testing.T) *site {
	s := visit(t, html(""))
	_, err := chromedp.Call(s.page.Context(), security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	require.NoError(t, err)
	return s
}

// senders are the ways in which a page commits. The scripts show "Ended" however that ends.
var senders = map[string]string{
	"form": ``,
	"fetch": `f.onsubmit = e => { e.preventDefault();
		fetch("/save", {method: "POST", body: new FormData(f)}).then(r => r.text(), () => "").then(text => f.append(text + " Ended")) }`,
	"XHR": `f.onsubmit = e => { e.preventDefault();
		const x = new XMLHttpRequest(); x.onloadend = () => f.append(x.responseText + " Ended"); x.open("POST", "/save"); x.send(sum.value) }`,
}

// warm leaves the browser with idle connections, on which a resend would go out at once.
const warm = `Promise.all([1, 2].map(n => fetch("/" + n).then(r => r.text())))`

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Ended", code) }
}

// mishaps are what a server does after it has read a commit.
var mishaps = map[string]http.HandlerFunc{
	"408":   status(http.StatusRequestTimeout),
	"421":   status(http.StatusMisdirectedRequest),
	"close": func(_ http.ResponseWriter, r *http.Request) { connOf(r).Close() },
	"close_notify": func(_ http.ResponseWriter, r *http.Request) {
		_ = connOf(r).(interface{ CloseWrite() error }).CloseWrite()
		<-r.Context().Done()
	},
	"reset": func(_ http.ResponseWriter, r *http.Request) {
		conn := connOf(r)
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	},
	// A server that offers HTTP/2 disowns the request, if the browser took the offer.
	"GOAWAY": func(_ http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			_ = http2.NewFramer(connOf(r), nil).WriteGoAway(0, http2.ErrCodeNo, nil)
			<-r.Context().Done()
		}
		connOf(r).Close()
	},
}

func TestTheBrowserNeverResendsACommit(t *testing.T) {
	for _, tr := range transports {
		t.Run(tr.name, func(t *testing.T) {
			t.Parallel()
			s := trusting(t)
			for sender, script := range senders {
				var answer atomic.Value
				handler, saves := orders(form+"<script>"+script+"</script>", func(w http.ResponseWriter, r *http.Request) {
					answer.Load().(http.HandlerFunc)(w, r)
				})
				server := tr.serve(t, handler)
				write := func(with http.HandlerFunc, ack string) actuate.Report {
					answer.Store(with)
					s.do(open(server.URL))
					require.NoError(t, s.page.Evaluate(t.Context(), warm, nil))
					order := saveOrder()
					order.Ack.Contains = ack
					return s.Write(t.Context(), order)
				}
				for name, mishap := range mishaps {
					if name != "GOAWAY" || tr.http2 {
						report := write(mishap, "Ended")
						assert.EqualValues(t, 1, saves.Swap(0), "%s, %s: %s", sender, name, report.Detail)
					}
				}
				report := write(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Saved") }, "Saved")
				assert.Equal(t, actuate.Acknowledged, report.Delivery, "%s: %s", sender, report.Detail)
				s.do(open(server.URL), check("Order 7"))
				assert.EqualValues(t, 1, saves.Load(), sender)
			}
		})
	}
}

func TestALargeCommitAnsweredEarlyIsNotResent(t *testing.T) {
	for _, tr := range []transport{transports[0], transports[3]} {
		var saves atomic.Int32
		mux := http.NewServeMux()
		mux.Handle("/", html(form+"<script>"+strings.Replace(senders["XHR"], "sum.value", `"x".repeat(1 << 20)`, 1)+"</script>"))
		mux.HandleFunc("POST /save", func(w http.ResponseWriter, r *http.Request) {
			saves.Add(1)
			fmt.Fprint(connOf(r), "HTTP/1.1 421 Misdirected Request\r\nContent-Length: 0\r\n\r\n")
			_, _ = io.Copy(io.Discard, r.Body)
		})
		s := trusting(t)
		s.do(open(tr.serve(t, mux).URL))
		require.NoError(t, s.page.Evaluate(t.Context(), warm, nil))
		s.do(append(saveOrder().Actions, check("Ended"))...)
		assert.EqualValues(t, 1, saves.Load(), tr.name)
	}
}

// A server without keep-alive closes connections all the time, and none of them is the commit's.
func TestAPageMayPollDuringItsCommit(t *testing.T) {
	for _, tr := range []transport{transports[0], transports[3]} {
		arrived, finished := make(chan struct{}), make(chan struct{})
		handler, saves := orders(form+`<script>`+senders["fetch"]+`
			const poll = async () => { for (const path of ["/1", "/2", "/3", "/finish"]) await fetch(path).then(r => r.text()) }
			</script>`, func(w http.ResponseWriter, r *http.Request) {
			close(arrived)
			select {
			case <-finished:
				fmt.Fprint(w, "Saved")
			case <-r.Context().Done():
			}
		})
		handler.(*http.ServeMux).HandleFunc("/finish", func(http.ResponseWriter, *http.Request) { close(finished) })
		server := tr.serve(t, handler)
		server.Config.SetKeepAlivesEnabled(false)
		s := trusting(t)
		s.do(open(server.URL))
		s.do(saveOrder().Actions...)
		select {
		case <-arrived:
		case <-time.After(time.Minute):
			require.FailNow(t, "the commit did not arrive", tr.name)
		}
		require.NoError(t, s.page.Evaluate(t.Context(), "poll()", nil), tr.name)
		s.do(check("Saved Ended"))
		assert.EqualValues(t, 1, saves.Load(), tr.name)
	}
}

func TestACommitToAnotherOriginWithoutKeepAlive(t *testing.T) {
	for _, tr := range []transport{transports[0], transports[3]} {
		var saves atomic.Int32
		api := tr.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Access-Control-Allow-Methods", "PUT")
			if r.Method == http.MethodPut {
				saves.Add(1)
				fmt.Fprint(w, "Saved")
			}
		}))
		api.Config.SetKeepAlivesEnabled(false)
		script := strings.NewReplacer("/save", api.URL, "POST", "PUT").Replace(senders["fetch"])
		s := trusting(t)
		s.do(open(tr.serve(t, html(form+"<script>"+script+"</script>")).URL))
		order := saveOrder()
		order.Ack.Contains = "Ended"
		s.Write(t.Context(), order)
		assert.Contains(t, s.eval("f.textContent"), "Saved", tr.name)
		assert.EqualValues(t, 1, saves.Load(), tr.name)
	}
}

func TestARefusalOnScreenNeedsAClearAnswer(t *testing.T) {
	const post = `fetch("/save", {method: "POST", body: sum.value})`
	gone := httptest.NewServer(nil)
	gone.Close()
	for name, c := range map[string]struct {
		script string
		answer http.HandlerFunc
		want   actuate.Delivery
	}{
		"200":        {post, status(200), actuate.Refused},
		"422":        {post, status(422), actuate.Refused},
		"409":        {post, status(409), actuate.Refused},
		"409, a key": {`fetch("/save", {method: "POST", headers: {"Idempotency-Key": "k"}})`, status(409), actuate.Unknown},
		"499":        {post, status(499), actuate.Unknown},
		"504":        {post, status(504), actuate.Unknown},
		"a drop":     {post, drop, actuate.Unknown},
		"a repeat turned back while the first goes on": {
			`Promise.race([` + post + `, ` + post + `])`, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, actuate.Unknown,
		},
		"analytics that cannot be reached": {
			`Promise.allSettled([` + post + `, fetch("` + gone.URL + `", {method: "POST"})])`, status(422), actuate.Refused,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page := form + `<script>f.onsubmit = e => { e.preventDefault(); ` + c.script + `.finally(() => f.append("Not accepted")) }</script>`
			handler, _ := orders(page, c.answer)
			order := saveOrder()
			order.Refused = []screen.Condition{{Contains: "Not accepted"}}
			report := visit(t, handler).Write(t.Context(), order)
			assert.Equal(t, c.want, report.Delivery, report.Detail)
			assert.Contains(t, report.Detail, "Not accepted")
		})
	}
}
