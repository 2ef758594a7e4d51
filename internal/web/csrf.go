package web

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/net/html"
)

// addCSRF fetches a token and puts it into w's form or headers.
func (s *Session) addCSRF(ctx context.Context, w Write, pages *http.Client) error {
	c := w.CSRF
	if err := c.Check(w.Form != nil); err != nil {
		return err
	}
	// The write's query stays out: an application that also acts on a GET would act on it.
	page := new(*w.URL)
	page.RawQuery = ""
	if c.Page != "" {
		var err error
		if page, err = s.Resolve(c.Page); err != nil {
			return err
		}
	}
	token, err := s.fetchCSRF(ctx, w, page, pages)
	if err != nil {
		return err
	}
	s.secrets.obtained("csrf", token)
	// Frameworks that check tokens check where the post came from, too.
	for name, value := range map[string]string{"Origin": page.Scheme + "://" + page.Host, "Referer": page.String()} {
		if w.Header.Get(name) == "" && s.headers.Get(name) == "" {
			w.Header.Set(name, value)
		}
	}
	if c.Header != "" {
		return SetHeader(w.Header, c.Header, token)
	}
	w.Form.Set(c.Field, token)
	return nil
}

func (s *Session) fetchCSRF(ctx context.Context, w Write, page *url.URL, pages *http.Client) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return "", withoutURL(err)
	}
	req.Header.Set("Accept", "text/html, */*")
	resp, err := pages.Do(req)
	if err != nil {
		return "", withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return "", fmt.Errorf("its page answered %d; check csrf's page", resp.StatusCode)
	}
	body, err := readBody(resp)
	if err != nil {
		return "", err
	}
	if name := w.CSRF.Cookie; name != "" {
		if token := s.cookie(w.URL, name); token != "" {
			if plain, err := url.PathUnescape(token); err == nil {
				return plain, nil
			}
			return token, nil
		}
		return "", fmt.Errorf("its page set no cookie %q; check csrf's page and cookie", name)
	}
	if token := tokenInPage(body, w.CSRF.Field, resp.Request.URL, w.URL); token != "" {
		return token, nil
	}
	return "", fmt.Errorf("its page has no input or meta element named %q; check csrf's page and field", w.CSRF.Field)
}

func (s *Session) cookie(u *url.URL, name string) string {
	for _, cookie := range s.jar.Cookies(u) {
		if cookie.Name == name {
			return cookie.Value
		}
	}
	return ""
}

// tokenInPage prefers the token of the form that posts to target, since some
// frameworks give each form its own, and otherwise takes the page's first.
func tokenInPage(body []byte, field string, page, target *url.URL) string {
	first, inTargetForm := "", false
	for z := html.NewTokenizer(bytes.NewReader(body)); z.Next() != html.ErrorToken; {
		tag := z.Token()
		if tag.Type == html.TextToken || tag.Type == html.CommentToken {
			continue
		}
		attr := map[string]string{}
		for _, a := range tag.Attr {
			attr[a.Key] = a.Val
		}
		switch {
		case tag.Data == "form":
			action, err := page.Parse(attr["action"])
			inTargetForm = tag.Type != html.EndTagToken && err == nil && action.Path == target.Path
		case attr["name"] != field:
		case tag.Data == "input" && inTargetForm:
			return attr["value"]
		case tag.Data == "input" && first == "":
			first = attr["value"]
		case tag.Data == "meta" && first == "":
			first = attr["content"]
		}
	}
	return first
}
