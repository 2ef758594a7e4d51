package gui_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/internal/testenv"
)

// shared is one browser for all the tests that need no settings of their own.
var shared struct {
	sync.Once
	browser *gui.Browser
	err     error
}

func TestMain(m *testing.M) {
	if path := os.Getenv(holdBrowser); path != "" {
		holdUntilKilled(path)
	}
	code := m.Run()
	if shared.browser != nil {
		shared.browser.Close()
	}
	os.Exit(code)
}

func browser(t *testing.T) *gui.Browser {
	t.Helper()
	testenv.Program(t, "chromium-headless-shell", "chromium")
	shared.Do(func() { shared.browser, shared.err = gui.Launch(context.Background(), gui.Options{LoopbackOnly: true}) })
	require.NoError(t, shared.err)
	return shared.browser
}

// A site is a page under test and the server behind it.
type site struct {
	screen.Driver
	t    *testing.T
	page *gui.Page
	url  string
}

func html(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, `<!doctype html><script>var log = []</script>`+body)
	}
}

func visit(t *testing.T, handler http.Handler) *site {
	t.Helper()
	return visitIn(t, browser(t), gui.PageOptions{}, handler)
}

func visitIn(t *testing.T, b *gui.Browser, o gui.PageOptions, handler http.Handler) *site {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	page, err := b.NewPage(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() { page.Close() })
	s := &site{Driver: screen.Driver{Screen: page, Timeout: time.Minute}, t: t, page: page, url: server.URL}
	s.do(open(s.url))
	return s
}

func (s *site) do(actions ...screen.Action) {
	s.t.Helper()
	_, err := s.Sequence(s.t.Context(), actions...)
	require.NoError(s.t, err)
}

func (s *site) eval(expression string) (result string) {
	s.t.Helper()
	require.NoError(s.t, s.page.Evaluate(s.t.Context(), fmt.Sprintf("String(%s)", expression), &result))
	return result
}

func (s *site) node(target screen.Target) screen.Node {
	s.t.Helper()
	snap, err := s.page.Snapshot(s.t.Context())
	require.NoError(s.t, err)
	node, err := snap.Resolve(target)
	require.NoError(s.t, err)
	return node
}

// clickRef tries one click, with no waiting, and returns why it was refused.
func (s *site) clickRef(ref screen.Ref) screen.Code {
	_, err := s.page.Act(s.t.Context(), screen.Input{Verb: screen.Click, At: screen.Place{Ref: ref}})
	if err != nil {
		require.NotEmpty(s.t, screen.CodeOf(err), err)
	}
	return screen.CodeOf(err)
}

func button(name string, row ...string) screen.Target {
	return screen.Target{Role: "button", Name: name, Row: row}
}

func open(url string) screen.Action {
	return screen.Action{Input: screen.Input{Verb: screen.Open, Text: url}}
}

func click(target screen.Target) screen.Action {
	return screen.Action{Input: screen.Input{Verb: screen.Click}, Target: target}
}

func commit(target screen.Target) screen.Action {
	return screen.Action{Input: screen.Input{Verb: screen.Click, Commit: true}, Target: target}
}

func fill(verb screen.Verb, name, text string) screen.Action {
	return screen.Action{Input: screen.Input{Verb: verb, Text: text}, Target: screen.Target{Name: name, Role: map[screen.Verb]string{
		screen.SetText: "textbox", screen.Select: "combobox", screen.SetChecked: "checkbox", screen.Keys: "textbox",
	}[verb]}}
}

func check(texts ...string) screen.Action {
	return screen.Action{Input: screen.Input{Verb: screen.Check}, Condition: screen.Condition{Shows: texts}}
}
