package desktop

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/countersign/countersign/actuate/screen"
)

func TestOtherPlatformsAreRefused(t *testing.T) {
	assert.NoError(t, checkSystem("linux"))
	assert.ErrorContains(t, checkSystem("darwin"), "not on macOS")
	assert.ErrorContains(t, checkSystem("windows"), "not on Windows")

	session := func(env map[string]string) error { return checkSession(func(name string) string { return env[name] }) }
	assert.NoError(t, session(map[string]string{"DISPLAY": ":0", "WAYLAND_DISPLAY": "wayland-0"}))
	assert.ErrorContains(t, session(map[string]string{"WAYLAND_DISPLAY": "wayland-0"}), "Wayland session without X11")
	assert.Equal(t, screen.Unsupported, screen.CodeOf(session(nil)))
}

func TestChoosingAnApplication(t *testing.T) {
	apps := []Application{
		{PID: 1, Name: "mousepad", Titles: []string{"a.csv - Mousepad"}},
		{PID: 2, Name: "mousepad", Titles: []string{"b.csv - Mousepad"}},
		{PID: 3, Name: "Ledger", program: "ledger-bin", Titles: []string{"Ledger"}},
		{PID: 4, Name: "native-wayland"},
	}
	for selector, pid := range map[Selector]int{
		{PID: 2}: 2, {Title: "a.csv"}: 1, {Name: "ledger"}: 3, {Name: "ledger-bin"}: 3, {Name: "Mousepad", Title: "b.csv"}: 2,
	} {
		app, err := choose(apps, selector)
		assert.NoError(t, err)
		assert.Equal(t, pid, app.PID, selector)
	}
	for selector, code := range map[Selector]screen.Code{
		{}: screen.BadInput, {Name: "mousepad"}: screen.Ambiguous, {Title: ".csv"}: screen.Ambiguous,
		{Name: "mouse"}: screen.NoMatch, {PID: 1, Title: "b.csv"}: screen.NoMatch, {PID: 4}: screen.NoMatch,
	} {
		_, err := choose(apps, selector)
		assert.Equal(t, code, screen.CodeOf(err), selector)
	}
}
