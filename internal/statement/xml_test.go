package statement

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

type transcript []string

func (t *transcript) start(path []byte, _ []xml.Attr) error {
	*t = append(*t, string(path))
	return nil
}

func (t *transcript) end(_, text []byte) error {
	*t = append(*t, "="+string(text))
	return nil
}

// byDecoder is what encoding/xml alone makes of a document.
func byDecoder(document string) (seen transcript, ok bool) {
	decoder := xml.NewDecoder(strings.NewReader(document))
	var open []string
	var text []byte
	for {
		token, err := decoder.RawToken()
		switch t := token.(type) {
		case xml.StartElement:
			open, text = append(open, t.Name.Local), nil
			seen = append(seen, "/"+strings.Join(open, "/"))
		case xml.CharData:
			text = append(text, t...)
		case xml.EndElement:
			if len(open) == 0 || len(open) > maxXMLDepth || open[len(open)-1] != t.Name.Local {
				return nil, false
			}
			seen, open, text = append(seen, "="+string(bytes.TrimSpace(text))), open[:len(open)-1], nil
		}
		if err != nil {
			return seen, errors.Is(err, io.EOF) && len(open) == 0
		}
	}
}

// FuzzXML checks that the shortcut for plain tags changes nothing.
func FuzzXML(f *testing.F) {
	f.Add("<a><b/>\r\n <p:c>\r\n1\r\n2</p:c><d e='>'>ö&amp;</d><e>1<!-- <f> -->2<![CDATA[<g>]]>3</e><h >]]</h ><i1>\t</i1></a>")
	f.Add("<a><b/><1></1><:></:><a:b:c></a:b:c></a>")
	f.Add("<a><b/>" + strings.Repeat("<c>12</c>", 8000) + "</a>")
	f.Fuzz(func(t *testing.T, document string) {
		if !utf8.ValidString(document) || strings.Contains(document, "encoding") || strings.HasPrefix(document, "\ufeff") {
			t.Skip("the decoder alone reads only UTF-8")
		}
		var got transcript
		err := walkXML(bufio.NewReader(strings.NewReader(document)), &got)
		want, ok := byDecoder(document)
		require.Equal(t, ok, err == nil, err)
		if ok {
			require.Equal(t, want, got)
		}
	})
}
