package table

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"
)

// A charset is the encoding of one file.
type charset struct {
	encoding.Encoding
	label string
	// assumed says that neither the file nor a setting names it, and that another might fit as well.
	assumed bool
}

var (
	utf8Text = charset{Encoding: unicode.UTF8, label: "utf-8"}
	utf16LE  = charset{Encoding: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), label: "utf-16le"}
	utf16BE  = charset{Encoding: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), label: "utf-16be"}
)

// CheckEncoding refuses an encoding setting that names no known encoding.
func (f Format) CheckEncoding() error {
	if f.Encoding == "" {
		return nil
	}
	_, err := f.charset()
	return err
}

// charset asks the web's index first, since files called Latin-1 are nearly always Windows-1252.
// Only IANA's has the DOS and EBCDIC code pages.
func (f Format) charset() (charset, error) {
	e, err := htmlindex.Get(f.Encoding)
	if err != nil {
		e, _ = ianaindex.IANA.Encoding(f.Encoding)
	}
	if e == nil || e == encoding.Replacement {
		return charset{}, fmt.Errorf("%sencoding is %q, which is not known; give a label such as utf-8, windows-1250, cp850 or shift_jis",
			f.Prefix, f.Encoding)
	}
	return charset{Encoding: e, label: f.Encoding}, nil
}

// Decode returns a file's text, without its byte-order mark.
func Decode(data []byte, f Format) (string, error) {
	text, _, err := DecodeAndWarn(data, f)
	return text, err
}

// DecodeAndWarn is [Decode], with a warning if the encoding had to be assumed.
func DecodeAndWarn(data []byte, f Format) (text string, warnings []string, err error) {
	c, mark, err := detectEncoding(data, f)
	if err != nil {
		return "", nil, err
	}
	text, err = c.decode(data[mark:], f)
	return text, c.warnings(text, f), err
}

func (c charset) warnings(text string, f Format) []string {
	if !c.assumed {
		return nil
	}
	first := max(0, strings.IndexFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }))
	return []string{fmt.Sprintf("the file is not UTF-8, so Windows-1252 was assumed; check the letters from row %d on, "+
		"and set %sencoding to windows-1252 or to the right one, such as windows-1250", lineOf(text[:first]), f.Prefix)}
}

// detectEncoding also returns the length of the byte-order mark. A mark
// outranks the setting, because it cannot be there by accident.
func detectEncoding(data []byte, f Format) (c charset, mark int, err error) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return c, 0, errors.New("the file is UTF-32; save it as UTF-8")
	case starts("\xef\xbb\xbf"):
		return utf8Text, 3, nil
	case starts("\xff\xfe"):
		return utf16LE, 2, nil
	case starts("\xfe\xff"):
		return utf16BE, 2, nil
	case f.Encoding != "":
		c, err = f.charset()
		return c, 0, err
	}
	var zeros [2]int
	head := data[:min(len(data), 256)]
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case zeros[1] > len(head)/4 && zeros[1] > 4*zeros[0]:
		return utf16LE, 0, nil
	case zeros[0] > len(head)/4 && zeros[0] > 4*zeros[1]:
		return utf16BE, 0, nil
	case utf8.Valid(data):
		return utf8Text, 0, nil
	}
	if at := unlikeWestern(data); at >= 0 {
		return c, 0, fmt.Errorf("row %d: the file is neither UTF-8 throughout nor plainly Windows-1252; save it as UTF-8, or set %sencoding",
			lineOf(string(data[:at])), f.Prefix)
	}
	return charset{Encoding: charmap.Windows1252, label: "windows-1252", assumed: true}, 0, nil
}

// unlikeWestern finds what Western text does not have: a UTF-8 sequence, or a
// run of non-ASCII letters, as Cyrillic, Greek and Asian code pages give.
func unlikeWestern(data []byte) int {
	run := 0
	for i, b := range data {
		if b < utf8.RuneSelf || b == 0xa0 {
			run = 0
			continue
		}
		run++
		if _, size := utf8.DecodeRune(data[i:]); size > 1 || run > 3 {
			return i
		}
	}
	return -1
}

func (c charset) decode(data []byte, f Format) (string, error) {
	decoded, err := c.NewDecoder().Bytes(data)
	at := bytes.IndexRune(decoded, utf8.RuneError)
	if err == nil && at >= 0 {
		// A decoder puts U+FFFD for bytes that it cannot read. Only one that the file really holds encodes back.
		if again, _ := c.NewEncoder().Bytes(decoded); bytes.Equal(again, data) {
			at = -1
		}
	}
	if err != nil || at >= 0 {
		return "", fmt.Errorf("row %d: the text is not valid %s, or is cut off; save the file as UTF-8, or set %sencoding",
			lineOf(string(decoded[:max(at, 0)])), c.label, f.Prefix)
	}
	return string(decoded), nil
}

// measure returns a function that gives the bytes which a text took in its file.
// The text does not tell them in an encoding with shifts or with two spellings of a character, so they may not be exact.
func (c charset) measure() (length func(string) int, exact bool) {
	if _, oneByte := c.Encoding.(*charmap.Charmap); oneByte {
		return utf8.RuneCountInString, true
	}
	if c.Encoding != utf16LE.Encoding && c.Encoding != utf16BE.Encoding {
		return func(text string) int { return len(text) }, c.Encoding == unicode.UTF8
	}
	return func(text string) (n int) {
		for _, r := range text {
			n += 2 * utf16.RuneLen(r)
		}
		return n
	}, true
}

// lineOf returns the number of the line on which text ends.
func lineOf(text string) int {
	return 1 + strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}

// Compose joins letters with accents that were stored apart from them. Unlike
// full NFC it leaves single characters alone, among them the variant
// ideographs that tell Japanese names apart.
func Compose(text string) string {
	if norm.NFC.IsNormalString(text) {
		return text
	}
	var out strings.Builder
	for text != "" {
		n := norm.NFC.NextBoundaryInString(text, true)
		if part := text[:n]; utf8.RuneCountInString(part) > 1 {
			out.WriteString(norm.NFC.String(part))
		} else {
			out.WriteString(part)
		}
		text = text[n:]
	}
	return out.String()
}
