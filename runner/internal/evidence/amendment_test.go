package evidence

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/runner/internal/journal"
)

// Whoever holds the runner's key can rewrite a journal and sign its receipt, but not its amendment.
func TestAnAmendmentMustBeTheOneThatWasSigned(t *testing.T) {
	const sample = "../../testdata/amended"
	key, err := gate.LoadPrivateKey(filepath.Join(sample, "runner.key"))
	require.NoError(t, err)
	for want, edit := range map[string]func(*journal.Entry){
		"not the one that was signed": func(e *journal.Entry) { e.Amendment.Changes = e.Amendment.Changes[1:] },
		"not by the approver":         func(e *journal.Entry) { e.Amendment.Approver.Key = key.Public().(ed25519.PublicKey) },
		"the amendment is not valid":  func(e *journal.Entry) { e.Amendment.Signed[40] ^= 1 },
		"amends another deployment":   func(e *journal.Entry) { e.Amendment.From = e.Amendment.To },
	} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(sample, "run"))))
		var rewritten []byte
		var head string
		for line := range bytes.Lines(read(t, dir, journalFile)) {
			e, err := journal.Decode(bytes.TrimSpace(line))
			require.NoError(t, err)
			if e.Kind == journal.Amended {
				edit(e)
			}
			e.Prev, e.Hash = head, ""
			line, err = journal.Encode(e)
			require.NoError(t, err)
			rewritten, head = append(append(rewritten, line...), '\n'), e.Hash
		}
		r, err := attest.Open[receipt](read(t, dir, receiptFile), receiptKind)
		require.NoError(t, err)
		for i, s := range r.Subjects {
			if s.Name == journalFile {
				r.Subjects[i] = attest.About(s.Name, attest.Sum(rewritten))
			}
		}
		r.Predicate.Head = head
		forged, err := attest.Sign(key, receiptKind, r.Subjects, r.Predicate)
		require.NoError(t, errors.Join(err,
			os.WriteFile(filepath.Join(dir, journalFile), rewritten, 0o644), os.WriteFile(filepath.Join(dir, receiptFile), forged, 0o644)))
		_, err = Verify(dir, Keys{Runner: key.Public().(ed25519.PublicKey)})
		assert.ErrorContains(t, err, want)
	}
}
