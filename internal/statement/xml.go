package statement

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxXMLDepth = 64
	// maxTextBytes limits one text or tag of camt, and one field of MT940.
	maxTextBytes = 1 << 20
)

var errLongText = fmt.Errorf("a text passes the limit of %d MB", maxTextBytes>>20)

// A visitor is told of each element by its path, such as "/Document/BkToCstmrStmt",
// which has no namespaces. Path and text are valid only during the call.
type visitor interface {
	start(path []byte, attributes []xml.Attr) error
	end(path, text []byte) error
}

// A meter ends a file that is too long, or has too long a token.
type meter struct {
	io.Reader
	total, sinceToken int64
}

func (m *meter) Read(p []byte) (int, error) {
	switch {
	case m.total > maxCamtBytes:
		return 0, tooLarge(maxCamtBytes)
	case m.sinceToken > maxTextBytes:
		return 0, errLongText
	}
	n, err := m.Reader.Read(p)
	m.total, m.sinceToken = m.total+int64(n), m.sinceToken+int64(n)
	return n, err
}

// An xmlWalk streams a file, since a tree of a large statement would take gigabytes.
// It never fetches or expands an entity: encoding/xml knows only the five built in.
type xmlWalk struct {
	// The decoder takes a byte at a time from this Reader, so the two can take turns.
	*bufio.Reader
	decoder    *xml.Decoder
	visitor    visitor
	path, text []byte
	depth      int
	// plainLines counts the lines that the decoder did not see.
	plainLines int
}

func walkXML(in *bufio.Reader, v visitor) error {
	mark, _ := in.Peek(3)
	decoded := bytes.HasPrefix(mark, []byte("\xff\xfe")) || bytes.HasPrefix(mark, []byte("\xfe\xff")) || string(mark) == "\ufeff"
	source := &meter{Reader: transform.NewReader(in, unicode.BOMOverride(transform.Nop))}
	w := &xmlWalk{Reader: bufio.NewReaderSize(source, 64<<10), visitor: v}
	w.decoder = xml.NewDecoder(w)
	w.decoder.CharsetReader = func(label string, _ io.Reader) (io.Reader, error) {
		// A byte-order mark outranks the declaration. .NET declares UTF-16 for text that is then saved as UTF-8.
		if decoded || strings.EqualFold(label, "utf-16") {
			return w, nil
		}
		text, err := charset.NewReaderLabel(label, w.Reader)
		w.Reader, decoded = bufio.NewReaderSize(text, 64<<10), true
		return w, err
	}
	var err error
	for ; err == nil; source.sinceToken = 0 {
		err = w.next()
	}
	if errors.Is(err, io.EOF) && w.depth == 0 {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return errors.New("it is cut off")
	}
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		err = errors.New(syntax.Msg)
	}
	line, _ := w.decoder.InputPos()
	return fmt.Errorf("line %d: %w", line+w.plainLines, err)
}

func (w *xmlWalk) next() error {
	token, err := w.decoder.RawToken()
	switch t := token.(type) {
	case xml.StartElement:
		return w.start([]byte(t.Name.Local), t.Attr)
	case xml.CharData:
		return w.characters(t)
	case xml.EndElement:
		if err := w.end([]byte(t.Name.Local)); err != nil {
			return err
		}
		// After an end tag the decoder holds back neither a byte nor a token.
		return w.plain()
	}
	return err
}

// plain reads bare tags and simple text from the buffer, and stops at anything
// else. They are nearly all of a statement, and the decoder is several times slower.
func (w *xmlWalk) plain() error {
	buffer, _ := w.Peek(w.Buffered())
	rest := buffer
	defer func() {
		used := buffer[:len(buffer)-len(rest)]
		w.plainLines += bytes.Count(used, []byte("\n"))
		_, _ = w.Discard(len(used)) // they are in the buffer
	}()
	for {
		text, name, closes, length := plainTag(rest)
		if length == 0 {
			return nil
		}
		rest = rest[length:]
		err := w.characters(text)
		if err == nil && closes {
			err = w.end(name)
		} else if err == nil {
			err = w.start(name, nil)
		}
		if err != nil {
			return err
		}
	}
}

// plainTag matches ASCII text with nothing to unescape, then <name> or </name>
// with a prefix or without. It returns a length of 0 for anything else.
func plainTag(data []byte) (text, name []byte, closes bool, length int) {
	i := 0
	for ; i < len(data) && data[i] != '<'; i++ {
		b := data[i]
		// A CRLF that comes first is taken as LF, as the decoder takes it. Any other carriage return is left to the decoder.
		blank := b == '\n' || b == '\t' || b == '\r' && i == 0 && len(data) > 1 && data[1] == '\n'
		if b < ' ' && !blank || b > '~' || b == '&' || b == '>' {
			return nil, nil, false, 0
		}
	}
	text = bytes.TrimPrefix(data[:i], []byte("\r"))
	i++
	if closes = i < len(data) && data[i] == '/'; closes {
		i++
	}
	for from, prefixed := i, false; i < len(data); i++ {
		switch b := data[i]; {
		case 'a' <= b|0x20 && b|0x20 <= 'z', '0' <= b && b <= '9' && i > from:
		case b == ':' && i > from && !prefixed:
			from, prefixed = i+1, true
		case b == '>' && i > from:
			return text, data[from:i], closes, i + 1
		default:
			return nil, nil, false, 0
		}
	}
	return nil, nil, false, 0
}

func (w *xmlWalk) start(name []byte, attributes []xml.Attr) error {
	if w.depth++; w.depth > maxXMLDepth {
		return fmt.Errorf("it passes the limit of %d levels of nesting", maxXMLDepth)
	}
	w.path, w.text = append(append(w.path, '/'), name...), w.text[:0]
	return w.visitor.start(w.path, attributes)
}

func (w *xmlWalk) characters(text []byte) error {
	if w.text = append(w.text, text...); len(w.text) > maxTextBytes {
		return errLongText
	}
	return nil
}

func (w *xmlWalk) end(name []byte) error {
	slash := bytes.LastIndexByte(w.path, '/')
	if slash < 0 || !bytes.Equal(w.path[slash+1:], name) {
		return fmt.Errorf("</%.40s> closes no open element", name)
	}
	err := w.visitor.end(w.path, bytes.TrimSpace(w.text))
	w.path, w.text, w.depth = w.path[:slash], w.text[:0], w.depth-1
	return err
}
