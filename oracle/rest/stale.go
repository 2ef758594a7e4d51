package rest

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var (
	quotedText  = regexp.MustCompile(`"(?:\\.|[^"\\])*"`)
	staleStatus = regexp.MustCompile(`(?i)\b(stale|updating)\b`)
)

// staleSigns match the headers by which a cache admits that its answer is old.
var staleSigns = []struct {
	header string
	value  *regexp.Regexp
}{
	{"Age", regexp.MustCompile(`[^0, ]`)},
	{"Warning", regexp.MustCompile(`(^|,)\s*11[0-3]\b`)},     // RFC 7234: stale, not revalidated, disconnected, expiry guessed
	{"Cache-Status", regexp.MustCompile(`;\s*ttl=-0*[1-9]`)}, // RFC 9211: past its lifetime
	{"X-Cache-Status", staleStatus},
	{"Cf-Cache-Status", staleStatus},
	{"X-Cache", staleStatus},
}

// checkFresh refuses an answer that may be older than the write that it is to judge.
func checkFresh(header http.Header) error {
	for _, sign := range staleSigns {
		value := quotedText.ReplaceAllString(strings.Join(header.Values(sign.header), ","), "")
		if sign.value.MatchString(value) {
			return fmt.Errorf("the %s header says that the answer is an old one from a cache; "+
				"give the oracle a url that bypasses the cache, or have the cache obey Cache-Control: no-cache", sign.header)
		}
	}
	return nil
}
