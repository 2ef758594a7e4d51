// Package agefile encrypts byte slices with age, and reads age's key files.
package agefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"

	"github.com/countersign/countersign/internal/durable"
)

// Is reports whether data is an age file.
func Is(data []byte) bool { return bytes.HasPrefix(data, []byte("age-encryption.org/")) }

// Encrypt returns data as an age file.
func Encrypt(data []byte, recipients []age.Recipient) ([]byte, error) {
	var out bytes.Buffer
	w, err := age.Encrypt(&out, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

// Decrypt opens an age file.
func Decrypt(data []byte, identities []age.Identity) ([]byte, error) {
	r, err := age.Decrypt(bytes.NewReader(data), identities...)
	if err == nil {
		data, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be decrypted (%w); check that it is whole, and was encrypted to this identity", err)
	}
	return data, nil
}

// LoadIdentities reads a file of age identities. An empty path gives none.
func LoadIdentities(path string) ([]age.Identity, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; make an identity with countersign keygen --age", err)
	}
	identities, err := age.ParseIdentities(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s holds no age identity; give the .age file that countersign keygen --age wrote", path)
	}
	return identities, nil
}

// LoadRecipients reads files of age recipients.
func LoadRecipients(paths ...string) (all []age.Recipient, err error) {
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%w; make a recipient with countersign keygen --age", err)
		}
		recipients, err := age.ParseRecipients(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("%s holds no age recipient; give the .age.pub file that countersign keygen --age wrote", path)
		}
		all = append(all, recipients...)
	}
	return all, nil
}

// GenerateIdentity writes a new identity, readable by its owner only, and its
// recipient, which it returns. It never replaces a file.
func GenerateIdentity(identityPath, recipientPath string) (string, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	recipient := identity.Recipient().String()
	return recipient, durable.WriteKeyPair(identityPath, []byte(identity.String()+"\n"), recipientPath, []byte(recipient+"\n"))
}
