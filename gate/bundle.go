package gate

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/internal/attest"
)

const (
	bundleKind     = "bundle/v1"
	workflowFile   = "workflow.yaml"
	assetsFolder   = "assets"
	maxAssetsBytes = 64 << 20
)

type bundleContent struct {
	Files map[string][]byte `json:"files"`
}

// A Bundle is a workflow whose seal is intact. It is immutable, and safe to
// share between runs. Whether its sealer is trusted is for [Admit] to say.
type Bundle struct {
	workflow *Workflow
	sealer   ed25519.PublicKey
	digest   string
	// sealed is file, decrypted.
	file, sealed []byte
}

// Workflow returns the workflow, compiled from the sealed bytes.
func (b *Bundle) Workflow() *Workflow { return b.workflow }

// Sealer returns the key that sealed the bundle.
func (b *Bundle) Sealer() ed25519.PublicKey { return b.sealer }

// Digest identifies the bundle, whether or not it is encrypted.
func (b *Bundle) Digest() string { return b.digest }

// Bytes returns the bundle as it was opened, still encrypted if it was.
func (b *Bundle) Bytes() []byte { return b.file }

// Encrypted reports whether the bundle's file is encrypted.
func (b *Bundle) Encrypted() bool { return agefile.Is(b.file) }

// LoadWorkflow reads a folder's workflow.yaml, or a workflow file by its own
// path, and the assets folder beside it. Nothing else goes into a bundle, so
// keys and worklists may share the folder.
func LoadWorkflow(path string) (*Workflow, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, workflowFile)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give the folder that holds %s", err, workflowFile)
	}
	assets, err := readAssets(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return parseWorkflow(source, path, assets, false)
}

// ParseWorkflow compiles a workflow from its text. Assets are keyed by their
// paths, such as assets/save.png.
func ParseWorkflow(source []byte, assets map[string][]byte) (*Workflow, error) {
	return parseWorkflow(source, workflowFile, assets, false)
}

func readAssets(dir string) (map[string][]byte, error) {
	assets, size := map[string][]byte{}, int64(0)
	folder := os.DirFS(dir)
	err := fs.WalkDir(folder, assetsFolder, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == assetsFolder && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
			return err
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is a link or a device; put the file itself there", filepath.Join(dir, name))
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if size += info.Size(); size > maxAssetsBytes {
			return fmt.Errorf("%s holds over %d MiB; remove what the workflow does not use", filepath.Join(dir, assetsFolder), maxAssetsBytes>>20)
		}
		assets[name], err = fs.ReadFile(folder, name)
		return err
	})
	return assets, err
}

// Seal signs a workflow and its assets. The same files and key give the same
// bytes. With recipients the bundle is then encrypted, which leaves its digest
// as it was. Seal refuses a workflow that admission would refuse anywhere.
func Seal(w *Workflow, key ed25519.PrivateKey, recipients ...age.Recipient) ([]byte, error) {
	if err := errors.Join(w.gaps()...); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	maps.Copy(files, w.assets)
	files[workflowFile] = w.source
	var subjects []attest.Subject
	for _, name := range slices.Sorted(maps.Keys(files)) {
		subjects = append(subjects, attest.About(name, attest.Sum(files[name])))
	}
	sealed, err := attest.Sign(key, bundleKind, subjects, bundleContent{files})
	if err != nil || len(recipients) == 0 {
		return sealed, err
	}
	return agefile.Encrypt(sealed, recipients)
}

// ErrSeal is wrapped by the error for a bundle that is damaged or was changed.
var ErrSeal = errors.New("the bundle's seal is broken")

// OpenBundle checks a bundle's seal and compiles its workflow. Identities are
// needed only for an encrypted bundle.
func OpenBundle(file []byte, identities ...age.Identity) (*Bundle, error) {
	file = attest.Restore(file)
	sealed := file
	if agefile.Is(file) {
		if len(identities) == 0 {
			return nil, errors.New("the bundle is encrypted; give its age identity, in the deployment's encryption.identity or with --identity")
		}
		var err error
		if sealed, err = agefile.Decrypt(file, identities); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrSeal, err)
		}
	}
	statement, err := attest.Open[bundleContent](sealed, bundleKind)
	if err != nil {
		return nil, fmt.Errorf("%w: %w; seal the workflow again", ErrSeal, err)
	}
	files := statement.Predicate.Files
	source := files[workflowFile]
	delete(files, workflowFile)
	workflow, err := parseWorkflow(source, workflowFile, files, true)
	if err != nil {
		return nil, err
	}
	return &Bundle{workflow, statement.Signer, attest.Sum(sealed), bytes.Clone(file), bytes.Clone(sealed)}, nil
}
