package gui

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/countersign/countersign/actuate/gui/internal/relay"
)

// once lets a commit's request out once. It turns back the page's own repeats,
// and has the relay, if there is one, turn back those of the network stack.
type once struct {
	relay *relay.Relay

	mu sync.Mutex
	// armed is set from a commit until the next input.
	armed bool
	// sent holds the commit's requests: those made before any had ended. Later
	// ones, such as polls for a result, may rightly repeat.
	sent     map[[sha256.Size]byte]bool
	underway map[network.RequestID]bool
	answered bool
}

func enableInterception(ctx context.Context, tab *chromedp.Target) error {
	var patterns []*fetch.RequestPattern
	for _, kind := range []network.ResourceType{network.ResourceTypeDocument, network.ResourceTypeXHR, network.ResourceTypeFetch, network.ResourceTypePing} {
		patterns = append(patterns, &fetch.RequestPattern{ResourceType: kind})
	}
	return send(ctx, tab, fetch.Enable, fetch.EnableParams{Patterns: patterns})
}

func (o *once) arm(commit bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.armed, o.answered = commit, false
	o.sent, o.underway = map[[sha256.Size]byte]bool{}, map[network.RequestID]bool{}
}

func (p *Page) intercept(event any) {
	switch e := event.(type) {
	case *fetch.EventRequestPaused:
		admitted := p.once.admit(e)
		// A listener may not call the browser. An error means that the request is gone.
		go func() {
			if admitted {
				_ = send(p.ctx, p.tab, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
			} else {
				_ = send(p.ctx, p.tab, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: network.ErrorReasonAborted})
			}
		}()
	case *network.EventResponseReceived:
		p.once.end(e.RequestID)
	case *network.EventLoadingFailed:
		p.once.end(e.RequestID)
	case *page.EventFrameNavigated:
		if e.Frame.ParentID == "" && p.once.relay != nil {
			p.once.relay.EndAll()
		}
	}
}

func (o *once) admit(e *fetch.EventRequestPaused) bool {
	o.end(e.NetworkID) // a redirect keeps its request's id
	o.mu.Lock()
	defer o.mu.Unlock()
	method := e.Request.Method
	reads := method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
	// Some applications save through a link, so a commit's first reads count too.
	if !o.armed || reads && o.answered {
		return true
	}
	if !reads {
		digest := digestOf(e.Request)
		if o.sent[digest] {
			return false
		}
		if !o.answered {
			o.sent[digest] = true
		}
		o.underway[e.NetworkID] = true
	}
	if address, err := url.Parse(e.Request.URL); err == nil && o.relay != nil {
		port := "80"
		if address.Scheme == "https" {
			port = "443"
		}
		o.relay.Begin(string(e.NetworkID), net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port)))
	}
	return true
}

func (o *once) end(id network.RequestID) {
	if o.relay != nil {
		o.relay.End(string(id))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answered = o.answered || o.underway[id]
}

// digestOf identifies a request by what it says. The boundary of a multipart
// body is random, so it is left out.
func digestOf(r *network.Request) [sha256.Size]byte {
	var body strings.Builder
	for _, part := range r.PostDataEntries {
		body.Write(part.Bytes)
	}
	text := body.String()
	if boundary, _, _ := strings.Cut(text, "\r\n"); strings.HasPrefix(boundary, "------WebKitFormBoundary") {
		text = strings.ReplaceAll(text, boundary, "")
	}
	hash := sha256.New()
	_, _ = io.WriteString(hash, r.Method+" "+r.URL+"\n"+text)
	return [sha256.Size]byte(hash.Sum(nil))
}
