package web

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	// Shorter cookies are preferences such as lang=en-GB, not credentials.
	shortestCookieSecret = 12
	// A server can only echo what it was sent lately.
	recentSecrets = 256
	// Some applications change a cookie or CSRF token with every response. To report
	// all of those would make each write of a long run slower than the last.
	reportedRotations = 32
)

type secrets struct {
	report func(string)
	fixed  []string

	mu     sync.Mutex
	recent []string
	// rotations counts the values that each cookie, and the CSRF token, has had since the last login.
	rotations map[string]int
}

// configure treats every configured value that could be a credential as one.
func (s *secrets) configure(c Config, base *url.URL) {
	s.fixed = append(s.fixed, c.Bearer)
	for name, value := range c.Headers {
		if !strings.HasPrefix(strings.ToLower(name), "accept") && !strings.EqualFold(name, "Content-Type") {
			s.fixed = append(s.fixed, value)
		}
	}
	for _, list := range base.Query() {
		s.fixed = append(s.fixed, list...)
	}
	if c.Basic != nil {
		s.fixed = append(s.fixed, c.Basic.Password)
	}
	if c.OAuth2 != nil {
		s.fixed = append(s.fixed, c.OAuth2.ClientSecret)
	}
	if c.Login != nil {
		for _, value := range c.Login.Form {
			s.fixed = append(s.fixed, value)
		}
		for d := json.NewDecoder(strings.NewReader(string(c.Login.JSON))); ; {
			token, err := d.Token()
			if err != nil {
				break
			}
			if text, ok := token.(string); ok {
				s.fixed = append(s.fixed, text)
			}
		}
	}
}

// loggingIn starts the count of rotations afresh.
func (s *secrets) loggingIn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.rotations)
}

func (s *secrets) obtained(kind, secret string) {
	if secret == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.recent, secret); i >= 0 {
		s.recent = slices.Delete(s.recent, i, i+1)
	} else if s.rotations[kind]++; s.report != nil && s.rotations[kind] <= reportedRotations {
		s.report(secret)
	}
	s.recent = append(s.recent[max(0, len(s.recent)-recentSecrets):], secret)
}

// Redact removes the session's credentials, and any others given, from text.
func (s *Session) Redact(text string, others ...string) string {
	all := slices.Concat(s.secrets.fixed, others)
	if g := s.grant.Load(); g != nil {
		for _, list := range g.header {
			all = append(all, list...)
		}
	}
	s.secrets.mu.Lock()
	all = append(all, s.secrets.recent...)
	s.secrets.mu.Unlock()
	return Redact(text, all...)
}

// Redact removes secrets from text, in the spellings in which servers echo them.
// Values under four bytes are left: they would blank out ordinary words.
func Redact(text string, secrets ...string) string {
	var spellings []string
	for _, secret := range secrets {
		// The second is the token of "Bearer token".
		for _, part := range []string{secret, secret[strings.LastIndexByte(secret, ' ')+1:]} {
			if len(part) < 4 {
				continue
			}
			quoted, _ := json.Marshal(part) // a string always encodes
			inJSON := string(quoted[1 : len(quoted)-1])
			spellings = append(spellings, part, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), html.EscapeString(part),
				url.QueryEscape(part), url.PathEscape(part), base64.RawStdEncoding.EncodeToString([]byte(part)))
		}
	}
	if spellings = slices.DeleteFunc(spellings, func(s string) bool { return !strings.Contains(text, s) }); len(spellings) == 0 {
		return text
	}
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, "[secret]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
