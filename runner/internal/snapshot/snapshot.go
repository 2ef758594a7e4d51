// Package snapshot stores and loads the opening snapshots of runs.
//
// A snapshot is the parts that a watch encodes, cut into chunks. The cuts depend
// on the parts alone and not on their places, so two snapshots of much the same
// data have most chunks in common, and the store keeps those once.
package snapshot

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"filippo.io/age"

	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/runner/internal/store"
)

// A chunk starts with one of these bytes, which is also its format's version.
// The rest is parts, each after its length.
const (
	plainChunk    = 1
	deflatedChunk = 2
)

// Keys are a deployment's encryption. The zero Keys is none.
type Keys struct {
	Identities []age.Identity
	Recipients []age.Recipient
}

// secret keys the chunks' names and cuts, which would otherwise let whoever has an
// encrypted store test a guess at its values. It covers the recipients too, so
// that a run never shares a chunk that one of its own could not decrypt.
func (k Keys) secret() ([]byte, error) {
	if len(k.Recipients) == 0 {
		return nil, nil
	}
	all := []any{k.Identities[0]}
	for _, recipient := range k.Recipients {
		all = append(all, recipient)
	}
	h := sha256.New()
	fmt.Fprintln(h, "countersign snapshot chunks 1")
	for _, key := range all {
		text, ok := key.(fmt.Stringer)
		if !ok {
			return nil, fmt.Errorf("a snapshot cannot be encrypted with a %T; use keys from countersign keygen --age", key)
		}
		fmt.Fprintln(h, text.String())
	}
	return h.Sum(nil), nil
}

func nameOf(secret, chunk []byte) store.ChunkName {
	mac := hmac.New(sha256.New, secret)
	mac.Write(chunk)
	return store.ChunkName(mac.Sum(nil))
}

func (k Keys) conceal(chunk []byte) ([]byte, error) {
	if len(k.Recipients) == 0 {
		return chunk, nil
	}
	return agefile.Encrypt(chunk, k.Recipients)
}
