// Package refunds is the project that countersign init writes: a workflow that
// refunds orders in the shop fixture, its deployment and two worklists.
package refunds

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/gate"
)

//go:embed *.yaml *.csv
var files embed.FS

// Create writes the project, with new keys and a new shop, into an empty or new folder.
func Create(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w; name a new or empty folder", err)
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s is not empty; name a new or empty folder", dir)
		}
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*.key\n*.auth\n/runs/\n/shop/\n/state/\n"), 0o644); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, "keys"), 0o700); err != nil {
		return err
	}
	for _, role := range []string{"author", "controller", "runner"} {
		if _, err := gate.GenerateKey(filepath.Join(dir, "keys", role)); err != nil {
			return err
		}
	}
	return fixtures.CreateShop(dir)
}
