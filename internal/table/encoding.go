package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

const (
	encodingUTF8    = "utf-8"
	encodingUTF16LE = "utf-16le"
	encodingUTF16BE = "utf-16be"
	encodingWindows = "windows-1252"
)

// Decode returns a file's text, without its byte-order mark.
func Decode(data []byte, f Format) (string, error) {
	encoding, mark, err := detectEncoding(data, f)
	if err != nil {
		return "", err
	}
	return decodeAs(data[mark:], encoding, f)
}

// detectEncoding also returns the length of the byte-order mark. A mark
// outranks the setting, because it cannot be there by accident.
func detectEncoding(data []byte, f Format) (encoding string, mark int, err error) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return "", 0, errors.New("the file is UTF-32; save it as UTF-8")
	case starts("\xef\xbb\xbf"):
		return encodingUTF8, 3, nil
	case starts("\xff\xfe"):
		return encodingUTF16LE, 2, nil
	case starts("\xfe\xff"):
		return encodingUTF16BE, 2, nil
	case f.Encoding != "":
		return f.Encoding, 0, nil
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
		return encodingUTF16LE, 0, nil
	case zeros[0] > len(head)/4 && zeros[0] > 4*zeros[1]:
		return encodingUTF16BE, 0, nil
	case utf8.Valid(data):
		return encodingUTF8, 0, nil
	}
	if at := unlikeWestern(data); at >= 0 {
		return "", 0, fmt.Errorf("row %d: the file is neither UTF-8 throughout nor plainly Windows-1252; save it as UTF-8, or set %sencoding",
			lineOf(string(data[:at])), f.Prefix)
	}
	return encodingWindows, 0, nil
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

func decodeAs(data []byte, encoding string, f Format) (string, error) {
	var next func([]byte) (r rune, size int)
	switch encoding {
	case encodingUTF8:
		if utf8.Valid(data) {
			return string(data), nil
		}
		next = func(b []byte) (rune, int) {
			if r, size := utf8.DecodeRune(b); r != utf8.RuneError || size > 1 {
				return r, size
			}
			return 0, 0
		}
	case encodingUTF16LE:
		next = func(b []byte) (rune, int) { return nextUTF16(b, binary.LittleEndian) }
	case encodingUTF16BE:
		next = func(b []byte) (rune, int) { return nextUTF16(b, binary.BigEndian) }
	case encodingWindows:
		next = func(b []byte) (rune, int) {
			if r := charmap.Windows1252.DecodeByte(b[0]); r != utf8.RuneError {
				return r, 1
			}
			return 0, 0
		}
	default:
		return "", fmt.Errorf("%sencoding is %q; use utf-8, utf-16le, utf-16be or windows-1252", f.Prefix, encoding)
	}
	var text strings.Builder
	text.Grow(len(data))
	for len(data) > 0 {
		r, size := next(data)
		if size == 0 {
			return "", fmt.Errorf("row %d: the text is not valid %s, or is cut off; save the file as UTF-8, or set %sencoding",
				lineOf(text.String()), encoding, f.Prefix)
		}
		text.WriteRune(r)
		data = data[size:]
	}
	return text.String(), nil
}

func nextUTF16(b []byte, order binary.ByteOrder) (rune, int) {
	if len(b) < 2 {
		return 0, 0
	}
	r := rune(order.Uint16(b))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(b) >= 4 {
		if r = utf16.DecodeRune(r, rune(order.Uint16(b[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return 0, 0
}

// encodedLength is the number of bytes that text took in its file.
func encodedLength(text, encoding string) int {
	switch encoding {
	case encodingUTF8:
		return len(text)
	case encodingWindows:
		return utf8.RuneCountInString(text)
	}
	n := 0
	for _, r := range text {
		n += 2 * utf16.RuneLen(r)
	}
	return n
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
