package pdf

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// An object is nil, a float64, a string of bytes, or one of the types below.
// true and false are keywords.
type object any

type (
	name      string
	keyword   string
	array     []object
	dict      map[name]object
	reference int
	stream    struct {
		dict dict
		raw  []byte
	}
)

var errEnd = errors.New("it is cut off")

// A lexer reads the syntax that files, page contents and character maps share.
type lexer struct {
	data []byte
	at   int
	// budget is the file's remaining work.
	budget *budget
	// references says that "12 0 R" is one object, as it is outside streams.
	references bool
}

func isSpace(b byte) bool {
	return b == ' ' || b == '\n' || b == '\r' || b == '\t' || b == '\f' || b == 0
}

func isDelimiter(b byte) bool {
	switch b {
	case '(', ')', '<', '>', '[', ']', '{', '}', '/', '%':
		return true
	}
	return isSpace(b)
}

func (l *lexer) skipSpace() {
	for comment := false; l.at < len(l.data); l.at++ {
		b := l.data[l.at]
		comment = b == '%' || comment && b != '\n' && b != '\r'
		if !comment && !isSpace(b) {
			return
		}
	}
}

func (l *lexer) word() []byte {
	start := l.at
	for l.at < len(l.data) && !isDelimiter(l.data[l.at]) {
		l.at++
	}
	return l.data[start:l.at]
}

// take consumes text if it comes next.
func (l *lexer) take(text string) bool {
	l.skipSpace()
	found := len(l.data)-l.at >= len(text) && string(l.data[l.at:l.at+len(text)]) == text
	if found {
		l.at += len(text)
	}
	return found
}

func (l *lexer) integer() (int, bool) {
	l.skipSpace()
	word := l.word()
	if len(word) == 0 || word[0] < '0' || word[0] > '9' {
		return 0, false
	}
	n, err := strconv.Atoi(string(word))
	return n, err == nil
}

func (l *lexer) next() (object, error) {
	start := l.at
	o, err := l.object(0)
	if err == nil {
		err = l.budget.spendBytes(l.at - start)
	}
	return o, err
}

func (l *lexer) object(depth int) (object, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	if err := l.budget.spendSteps(1); err != nil {
		return nil, err
	}
	if l.skipSpace(); l.at >= len(l.data) {
		return nil, errEnd
	}
	switch first := l.data[l.at]; {
	case l.take("<<"):
		return l.dictionary(depth)
	case l.take("["):
		return l.until("]", depth)
	case l.take("("):
		return l.literal()
	case l.take("<"):
		end := bytes.IndexByte(l.data[l.at:], '>')
		if end < 0 {
			return nil, errEnd
		}
		l.at += end + 1
		return string(fromHex(l.data[l.at-end-1 : l.at-1])), nil
	case l.take("/"):
		word := l.word()
		if len(word) > maxNameBytes {
			return nil, fmt.Errorf("a name is longer than the limit of %d bytes", maxNameBytes)
		}
		return unescapeName(word), nil
	case isDelimiter(first):
		l.at++
		return keyword(rune(first)), nil
	}
	return l.scalar(l.word()), nil
}

func (l *lexer) scalar(word []byte) object {
	if len(bytes.Trim(word, "+-.0123456789")) > 0 {
		if string(word) == "null" {
			return nil
		}
		return keyword(word)
	}
	n, err := strconv.ParseFloat(string(word), 64)
	if err != nil {
		return 0.0
	}
	if back := l.at; l.references {
		if _, ok := l.integer(); ok && l.take("R") {
			return reference(n)
		}
		l.at = back
	}
	return n
}

func (l *lexer) until(closer string, depth int) (array, error) {
	var items array
	for !l.take(closer) {
		item, err := l.object(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (l *lexer) dictionary(depth int) (dict, error) {
	items, err := l.until(">>", depth)
	d := make(dict, len(items)/2)
	for i := 0; i+1 < len(items); i += 2 {
		key, ok := items[i].(name)
		if !ok {
			return nil, fmt.Errorf("a dictionary is malformed before byte %d", l.at)
		}
		d[key] = items[i+1]
	}
	return d, err
}

func (l *lexer) literal() (string, error) {
	var text []byte
	for open := 1; l.at < len(l.data); {
		b := l.data[l.at]
		l.at++
		switch b {
		case '\\':
			text = l.escape(text)
			continue
		case '(':
			open++
		case ')':
			if open--; open == 0 {
				return string(text), nil
			}
		}
		text = append(text, b)
	}
	return "", errEnd
}

func (l *lexer) escape(text []byte) []byte {
	start, code := l.at, byte(0)
	for ; l.at < min(start+3, len(l.data)) && '0' <= l.data[l.at] && l.data[l.at] <= '7'; l.at++ {
		code = code<<3 | (l.data[l.at] - '0')
	}
	if l.at > start || l.at == len(l.data) {
		return append(text, code)
	}
	b := l.data[l.at]
	l.at++
	if b == '\r' && l.at < len(l.data) && l.data[l.at] == '\n' {
		l.at++
	}
	if b == '\r' || b == '\n' {
		return text
	}
	if i := bytes.IndexByte([]byte("nrtbf"), b); i >= 0 {
		b = "\n\r\t\b\f"[i]
	}
	return append(text, b)
}

// fromHex skips what is not a digit, and pads an odd count with zero.
func fromHex(text []byte) []byte {
	var out []byte
	high := true
	for _, b := range text {
		digit := bytes.IndexByte([]byte("0123456789abcdef"), b|0x20)
		if digit < 0 || b < '0' {
			continue
		}
		if high {
			out = append(out, byte(digit<<4))
		} else {
			out[len(out)-1] |= byte(digit)
		}
		high = !high
	}
	return out
}

func unescapeName(word []byte) name {
	var out []byte
	for {
		i := bytes.IndexByte(word, '#')
		if i < 0 || i+3 > len(word) {
			return name(append(out, word...))
		}
		out = append(append(out, word[:i]...), fromHex(word[i+1:i+3])...)
		word = word[i+3:]
	}
}
