package adjudicate

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/quotedprintable"
	"net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mailFolders are where a Maildir keeps delivered mail.
var mailFolders = []string{"new", "cur"}

func isMaildir(dir string) bool {
	for _, sub := range mailFolders {
		if info, err := os.Stat(filepath.Join(dir, sub)); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

// maildir reads mail with the standard library, so that it shares not even a
// parser with the oracle or the gateway.
func (r reading) maildir(dir, name string) error {
	s := r.surface(name, 3, "file", "message_id", "date", "from", "to", "subject", "body", "other_headers")
	for _, sub := range mailFolders {
		entries, err := os.ReadDir(filepath.Join(dir, sub))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.IsDir() {
				continue // the walk enters it
			}
			data, err := os.ReadFile(filepath.Join(dir, sub, entry.Name()))
			if err != nil {
				return err
			}
			id := entry.Name()
			if flags := strings.IndexAny(id, ":;"); flags >= 0 {
				id = id[:flags]
			}
			s.add(append([]string{id}, mailCells(data)...)...)
		}
	}
	return nil
}

func mailCells(data []byte) []string {
	message, err := mail.ReadMessage(bytes.NewReader(data))
	if err != nil {
		return []string{"", "", "", "", "", fmt.Sprintf("not a mail, sha256 %x", sha256.Sum256(data)), ""}
	}
	// take removes a header, so that what is left is everything unaccounted for.
	take := func(name string) string {
		value := strings.Join(message.Header[name], ", ")
		delete(message.Header, name)
		return value
	}
	subject := take("Subject")
	if decoded, err := new(mime.WordDecoder).DecodeHeader(subject); err == nil {
		subject = decoded
	}
	take("Mime-Version")
	cells := []string{take("Message-Id"), take("Date"), bare(take("From")), bare(take("To")), subject,
		body(message.Body, take("Content-Type"), take("Content-Transfer-Encoding"))}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(message.Header)) {
		if value := take(name); name != "Content-Disposition" || value != "inline" {
			others = append(others, name+": "+value)
		}
	}
	return append(cells, strings.Join(others, "\n"))
}

func bare(header string) string {
	if address, err := mail.ParseAddress(header); err == nil && address.Name == "" {
		return address.Address
	}
	return header
}

// body returns plain text decoded, and a digest of anything else.
func body(raw io.Reader, contentType, encoding string) string {
	switch strings.ToLower(encoding) {
	case "quoted-printable":
		raw = quotedprintable.NewReader(raw)
	case "base64":
		raw = base64.NewDecoder(base64.StdEncoding, raw)
	}
	content, err := io.ReadAll(raw)
	if err != nil || !strings.HasPrefix(contentType, "text/plain") {
		return fmt.Sprintf("sha256 %x of %s", sha256.Sum256(content), contentType)
	}
	return strings.TrimSpace(strings.ReplaceAll(string(content), "\r\n", "\n"))
}
