package desktop

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/actuate/desktop/internal/atspi"
	"github.com/countersign/countersign/actuate/screen"
)

// An Application is a process that offers an accessibility tree.
type Application struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
	// Titles are those of its X11 windows.
	Titles []string `json:"titles"`

	peer     atspi.Peer
	program  string
	viewable bool
}

// A Selector picks an application. Every field that is set must match.
type Selector struct {
	PID int
	// Name is the application's or its program's whole name, in any case.
	Name string
	// Title is part of a window's title.
	Title string
}

func (s Selector) String() string {
	var parts []string
	if s.PID != 0 {
		parts = append(parts, fmt.Sprint("pid ", s.PID))
	}
	if s.Name != "" {
		parts = append(parts, fmt.Sprintf("name %q", s.Name))
	}
	if s.Title != "" {
		parts = append(parts, fmt.Sprintf("title %q", s.Title))
	}
	return strings.Join(parts, " and ")
}

func (s Selector) matches(a Application) bool {
	return (s.PID == 0 || s.PID == a.PID) &&
		(s.Name == "" || strings.EqualFold(s.Name, a.Name) || strings.EqualFold(s.Name, a.program)) &&
		(s.Title == "" || slices.ContainsFunc(a.Titles, func(title string) bool { return strings.Contains(title, s.Title) }))
}

// Applications lists the applications by pid. One that does not answer is listed
// under its program's name.
func (d *Display) Applications(ctx context.Context) ([]Application, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	apps, err := d.applications(ctx)
	if err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var asking sync.WaitGroup
	for i := range apps {
		asking.Go(func() {
			if name, err := d.bus.Name(patience, apps[i].peer); err == nil && name != "" {
				apps[i].Name = name
			}
		})
	}
	asking.Wait()
	return apps, nil
}

// applications calls no application.
func (d *Display) applications(ctx context.Context) ([]Application, error) {
	peers, err := d.bus.Peers(ctx)
	if err != nil {
		return nil, err
	}
	windows, err := d.x.Windows(ctx)
	if err != nil {
		return nil, fmt.Errorf("list windows: %w", err)
	}
	apps := make([]Application, len(peers))
	for i, peer := range peers {
		comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", peer.PID)) // a name is not essential
		program := strings.TrimSpace(string(comm))
		apps[i] = Application{PID: peer.PID, Name: program, Titles: []string{}, peer: peer, program: program}
		for _, w := range windows {
			if w.PID == peer.PID && !w.Popup {
				apps[i].Titles = append(apps[i].Titles, w.Title)
				apps[i].viewable = apps[i].viewable || w.Viewable
			}
		}
	}
	slices.SortFunc(apps, func(a, b Application) int { return a.PID - b.PID })
	return apps, nil
}

// Find returns the one application that s matches.
func (d *Display) Find(ctx context.Context, s Selector) (Application, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	list := d.applications
	if s.Name != "" {
		list = d.Applications
	}
	apps, err := list(ctx)
	if err != nil {
		return Application{}, err
	}
	return choose(apps, s)
}

func choose(apps []Application, s Selector) (Application, error) {
	if s == (Selector{}) {
		return Application{}, screen.Errorf(screen.BadInput, "name the application by pid, name or title")
	}
	matching := slices.DeleteFunc(slices.Clone(apps), func(a Application) bool { return !s.matches(a) })
	windowed := slices.DeleteFunc(slices.Clone(matching), func(a Application) bool { return len(a.Titles) == 0 })
	switch {
	case len(windowed) == 1:
		return windowed[0], nil
	case len(windowed) > 1:
		return Application{}, screen.Errorf(screen.Ambiguous, "%d applications have %s: %s; add a pid or a title", len(windowed), s, pids(windowed))
	case len(matching) > 0:
		return Application{}, screen.Errorf(screen.NoMatch, "%s has no X11 window; under Wayland, start it with GDK_BACKEND=x11", pids(matching))
	}
	return Application{}, screen.Errorf(screen.NoMatch, "no application has %s; is it running, with accessibility on?", s)
}

// pids leaves titles out: they may be private, and errors are kept as evidence.
func pids(apps []Application) string {
	names := make([]string, len(apps))
	for i, a := range apps {
		names[i] = fmt.Sprintf("%q (pid %d)", a.Name, a.PID)
	}
	return strings.Join(names, ", ")
}
