package vision_test

import (
	"context"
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
	"github.com/countersign/countersign/actuate/vision"
	"github.com/countersign/countersign/internal/testenv"
)

// shared is one browser and one Tesseract for all tests.
var shared struct {
	sync.Once
	browser *gui.Browser
	ladder  *vision.Ladder
	err     error
}

func TestMain(m *testing.M) {
	code := m.Run()
	if shared.browser != nil {
		shared.browser.Close()
		shared.ladder.Close()
	}
	os.Exit(code)
}

// A site is a page whose content a test replaces at will.
type site struct {
	t    *testing.T
	page *gui.Page
	url  string
}

func visit(t *testing.T, body string) *site {
	t.Helper()
	testenv.Program(t, "chromium-headless-shell", "chromium")
	testenv.Program(t, "tesseract")
	shared.Do(func() {
		shared.ladder = vision.New(vision.Options{Only: true})
		shared.browser, shared.err = gui.Launch(context.Background(), gui.Options{LoopbackOnly: true})
	})
	require.NoError(t, shared.err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, `<!doctype html><script>var log = []; onclick = e => log.push(e.target.id)</script>
			<style>body { font: 16px/24px "DejaVu Sans"; margin: 24px } td { padding: 6px 16px; width: 160px }</style>`+r.FormValue("body"))
	}))
	t.Cleanup(server.Close)
	page, err := shared.browser.NewPage(t.Context(), gui.PageOptions{Width: 720, Height: 420})
	require.NoError(t, err)
	t.Cleanup(func() { page.Close() })
	return (&site{t: t, page: page, url: server.URL}).show(body)
}

func (s *site) show(body string) *site {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodGet, s.url, nil)
	require.NoError(s.t, err)
	query := request.URL.Query()
	query.Set("body", body)
	_, err = s.page.Act(s.t.Context(), screen.Input{Verb: screen.Open, Text: s.url + "/?" + query.Encode()})
	require.NoError(s.t, err)
	return s
}

func (s *site) still() vision.Still {
	s.t.Helper()
	shot, err := s.page.Capture(s.t.Context())
	require.NoError(s.t, err)
	return shared.ladder.Still(shot)
}

func (s *site) node(t screen.Target) screen.Node {
	s.t.Helper()
	snap, err := s.page.Snapshot(s.t.Context())
	require.NoError(s.t, err)
	n, err := snap.Resolve(t)
	require.NoError(s.t, err)
	return n
}

// record gives a target the look that it has now.
func (s *site) record(t screen.Target, caption string) screen.Target {
	s.t.Helper()
	look, err := s.still().Describe(s.t.Context(), vision.Control{Role: t.Role, Name: t.Name, Caption: caption, Bounds: s.node(t).Bounds})
	require.NoError(s.t, err)
	look.Asset = "assets/" + t.Name + ".png"
	t.Look = look
	return t
}

// finds asserts that pixels find t on a rung, where the tree has the control is.
func (s *site) finds(t screen.Target, rung string, is screen.Target) {
	s.t.Helper()
	m, err := s.still().Find(s.t.Context(), t)
	require.NoError(s.t, err)
	require.Equal(s.t, rung, m.Rung)
	require.True(s.t, m.Place.Point.In(s.node(is).Bounds), "%v is not in %v", m.Place.Point, s.node(is).Bounds)
}

func (s *site) refuses(t screen.Target, code screen.Code) {
	s.t.Helper()
	m, err := s.still().Find(s.t.Context(), t)
	require.Equal(s.t, code, screen.CodeOf(err), "%+v %v", m, err)
}

func (s *site) eval(expression string) (result string) {
	s.t.Helper()
	require.NoError(s.t, s.page.Evaluate(s.t.Context(), "String("+expression+")", &result))
	return result
}

func (s *site) driver(l *vision.Ladder) screen.Driver { return l.Driver(s.page, time.Minute) }

// once runs a question on a single view, where a driver would wait for it to pass.
func (s *site) once(d screen.Driver) screen.View {
	s.t.Helper()
	v, err := d.Finder.Observe(s.t.Context(), d.Screen)
	require.NoError(s.t, err)
	return v
}

func named(role, name string, row ...string) screen.Target {
	return screen.Target{Role: role, Name: name, Row: row}
}

func do(verb screen.Verb, t screen.Target, text string) screen.Action {
	return screen.Action{Input: screen.Input{Verb: verb, Text: text}, Target: t}
}
