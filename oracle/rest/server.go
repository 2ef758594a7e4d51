package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

var (
	errNotFound   = errors.New("status 404 Not Found; check the collection's path")
	errBadRequest = errors.New("check the collection's query parameters")
)

type server struct {
	base     *url.URL
	client   *http.Client
	maxBytes int64
	scale    float64 // of the other limits
}

// address appends a path, which may have a query, to the base URL.
func (s *server) address(path string) (*url.URL, error) {
	relative, err := url.Parse(path)
	if err != nil || !strings.HasPrefix(path, "/") || relative.Host != "" {
		return nil, errors.New("its path must begin with one slash, as in /payments")
	}
	address := *s.base
	address.Path = strings.TrimSuffix(s.base.Path, "/") + relative.Path
	address.RawPath = strings.TrimSuffix(s.base.EscapedPath(), "/") + relative.EscapedPath()
	address.RawQuery = strings.Trim(s.base.RawQuery+"&"+strings.ReplaceAll(relative.RawQuery, " ", "%20"), "&")
	return &address, nil
}

// follow resolves a link to the next page. The client's credentials go with
// every request, so the link may not lead to another server.
func (s *server) follow(from *url.URL, link string) (*url.URL, error) {
	next, err := from.Parse(link)
	if err != nil {
		return nil, errors.New("the link to the next page is not a URL; if it is a cursor, set the paging to a cursor")
	}
	if origin(next) != origin(s.base) {
		return nil, fmt.Errorf("the next page is on another server, %q; use that address for the oracle, or page in another way", origin(next))
	}
	next.User = s.base.User
	return next, nil
}

func origin(u *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}

func (s *server) get(ctx context.Context, address *url.URL) (answer, error) {
	a, err := s.request(ctx, address)
	if err != nil {
		return answer{}, requestError(address, err)
	}
	return a, nil
}

func (s *server) request(ctx context.Context, address *url.URL) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Cache-Control", "no-cache")
	response, err := s.client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, s.maxBytes+1))

	// A 404 may be old too, so this comes before the status.
	if err := checkFresh(response.Header); err != nil {
		return answer{}, err
	}
	code := response.StatusCode
	status := strings.TrimSpace(fmt.Sprint("status ", code, " ", http.StatusText(code)))
	switch {
	case code == http.StatusNotFound:
		return answer{}, errNotFound
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return answer{}, fmt.Errorf("%s; check the oracle's credentials", status)
	case code == http.StatusBadRequest || code == http.StatusUnprocessableEntity:
		return answer{}, fmt.Errorf("%s; %w", status, errBadRequest)
	case code == http.StatusPartialContent:
		return answer{}, fmt.Errorf("%s, so there are more records; ask for pages that the server answers with 200, by %s", status, byNumber)
	case code/100 == 3:
		return answer{}, fmt.Errorf("%s, a redirect; check the oracle's credentials and the collection's path", status)
	case code != http.StatusOK:
		return answer{}, errors.New(status)
	case err != nil:
		return answer{}, fmt.Errorf("the answer was cut off: %w", err)
	case int64(len(body)) > s.maxBytes:
		return answer{}, fmt.Errorf("the answer is over %d bytes; ask for smaller pages, or raise that limit with max_bytes", s.maxBytes)
	}
	return s.parse(response.Header, body)
}

func (s *server) parse(header http.Header, body []byte) (a answer, err error) {
	a = answer{header: header, bytes: int64(len(body))}
	if a.values, err = s.measure(body); err != nil {
		return answer{}, err
	}
	for _, texts := range header {
		for _, text := range texts {
			// A header may hold JSON too, which is searched for signs of more records.
			if a.bytes += int64(len(text)); strings.HasPrefix(text, "{") {
				values, err := s.measure([]byte(text))
				if err != nil {
					return answer{}, err
				}
				a.values += values
			}
		}
	}
	a.body, err = decode(body)
	return a, err
}

// requestError names the request without its query, which may hold a secret.
func requestError(address *url.URL, err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("GET %s%s: %w", origin(address), address.EscapedPath(), err)
}
