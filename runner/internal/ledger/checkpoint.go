package ledger

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const originPrefix = "countersign/ledger/v1/"

// A Checkpoint pins a ledger's first Size entries.
type Checkpoint struct {
	// Origin names the ledger.
	Origin string
	Size   int64
	Root   tlog.Hash
}

func (c Checkpoint) text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// Sign returns the checkpoint as a signed note, whose signer is named as the ledger is.
func (c Checkpoint) Sign(key ed25519.PrivateKey) (string, error) {
	verifier, err := verifierOf(c.Origin, key.Public().(ed25519.PublicKey))
	if err != nil {
		return "", err
	}
	signed, err := note.Sign(&note.Note{Text: c.text()}, signer{verifier, key})
	return string(signed), err
}

type signer struct {
	note.Verifier
	key ed25519.PrivateKey
}

func (s signer) Sign(message []byte) ([]byte, error) { return ed25519.Sign(s.key, message), nil }

func verifierOf(name string, key ed25519.PublicKey) (note.Verifier, error) {
	encoded, err := note.NewEd25519VerifierKey(name, key)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(encoded)
}

// ErrOtherSigner means that a checkpoint has no signature by the keys that were given.
var ErrOtherSigner = errors.New("its checkpoint was not signed by the runner's key")

// ParseCheckpoint reads a signed note, and does not check its signature.
func ParseCheckpoint(signed string) (c Checkpoint, err error) {
	var root string
	if _, err = fmt.Sscanf(signed, "%s\n%d\n%s\n", &c.Origin, &c.Size, &root); err == nil {
		c.Root, err = tlog.ParseHash(root)
	}
	if err != nil || c.Size < 0 || !strings.HasPrefix(c.Origin, originPrefix) || !strings.HasPrefix(signed, c.text()+"\n") {
		return c, errors.New("it holds no checkpoint that this Countersign can read")
	}
	return c, nil
}

// OpenCheckpoint reads a note that one of the keys has signed.
func OpenCheckpoint(signed string, keys ...ed25519.PublicKey) (Checkpoint, error) {
	c, err := ParseCheckpoint(signed)
	if err != nil {
		return c, err
	}
	for _, key := range keys {
		verifier, err := verifierOf(c.Origin, key)
		if err != nil {
			return c, err
		}
		opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
		if _, unknown := errors.AsType[*note.UnverifiedNoteError](err); unknown {
			continue
		} else if err != nil || opened.Text != c.text() {
			return c, errors.New("its checkpoint was changed after it was signed")
		}
		return c, nil
	}
	return c, ErrOtherSigner
}
