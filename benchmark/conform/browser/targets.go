package browser

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/benchmark/conform"
)

const payees = `<table><tr><td id=first>Ann<td><button id=ann>Pay</button>
	<tr><td id=second>Bob<td><button id=bob>Pay</button><tr><td>Cy<td><button id=cy>Pay</button></table>`

func (p target) payButton(name string) screen.Input {
	return clickOn(p.t.Find(p, screen.Target{Role: "button", Row: []string{name}}))
}

func (r *rig) stableRef(t *conform.Trial) {
	p := r.open(t, payees)
	for _, in := range []screen.Input{p.payButton("Bob"), p.payButton("Cy"), p.payButton("Ann")} {
		t.Act(p, in)
	}
	p.logged("bob,cy,ann")
}

func (r *rig) staleRef(t *conform.Trial) {
	p := r.open(t, payees)
	ann, bob, cy := p.payButton("Ann"), p.payButton("Bob"), p.payButton("Cy")
	p.ask(`ann.closest("tr").before(cy.closest("tr"))`)
	t.Act(p, cy)
	p.ask(`first.textContent = "Dee", bob.replaceWith(bob.cloneNode(true))`)
	t.Refused(p, screen.Action{Input: ann}, screen.StaleRef)
	t.Refused(p, screen.Action{Input: bob}, screen.StaleRef)
	p.logged("cy")

	_, err := p.Act(t.Context(), screen.Input{Verb: screen.Open, Text: p.ask("location.href") + "again"})
	t.Must(err)
	t.Refused(p, screen.Action{Input: cy}, screen.StaleRef)
	p.logged("")
}

func (r *rig) namesakes(t *conform.Trial) {
	var page strings.Builder
	for _, place := range "35142" {
		page.WriteString(`<button id=` + string(place) + ` style="order:` + string(place) + `">Same</button>`)
	}
	p := r.open(t, `<div style="display:flex">`+page.String()+`</div>`)
	third := conform.Click("Same")
	t.Refused(p, third, screen.Ambiguous)
	third.Target.Index = 3
	t.Do(p, third)
	p.logged("3")
}

func (r *rig) bigTree(t *conform.Trial) {
	buttons, _ := numbered(2500) // each with its text, so 5,000 nodes
	p := r.open(t, buttons)
	began := time.Now()
	snap := t.Snapshot(p)
	took := time.Since(began)
	t.Equal("nodes under the document", len(snap.Nodes)-1, 5000)
	t.Equal("the snapshot is capped", snap.Capped, false)
	if took >= time.Second {
		t.Warnf("5,000 nodes took %s, over the second allowed; the browser's time to build its tree depends on the machine and its load", took.Round(time.Millisecond))
	}
	p.ask(`document.body.innerHTML = "<main>" + "<div hidden>More</div>".repeat(25000) + "</main>", 0`)
	t.Equal("an endless tree is capped", t.Snapshot(p).Capped, true)
}

func (r *rig) modal(t *conform.Trial) {
	p := r.open(t, `<button>Save</button><dialog id=ask><button onclick="ask.close()">Close</button></dialog>
		<div id=cover hidden style="position:fixed;inset:0;background:#0003" onclick="log.push('cover')"></div>`)
	save := screen.Action{Input: clickOn(p.find("button", "Save"))}
	p.ask("cover.hidden = false")
	t.Refused(p, save, screen.Covered)
	p.ask("cover.hidden = true, ask.showModal()")
	t.Refused(p, save, screen.Covered, screen.StaleRef)
	t.Do(p, conform.Click("Close"), conform.Click("Save"))
	p.logged("Close,Save")
}

func (r *rig) closed(t *conform.Trial) {
	arrived := make(chan struct{})
	routes := http.NewServeMux()
	routes.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	})
	p := r.openWith(t, gui.PageOptions{}, `<form action=/slow><button>Go</button></form>`, routes)
	t.Keep(p)
	click := screen.Action{Input: clickOn(p.find("button", "Go"))}
	go func() {
		select {
		case <-arrived:
			p.Close()
		case <-t.Context().Done():
		}
	}()
	t.Refused(p, click, screen.Unresponsive) // it was sent, so its fate is unknown
	t.Refused(p, click, screen.Closed)
}

func (r *rig) hungApp(t *conform.Trial) {
	hung, release := make(chan struct{}), make(chan struct{})
	routes := http.NewServeMux()
	routes.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) {
		close(hung)
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	// A synchronous request stops the page as an endless loop would, and can be ended.
	p := r.openWith(t, gui.PageOptions{}, `<button onclick="const x = new XMLHttpRequest; x.open('GET', '/hang', false); try { x.send() } catch {}">Hang</button>`, routes)
	click := clickOn(p.find("button", "Hang"))
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go func() {
		select {
		case <-hung:
			giveUp()
		case <-ctx.Done():
		}
	}()
	_, err := p.Act(ctx, click)
	t.Equal("the hung click", screen.CodeOf(err), screen.Unresponsive)
	t.Must(t.Context().Err())

	other := r.open(t, `<button>Fine</button>`)
	t.Do(other, conform.Click("Fine"))
	other.logged("Fine")
	close(release)
	p.logged("Hang")
}
