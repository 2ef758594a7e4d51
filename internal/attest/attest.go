// Package attest signs and opens in-toto statements in DSSE envelopes.
//
// A statement's predicate holds the signer's Ed25519 public key, so anyone can
// check that it is intact. Whether that key is trusted is the caller's question.
//
// The envelope's key id is empty: DSSE libraries each derive their own from a key,
// and pass over a signature that has any other. Envelopes of the first release
// have the public key there instead, and still open.
package attest

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	kindPrefix    = "https://github.com/countersign/countersign/"
	keyPrefix     = "ed25519:"
)

// A Subject is something that a statement binds by digest.
type Subject struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
}

// About makes a subject from a hex SHA-256 digest.
func About(name, digest string) Subject {
	s := Subject{Name: name}
	s.Digest.SHA256 = digest
	return s
}

// A Statement is what an envelope signs.
type Statement[P any] struct {
	Type      string    `json:"_type"`
	Subjects  []Subject `json:"subject"`
	Kind      string    `json:"predicateType"`
	Predicate P         `json:"predicate"`
	// Signer is set by Open.
	Signer ed25519.PublicKey `json:"-"`
}

// Digest returns the digest of the named subject, or "".
func (s *Statement[P]) Digest(name string) string {
	for _, subject := range s.Subjects {
		if subject.Name == name {
			return subject.Digest.SHA256
		}
	}
	return ""
}

// Sum returns the hex SHA-256 digest of data.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Sign returns the envelope of a statement of a kind such as "bundle/v1". The
// same arguments give the same bytes.
func Sign[P any](key ed25519.PrivateKey, kind string, subjects []Subject, predicate P) ([]byte, error) {
	if len(key) != ed25519.PrivateKeySize {
		return nil, errors.New("the signing key is not an Ed25519 private key")
	}
	fields, err := withSigner(predicate, key.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, err
	}
	statement := Statement[json.RawMessage]{Type: statementType, Subjects: subjects, Kind: kindPrefix + kind, Predicate: fields}
	payload, err := json.Marshal(statement)
	if err != nil {
		return nil, err
	}
	return encode(payload, "", ed25519.Sign(key, dsse.PAE(payloadType, payload)))
}

// withSigner returns the JSON of a predicate, which is a struct, with the signer's key as one more field.
func withSigner(predicate any, signer ed25519.PublicKey) (json.RawMessage, error) {
	data, err := json.Marshal(predicate)
	if err != nil {
		return nil, err
	}
	if data = data[:len(data)-1]; len(data) > len("{") {
		data = append(data, ',')
	}
	return fmt.Appendf(data, `"signing_key":%q}`, spellKey(signer)), nil
}

func spellKey(key ed25519.PublicKey) string {
	return keyPrefix + base64.StdEncoding.EncodeToString(key)
}

// signerOf returns the key that an envelope says it was signed by, and the key id that it must then have.
func signerOf(payload []byte, keyID string) (signer ed25519.PublicKey, wantKeyID string, err error) {
	var statement Statement[struct {
		Key string `json:"signing_key"`
	}]
	if err := json.Unmarshal(payload, &statement); err != nil {
		return nil, "", err
	}
	signer, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(cmp.Or(statement.Predicate.Key, keyID), keyPrefix))
	if statement.Predicate.Key == "" {
		wantKeyID = spellKey(signer)
	}
	return signer, wantKeyID, err
}

func encode(payload []byte, keyID string, signature []byte) ([]byte, error) {
	b64 := base64.StdEncoding.EncodeToString
	data, err := json.Marshal(dsse.Envelope{
		PayloadType: payloadType,
		Payload:     b64(payload),
		Signatures:  []dsse.Signature{{KeyID: keyID, Sig: b64(signature)}},
	})
	return append(data, '\n'), err
}

// Open checks an envelope's signature and returns its statement. JSON and
// base64 both allow several spellings of one value; only the one that Sign
// writes is accepted, so that no changed byte goes unnoticed.
func Open[P any](data []byte, kind string) (*Statement[P], error) {
	var envelope dsse.Envelope
	if err := json.Unmarshal(data, &envelope); err != nil || len(envelope.Signatures) != 1 {
		return nil, errors.New("it is damaged, or is not a signed Countersign file")
	}
	payload, err1 := envelope.DecodeB64Payload()
	signer, keyID, err2 := signerOf(payload, envelope.Signatures[0].KeyID)
	signature, err3 := base64.StdEncoding.DecodeString(envelope.Signatures[0].Sig)
	again, err4 := encode(payload, keyID, signature)
	if errors.Join(err1, err2, err3, err4) != nil || !bytes.Equal(again, data) || len(signer) != ed25519.PublicKeySize ||
		!ed25519.Verify(signer, dsse.PAE(payloadType, payload), signature) {
		return nil, errors.New("it was changed after it was signed")
	}
	var head Statement[json.RawMessage]
	if err := json.Unmarshal(payload, &head); err != nil {
		return nil, fmt.Errorf("its statement is unreadable: %w", err)
	}
	if head.Kind != kindPrefix+kind {
		return nil, fmt.Errorf("it is a %q, not a %q", strings.TrimPrefix(head.Kind, kindPrefix), kind)
	}
	statement := &Statement[P]{Type: head.Type, Subjects: head.Subjects, Kind: head.Kind, Signer: signer}
	if err := json.Unmarshal(head.Predicate, &statement.Predicate); err != nil {
		return nil, fmt.Errorf("its statement is unreadable: %w", err)
	}
	return statement, nil
}
