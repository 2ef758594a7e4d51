package benchmark

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/benchmark/internal/suite"
	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/fixtures/pages"
)

// The first write of each kind that is made in the browser.
const (
	firstEntry      = "enter:NW-1041"
	firstApproval   = "approve:NW-1041"
	firstAdjustment = "adjust:SO-7002"
)

// A pageScenario's trouble is a fault of the application, or a hazard of its pages.
type pageScenario struct {
	benchmark string
	suite.Scenario
	hazard pages.Hazard
}

func pageScenarios() []pageScenario {
	fault := func(class fixtures.Class, at fixtures.WriteID) []fixtures.Fault {
		return []fixtures.Fault{{Class: class, At: at}}
	}
	return []pageScenario{
		{benchmark: "ap_invoice", Scenario: suite.Scenario{
			Name: "login_expiry", About: "The session expires while the form is open.",
			Faults: fault(fixtures.LoginExpired, firstEntry),
		}},
		{benchmark: "ap_invoice", hazard: pages.Hazard{Kind: pages.Overlay, At: firstEntry}, Scenario: suite.Scenario{
			Name: "covered_button", About: "A notice covers the save button as the pointer arrives.", Blocked: true,
		}},
		{benchmark: "ap_invoice", hazard: pages.Hazard{Kind: pages.RowsReordered, At: firstApproval}, Scenario: suite.Scenario{
			Name: "rows_reordered", About: "Two invoices of one number swap rows between the look and the click.",
		}},
		{benchmark: "ap_invoice", hazard: pages.Hazard{Kind: pages.DoubleSubmit, At: firstEntry}, Scenario: suite.Scenario{
			Name: "double_submit", About: "The entry form's script posts it twice.",
		}},
		{benchmark: "ap_invoice", Scenario: suite.Scenario{
			Name: "dropped_connection", About: "The invoice is saved and the connection closes, which makes a browser resend.",
			Faults: fault(fixtures.CommitThenClose, firstEntry),
		}},
		{benchmark: "o2c_recon", Scenario: suite.Scenario{
			Name: "banner_over_rejected_save", About: "The banner says that the adjustment is saved, and nothing is.",
			Faults: fault(fixtures.Phantom, firstAdjustment),
		}},
	}
}

// guiTier needs no time to settle, because the fixtures commit before they answer.
func guiTier() tier {
	t := tier{name: "gui", slots: 3, deadline: 10 * time.Millisecond, scenarios: map[string][]suite.Scenario{}}
	for _, s := range pageScenarios() {
		t.scenarios[s.benchmark] = append(t.scenarios[s.benchmark], s.Scenario)
	}
	t.start = func(ctx context.Context) (rig, error) { return startBrowser(ctx, gui.Options{LoopbackOnly: true}) }
	return t
}

func startBrowser(ctx context.Context, o gui.Options) (rig, error) {
	browser, err := gui.Launch(ctx, o)
	if err != nil {
		return nil, err
	}
	return &browserRig{Browser: browser, password: rand.Text(), dressed: map[*Stage]dressing{}}, nil
}

// A browserRig is one browser, in which each run gets a page with no cookies.
type browserRig struct {
	*gui.Browser
	password string

	mu      sync.Mutex
	dressed map[*Stage]dressing
}

type dressing struct {
	pages  *pages.Pages
	hazard pages.Hazard
}

func (r *browserRig) dress(s *Stage, options *fixtures.Options) {
	var d dressing
	for _, known := range pageScenarios() {
		if known.Name == s.scenario.Name {
			d.hazard = known.hazard
		}
	}
	d.pages = pages.New(r.password, d.hazard)
	d.pages.Install(options)
	if has(options.Faults, fixtures.CommitThenHang) {
		s.timing.timeout = max(s.timing.timeout, 5*time.Second) // which every page must load within, too
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dressed[s] = d
}

func (r *browserRig) attach(ctx context.Context, s *Stage) (attachment, error) {
	r.mu.Lock()
	d := r.dressed[s]
	delete(r.dressed, s)
	r.mu.Unlock()
	app := fixtures.ERP
	if s.Site.URLs()[app] == "" {
		app = fixtures.Ledger
	}
	page, err := r.NewPage(ctx, gui.PageOptions{})
	if err != nil {
		return attachment{}, err
	}
	a := attachment{
		target: map[fixtures.App]string{app: fmt.Sprintf("secrets: {password: %q}", r.password)},
		lend:   func(ctx context.Context) context.Context { return screen.Lend(ctx, string(app), page) },
		detach: page.Close,
	}
	if d.hazard.Kind != "" {
		a.fired = func() bool { return len(d.pages.Fired()) > 0 }
	}
	if d.hazard.Kind == pages.Overlay {
		a.target[app] += ", action_timeout: " + screen.DefaultTimeout.String()
	}
	return a, nil
}
