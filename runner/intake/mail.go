package intake

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/emersion/go-message"
	_ "github.com/emersion/go-message/charset" // names come in any character set
	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-message/textproto"
)

const (
	maxMailDepth = 16
	maxMailParts = 1000
)

var (
	headerLine = regexp.MustCompile(`^[A-Za-z][\w.-]*:`)
	mailHeader = regexp.MustCompile(`(?im)^(from|received|return-path|delivered-to|message-id|mime-version|content-type):`)
	mboxLine   = regexp.MustCompile(`(?m)^From \S* .*\d\d:\d\d.*\n`)
)

func isMail(data []byte) bool {
	head := bytes.TrimPrefix(data[:min(len(data), 16<<10)], []byte("\ufeff"))
	return headerLine.Match(head) && mailHeader.Match(head)
}

// splitMbox returns the mails of an mbox file, and any other file as it is.
func splitMbox(data []byte) [][]byte {
	var starts [][]int
	if bytes.HasPrefix(data, []byte("From ")) {
		starts = mboxLine.FindAllIndex(data, -1)
	}
	if len(starts) == 0 || starts[0][0] != 0 {
		return [][]byte{data}
	}
	mails := make([][]byte, len(starts))
	for i, end := len(starts)-1, len(data); i >= 0; i-- {
		mails[i], end = data[starts[i][1]:end], starts[i][0]
	}
	return mails
}

// mail reads the documents of a mail. A mail that is damaged or has none is a reject itself.
func (r *reader) mail(at origin, data []byte) {
	before := len(r.Items) + len(r.Rejects)
	body := bufio.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	header, err := textproto.ReadHeader(body)
	if err == nil {
		h := mail.Header{Header: message.Header{Header: header}}
		if from, _ := h.AddressList("From"); len(from) > 0 && at.depth == 0 {
			at.sender = from[0].Address
		}
		found := &attachments{names: map[string]int{}}
		err = r.part(at, h.Header, body, found)
		r.dropTwins(found)
	}
	switch {
	case err != nil:
		r.reject(at, fmt.Errorf("the mail cannot be read to its end (%w), so it may hold more; ask the sender for it again", err))
	case len(r.Items)+len(r.Rejects) == before:
		r.reject(at, errors.New("the mail has no attached document; look whether its text holds an invoice or a link to one"))
	}
}

// part reads one MIME part.
func (r *reader) part(at origin, h message.Header, body io.Reader, found *attachments) error {
	if r.parts, at.depth = r.parts+1, at.depth+1; r.parts > maxMailParts || at.depth > maxMailDepth {
		return fmt.Errorf("it passes the limit of %d parts or %d levels of nesting", maxMailParts, maxMailDepth)
	}
	mediaType := cmp.Or(headerValue(h, "Content-Type"), "text/plain")
	if strings.HasPrefix(mediaType, "multipart/") {
		for parts := textproto.NewMultipartReader(body, parameter(h, "Content-Type", "boundary")); ; {
			part, err := parts.NextPart()
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a mail that is cut off
				return nil
			}
			if err == nil {
				err = r.part(at, message.Header{Header: part.Header}, part, found)
			}
			if err != nil {
				return err
			}
		}
	}
	raw, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	data, undecodable := decodeBody(h, raw)
	name := cmp.Or(parameter(h, "Content-Disposition", "filename"), parameter(h, "Content-Type", "name"))
	if !isDocument(h, mediaType, name, data) {
		return nil
	}
	name = cmp.Or(strings.ToValidUTF8(name, "?"), "unnamed")
	if found.names[name]++; found.names[name] > 1 {
		name = fmt.Sprintf("%s (%d)", name, found.names[name])
	}
	at.source += "#" + name
	if undecodable != nil {
		r.reject(at, fmt.Errorf("the attachment cannot be decoded (%w); ask the sender for it again", undecodable))
		return nil
	}
	position := len(r.Items)
	switch r.document(at, data); {
	case len(r.Items) == position, isMail(data):
	case isXML(data):
		found.xmls = append(found.xmls, position)
	default:
		found.pdfs = append(found.pdfs, position)
	}
	return nil
}

// decodeBody undoes the transfer encoding alone, so a text attachment keeps its bytes and its digest.
func decodeBody(h message.Header, raw []byte) ([]byte, error) {
	var encoding message.Header
	encoding.Set("Content-Transfer-Encoding", headerValue(h, "Content-Transfer-Encoding"))
	entity, err := message.New(encoding, bytes.NewReader(raw))
	if err != nil {
		return raw, err
	}
	return io.ReadAll(entity.Body)
}

// isDocument leaves out what belongs to the mail itself: its text, the pictures
// that the text shows, and its signature.
func isDocument(h message.Header, mediaType, name string, data []byte) bool {
	disposition := headerValue(h, "Content-Disposition")
	switch {
	case bytes.HasPrefix(data, []byte("%PDF-")):
		return true
	case strings.HasSuffix(mediaType, "pkcs7-signature"), mediaType == "application/pgp-signature", mediaType == "application/pgp-keys",
		mediaType == "text/vcard", mediaType == "text/x-vcard":
		return false
	case strings.HasPrefix(mediaType, "image/"):
		return disposition == "attachment" || !h.Has("Content-Id")
	case mediaType == "text/plain", mediaType == "text/html":
		return disposition == "attachment" || name != ""
	}
	return true
}
