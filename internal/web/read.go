package web

import (
	"context"
	"errors"
	"io"
	"net/http"
)

// Client returns a client for reads. It logs in when it must, and repeats a read
// once if the session turns out to have expired, so it must never carry a write.
// It refuses every other origin, whether named by a redirect or by the caller.
func (s *Session) Client() *http.Client {
	return &http.Client{Transport: reader{s}}
}

type reader struct{ session *Session }

func (r reader) RoundTrip(req *http.Request) (*http.Response, error) {
	s := r.session
	g, err := s.currentGrant(req.Context())
	if err != nil {
		return nil, err
	}
	resp, err := s.pooled(req, g)
	if err != nil || !s.dropIfExpired(g, resp) || (req.Body != nil && req.GetBody == nil) {
		return resp, err
	}
	resp.Body.Close()
	if g, err = s.currentGrant(req.Context()); err != nil {
		return nil, err
	}
	again := req.Clone(req.Context())
	if req.Body != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return s.pooled(again, g)
}

// CloseIdleConnections makes the method of that name work on the client.
func (r reader) CloseIdleConnections() { r.session.Close() }

// anonymous carries the requests of a login itself.
type anonymous struct{ session *Session }

func (a anonymous) RoundTrip(req *http.Request) (*http.Response, error) {
	return a.session.pooled(req, &grant{})
}

// pooled sends a request that is safe to repeat, over a kept connection.
func (s *Session) pooled(req *http.Request, g *grant) (*http.Response, error) {
	if !s.sameOrigin(req.URL) {
		return nil, errors.New("the address lies outside the configured url, so credentials are not sent there; correct the url")
	}
	if err := s.limiter.Wait(req.Context()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(req.Context(), s.config.Timeout)
	resp, err := s.transport.RoundTrip(s.dress(ctx, req, g))
	if err != nil {
		cancel()
		return nil, err
	}
	s.keepCookies(req.URL, resp)
	resp.Request = req // the dressed one holds credentials
	resp.Body = timedBody{resp.Body, cancel}
	return resp, nil
}

type timedBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b timedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
