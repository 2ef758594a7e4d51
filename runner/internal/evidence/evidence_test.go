package evidence

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/builtin"
	"github.com/countersign/countersign/runner/internal/site"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/runtype"
)

// sample copies the released sample, a run in doubt whose first payment was resent, and its store.
func sample(t *testing.T) (dir string, keys Keys) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../testdata/v1")))
	load := func(name string) ed25519.PublicKey {
		key, err := gate.LoadPublicKey(filepath.Join(dir, name+".pub"))
		require.NoError(t, err)
		return key
	}
	return dir, Keys{Runner: load("runner"), Sealers: []ed25519.PublicKey{load("author")}, Approvers: []ed25519.PublicKey{load("controller")}}
}

func openSite(t *testing.T, dir string) (h *site.Site, run string) {
	d, err := gate.LoadDeployment(filepath.Join(dir, "deployment.yaml"))
	require.NoError(t, err)
	h, err = site.Open(t.Context(), d, builtin.Env{}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { h.Close() })
	runs, err := h.Runs(t.Context())
	require.NoError(t, err)
	return h, runs[0].Run
}

func read(t *testing.T, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

func TestAnExportHoldsTheStoresJournalAndVerifies(t *testing.T) {
	dir, keys := sample(t)
	h, run := openSite(t, dir)
	out := filepath.Join(dir, "again")
	require.NoError(t, Export(t.Context(), h, run, out))
	assert.Equal(t, read(t, dir, "run", journalFile), read(t, out, journalFile))
	v, err := Verify(out, keys)
	require.NoError(t, err)
	assert.Equal(t, runtype.Verification{
		Format: 1, Verified: true, Run: run, Outcome: runtype.ReconciliationRequired,
		Records: bytes.Count(read(t, out, journalFile), []byte("\n")), Files: 6, Decisions: 1, Unchecked: []string{},
		Signatures: []runtype.Signature{
			{Act: "sealed", Name: "author", Key: gate.KeyID(keys.Sealers[0])},
			{Act: "approved", Name: "controller", Key: gate.KeyID(keys.Approvers[0])},
			{Act: "decided", Name: "controller", Key: gate.KeyID(keys.Approvers[0])},
		},
	}, *v)
}

func TestAnUnknownRunLeavesTheFolderAlone(t *testing.T) {
	dir, keys := sample(t)
	h, _ := openSite(t, dir)
	assert.ErrorIs(t, Export(t.Context(), h, "no-such-run", filepath.Join(dir, "run")), store.ErrNotFound)
	_, err := Verify(filepath.Join(dir, "run"), keys)
	assert.NoError(t, err)
}

func TestAnyChangedByteOfASignedFileIsNamed(t *testing.T) {
	dir, keys := sample(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{journalFile, resultFile, reportFile, site.BundleBlob, site.AuthorizationBlob} {
		path := filepath.Join(dir, "run", name)
		original := read(t, path)
		for range 8 {
			changed := bytes.Clone(original)
			changed[random.IntN(len(changed))] ^= 1 << random.IntN(8)
			require.NoError(t, os.WriteFile(path, changed, 0o644))
			_, err := Verify(filepath.Dir(path), keys)
			assert.ErrorContains(t, err, name)
		}
		require.NoError(t, os.WriteFile(path, original, 0o644))
	}
}

func TestEachSignerMustBeTheReviewersOwn(t *testing.T) {
	dir, keys := sample(t)
	stranger, _, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	for want, edit := range map[string]func(*Keys){
		"not by the runner's key":        func(k *Keys) { k.Runner = stranger },
		"not the sealer that you gave":   func(k *Keys) { k.Sealers = []ed25519.PublicKey{stranger} },
		"not the approver that you gave": func(k *Keys) { k.Approvers = []ed25519.PublicKey{stranger} },
	} {
		other := keys
		edit(&other)
		_, err := Verify(filepath.Join(dir, "run"), other)
		assert.ErrorContains(t, err, want)
	}
	v, err := Verify(filepath.Join(dir, "run"), Keys{Runner: keys.Runner})
	require.NoError(t, err)
	assert.Len(t, v.Unchecked, 2, "without the reviewer's copies, both signers rest on the runner's word")
}

func TestEntriesFollowEachWrite(t *testing.T) {
	dir, _ := sample(t)
	var told []string
	intents := map[int]string{}
	for e, err := range Entries(filepath.Join(dir, "run"), nil) {
		require.NoError(t, err)
		switch e.Kind {
		case "intent":
			intents[e.Write] = e.Item
			assert.Equal(t, oracle.Insert, e.Effects[0].Op)
		case "settled":
			told = append(told, fmt.Sprint(intents[e.Write], " ", e.Verdict, " ", len(e.Effects[0].Changes)))
		case "decided":
			told = append(told, string(e.Decision.Ruling))
		}
	}
	assert.Equal(t, []string{"P-1 unknown 0", "resend", "P-1 confirmed 1", "P-2 unknown 0"}, told)
}

func TestEntriesEndWhereTheChainBreaks(t *testing.T) {
	dir, _ := sample(t)
	lines := bytes.SplitAfter(read(t, dir, "run", journalFile), []byte("\n"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, journalFile), bytes.Join(slices.Delete(lines, 2, 3), nil), 0o644))
	var seqs []int
	var last error
	for e, err := range Entries(dir, nil) {
		seqs, last = append(seqs, e.Seq), err
	}
	assert.Equal(t, []int{1, 2, 0}, seqs)
	assert.ErrorContains(t, last, "record 3")

	for e := range Entries(dir, nil) {
		assert.Equal(t, "opened", e.Kind)
		break
	}
}
