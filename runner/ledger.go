package runner

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"

	"github.com/countersign/countersign/runner/internal/evidence"
	"github.com/countersign/countersign/runner/runtype"
)

// A Ledger describes what [Runner.ExportLedger] wrote.
type Ledger = runtype.Ledger

// ExportLedger writes the store's ledger: an entry for every admission, refusal, decision,
// resume and end, under a checkpoint that the runner signs. After an error, discard what was written.
func (r *Runner) ExportLedger(ctx context.Context, w io.Writer) (_ *Ledger, err error) {
	defer r.scrub(&err)
	return evidence.ExportLedger(ctx, r.site, w)
}

// ExtendLedger is [Runner.ExportLedger] for a file that is to replace the one in kept.
// It fails unless kept is a whole ledger, and the new one begins with all its entries.
func (r *Runner) ExtendLedger(ctx context.Context, w io.Writer, kept io.Reader) (_ *Ledger, err error) {
	defer r.scrub(&err)
	return evidence.ExtendLedger(ctx, r.site, w, kept)
}

// LedgerFiles are what [VerifyInLedger] proves a run against.
type LedgerFiles struct {
	// Ledger is the path of what [Runner.ExportLedger] wrote.
	Ledger string
	// Earlier are the paths of runs' folders, receipts, checkpoints or ledgers that the reviewer has kept.
	Earlier []string
	// Signers may have signed any of those, beside the run's own runner.
	Signers []ed25519.PublicKey
}

// VerifyInLedger is [Verify] that also fails unless the run is in the ledger, and the
// ledger extends the checkpoint of the run's receipt and each earlier one.
func VerifyInLedger(dir string, keys Keys, files LedgerFiles) (*Verification, error) {
	if keys.Runner == nil || files.Ledger == "" {
		return nil, errors.New("the runner's public key and a ledger are needed to verify a run in it")
	}
	return evidence.VerifyInLedger(dir, evidence.Keys(keys), evidence.LedgerFiles(files))
}
