package intake

import (
	"mime"
	"regexp"
	"strings"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"
)

var (
	looseParameter = regexp.MustCompile(`;\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;]*))`)
	// parameterCharset starts an RFC 2231 value. Package mime drops all but UTF-8 ones.
	parameterCharset = regexp.MustCompile(`(?i)(name\*(?:0\*)?="?)([\w-]+)'`)
)

// headerValue returns a header without its parameters, however malformed they are.
func headerValue(h message.Header, key string) string {
	value, _, _ := strings.Cut(h.Get(key), ";")
	return strings.ToLower(strings.TrimSpace(value))
}

// parameter returns one of a header's parameters, decoded. Like mail programs,
// it forgives a value that should have been quoted.
func parameter(h message.Header, key, name string) string {
	text, label := h.Get(key), ""
	if m := parameterCharset.FindStringSubmatch(text); m != nil {
		text, label = parameterCharset.ReplaceAllString(text, "${1}utf-8'"), m[2]
	}
	_, parameters, _ := mime.ParseMediaType(text)
	value := parameters[name]
	for _, m := range looseParameter.FindAllStringSubmatch(text, -1) {
		if value == "" && strings.EqualFold(m[1], name) {
			value = m[2] + strings.TrimSpace(m[3])
		}
	}
	if name == "boundary" {
		return value
	}
	if encoding, _ := charset.Lookup(label); encoding != nil {
		if decoded, err := encoding.NewDecoder().String(value); err == nil {
			value = decoded
		}
	}
	words := mime.WordDecoder{CharsetReader: message.CharsetReader}
	if decoded, err := words.DecodeHeader(value); err == nil {
		return decoded
	}
	return value
}
