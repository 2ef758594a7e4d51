package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/api"
)

func TestExpiredLoginIsRenewedForTheNextWriteOnly(t *testing.T) {
	var session, writes atomic.Int32
	token := func() string { return fmt.Sprint("token-", session.Load()) }
	var reported []string
	c := client(t, api.Config{
		Login:    &api.Login{Path: "/login", JSON: []byte(`{"password":"pw"}`), Token: "data.1.token"},
		OnSecret: func(s string) { reported = append(reported, s) },
		URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/login" {
				session.Add(1)
				fmt.Fprintf(w, `{"data":[0,{"token":%q}]}`, token())
			} else if writes.Add(1); r.Header.Get("Authorization") != "Bearer "+token() {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}),
	})
	send := func() actuate.Delivery { return c.Send(t.Context(), api.Request{Path: "/pay"}).Delivery }
	assert.Equal(t, actuate.Acknowledged, send())
	assert.Equal(t, actuate.Acknowledged, send())
	session.Add(1)
	assert.Equal(t, actuate.Refused, send())
	assert.Equal(t, actuate.Acknowledged, send())
	assert.EqualValues(t, 4, writes.Load())
	assert.Equal(t, []string{"token-1", "token-3"}, reported)
}

func TestLoginIsRenewedWithinItsLifetime(t *testing.T) {
	var logins atomic.Int32
	c := client(t, api.Config{
		Login: &api.Login{Path: "/login", TokenHeader: "X-Token", Header: "X-Session", Lifetime: time.Nanosecond},
		URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/login" {
				w.Header().Set("X-Token", fmt.Sprint(logins.Add(1)))
			} else {
				assert.Equal(t, r.URL.Path[1:], r.Header.Get("X-Session"))
			}
		}),
	})
	for _, path := range []string{"/1", "/2"} {
		assert.Equal(t, actuate.Acknowledged, c.Send(t.Context(), api.Request{Path: path}).Delivery)
	}
}

func TestFormLoginWithCookiesAndCSRF(t *testing.T) {
	var session atomic.Int32
	cookie := func() string { return fmt.Sprint("session-number-", session.Load()) }
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sid, err := r.Cookie("sid")
		switch route := r.Method + " " + r.URL.Path; {
		case route == "GET /login":
			fmt.Fprint(w, `<meta name="csrf" content="for-login">`)
		case route == "POST /login":
			if r.PostFormValue("csrf") == "for-login" && r.PostFormValue("password") == "right" {
				session.Add(1)
				http.SetCookie(w, &http.Cookie{Name: "sid", Value: cookie()})
				http.Redirect(w, r, "/", http.StatusSeeOther)
			}
		case err != nil || sid.Value != cookie():
			assert.Equal(t, "GET", r.Method, "a write was sent without a session")
			http.Redirect(w, r, "/login?next=x", http.StatusFound)
		case route == "GET /page":
			fmt.Fprint(w, `<form action="/logout"><input name="csrf" value="other"></form><form action="pay"><input value="a&amp;b" name="csrf"></form>`)
		case r.PostFormValue("csrf") != "a&b" || r.Header.Get("Origin") != "http://"+r.Host:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	as := func(password string) *api.Client {
		return client(t, api.Config{URL: address, Login: &api.Login{
			Path: "/login", Form: map[string]string{"password": password}, Cookie: "sid", CSRF: &api.CSRF{Field: "csrf"},
		}})
	}
	pay := api.Request{Path: "/pay", Form: url.Values{"amount": {"1"}}, CSRF: &api.CSRF{Page: "/page", Field: "csrf"}}

	c := as("right")
	assert.Equal(t, actuate.Acknowledged, c.Send(t.Context(), pay).Delivery)
	session.Add(1) // fetching the token discovers that the session has ended
	assert.Equal(t, actuate.Acknowledged, c.Send(t.Context(), pay).Delivery)
	assert.Len(t, pay.Form, 1)

	report := as("wrong").Send(t.Context(), pay)
	assert.Equal(t, actuate.NotSent, report.Delivery)
	assert.Contains(t, report.Detail, "no session cookie")

	pay.CSRF.Field = "absent"
	report = c.Send(t.Context(), pay)
	assert.Equal(t, actuate.NotSent, report.Delivery)
	assert.Contains(t, report.Detail, `named "absent"`)
}

func TestCSRFFromCookieToHeader(t *testing.T) {
	c := client(t, api.Config{Basic: &api.Basic{User: "me", Password: "pw"}, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		assert.Equal(t, "me:pw", user+":"+password)
		if r.Method == http.MethodGet {
			http.SetCookie(w, &http.Cookie{Name: "XSRF", Value: "a+b%3D"})
		} else if r.Header.Get("X-XSRF") != "a+b=" {
			w.WriteHeader(http.StatusForbidden)
		}
	})})
	report := c.Send(t.Context(), api.Request{JSON: []byte("{}"), CSRF: &api.CSRF{Cookie: "XSRF", Header: "X-XSRF"}})
	assert.Equal(t, actuate.Acknowledged, report.Delivery)
}

func TestClientCredentials(t *testing.T) {
	var issued atomic.Int32
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("X-Key"), "the target's headers reached the issuer")
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != "right" || r.FormValue("scope") != "pay" || r.FormValue("audience") != "erp" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client","error_description":"wro... is not it"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":"access-%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
	})
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer access-1", r.Header.Get("Authorization"))
	})
	var reported []string
	with := func(secret string) *api.Client {
		return client(t, api.Config{
			URL: target, Headers: map[string]string{"X-Key": "k"}, OnSecret: func(s string) { reported = append(reported, s) },
			OAuth2: &api.OAuth2{TokenURL: issuer, ClientID: "id", ClientSecret: secret, Scopes: []string{"pay"}, Params: map[string]string{"audience": "erp"}},
		})
	}
	c := with("right")
	for range 2 {
		assert.Equal(t, actuate.Acknowledged, c.Send(t.Context(), api.Request{}).Delivery)
	}
	assert.Equal(t, []string{"access-1"}, reported)

	report := with("wrong").Send(t.Context(), api.Request{})
	assert.Equal(t, actuate.NotSent, report.Delivery)
	assert.Contains(t, report.Detail, "invalid_client")
	assert.NotContains(t, report.Detail, "wro")
}

func TestRateLimit(t *testing.T) {
	c := client(t, api.Config{Rate: 50, URL: serve(t, func(http.ResponseWriter, *http.Request) {})})
	began := time.Now()
	for range 6 {
		assert.Equal(t, actuate.Acknowledged, c.Send(t.Context(), api.Request{}).Delivery)
	}
	assert.Greater(t, time.Since(began), 95*time.Millisecond)
}

func TestEverChangingCookieIsNotReportedForEver(t *testing.T) {
	var served atomic.Int32
	reported := 0
	c := client(t, api.Config{OnSecret: func(string) { reported++ }, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: fmt.Sprint("session-value-", served.Add(1))})
		http.Error(w, r.Header.Get("Cookie"), http.StatusConflict)
	})})
	for range 40 {
		assert.NotContains(t, c.Send(t.Context(), api.Request{}).Detail, "session-value")
	}
	assert.Equal(t, 32, reported)
}
