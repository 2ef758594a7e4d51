package gui

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"maps"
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
	// sent holds the requests that may not be repeated, and underway finds
	// those that have not ended.
	sent     map[digest]standing
	underway map[network.RequestID]digest
	// answered is set once one of the commit's requests has ended.
	answered bool
}

type digest [sha256.Size]byte

// A standing is why a request may not be repeated.
type standing struct {
	// first is set if it was made before any of the commit's requests had ended.
	// Later ones, such as polls for a result, may repeat once they have succeeded.
	first bool
	// inDoubt is set while it is under way, and for good if it fails.
	inDoubt bool
}

func enableInterception(ctx context.Context, tab *chromedp.Target) error {
	var patterns []*fetch.RequestPattern
	for _, kind := range []network.ResourceType{network.ResourceTypeDocument, network.ResourceTypeXHR, network.ResourceTypeFetch, network.ResourceTypePing} {
		patterns = append(patterns, &fetch.RequestPattern{ResourceType: kind})
	}
	return send(ctx, tab, fetch.Enable, fetch.EnableParams{Patterns: patterns})
}

// reset forgets earlier requests, at a new page or a new commit.
func (o *once) reset(commit bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.armed, o.answered = commit, false
	o.sent, o.underway = map[digest]standing{}, map[network.RequestID]digest{}
}

// disarm is for any other input. A page may still retry a request in doubt.
func (o *once) disarm() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.armed = false
	maps.DeleteFunc(o.sent, func(_ digest, s standing) bool { return !s.inDoubt })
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
		p.once.end(e.RequestID, e.Response.Status == http.StatusRequestTimeout || e.Response.Status >= http.StatusInternalServerError)
	case *network.EventLoadingFailed:
		p.once.end(e.RequestID, true)
	case *page.EventFrameNavigated:
		if e.Frame.ParentID == "" && p.once.relay != nil {
			p.once.relay.EndAll()
		}
	}
}

func (o *once) admit(e *fetch.EventRequestPaused) bool {
	o.end(e.NetworkID, false) // a redirect keeps its request's id
	o.mu.Lock()
	defer o.mu.Unlock()
	method := e.Request.Method
	reads := method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
	said := digestOf(e.Request)
	if _, repeat := o.sent[said]; repeat {
		return false
	}
	// Some applications save through a link, so a commit's first reads count too.
	if !o.armed || reads && o.answered {
		return true
	}
	if !reads {
		o.sent[said], o.underway[e.NetworkID] = standing{first: !o.answered, inDoubt: true}, said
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

func (o *once) end(id network.RequestID, inDoubt bool) {
	if o.relay != nil {
		o.relay.End(string(id))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	said, ours := o.underway[id]
	if !ours {
		return
	}
	delete(o.underway, id)
	o.answered = true
	switch {
	case inDoubt:
	case o.armed && o.sent[said].first:
		o.sent[said] = standing{first: true}
	default:
		delete(o.sent, said)
	}
}

// digestOf identifies a request by what it says. The boundary of a multipart
// body is random, so it is left out.
func digestOf(r *network.Request) digest {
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
	return digest(hash.Sum(nil))
}
