package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/web"
)

func TestReadsShareOneLoginAndOutliveIt(t *testing.T) {
	var session, logins atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			logins.Add(1)
			fmt.Fprintf(w, `{"token":"%d"}`, session.Load())
		} else if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", session.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "found %s", body)
		}
	}))
	defer server.Close()
	s, err := web.New(web.Config{URL: server.URL, Login: &web.Login{Path: "/login", Token: "token"}})
	require.NoError(t, err)
	for round := range 2 {
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				resp, err := s.Client().Post(server.URL+"/search", "text/plain", strings.NewReader("x"))
				if assert.NoError(t, err) {
					defer resp.Body.Close()
					body, _ := io.ReadAll(resp.Body)
					assert.Equal(t, "found x", string(body))
				}
			})
		}
		group.Wait()
		assert.EqualValues(t, round+1, logins.Load())
		session.Add(1)
	}
}

func TestReadsStayOnTheirOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer server.Close()
	s, err := web.New(web.Config{URL: server.URL, Headers: map[string]string{"X-Key": "secret"}})
	require.NoError(t, err)
	_, err = s.Client().Get(server.URL) //nolint:bodyclose // there is no response
	assert.ErrorContains(t, err, "outside the configured url")
}
