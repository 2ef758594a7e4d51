package redact

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
)

func TestHidePaths(t *testing.T) {
	own, other := filepath.Join(t.TempDir(), "my project"), filepath.Join(t.TempDir(), "Jane Doe", "books")
	require.NoError(t, os.CopyFS(own, os.DirFS("../../testdata/v1")))
	require.NoError(t, os.MkdirAll(other, 0o755))
	t.Chdir(filepath.Dir(own))
	d, err := gate.LoadDeployment(filepath.Join("my project", "deployment.yaml"))
	require.NoError(t, err)
	p, err := NewPolicy(d)
	require.NoError(t, err)
	spell := strings.NewReplacer("OWN", own, "OTHER", other)
	for text, want := range map[string]string{
		"open OWN/shop/a.csv: denied":               "open shop/a.csv: denied",
		"my project/deployment.yaml:3: no":          "deployment.yaml:3: no",
		`"OTHER/gone/too/a.db" and (OTHER/b.db)`:    `"…/a.db" and (…/b.db)`,
		"file://OTHER/a.db?mode=ro":                 "file://…/a.db?mode=ro",
		"dir=OTHER is locked, as is OTHER/":         "dir=…/books is locked, as is …/books/",
		"stat /no/such/mount/a.csv: missing":        "stat …/a.csv: missing",
		"../jane/items.csv, row 4":                  "…/items.csv, row 4",
		`open C:\Users\jane\a.csv: denied`:          "open …/a.csv: denied",
		`cannot read \\files\finance\jane\a.csv`:    "cannot read …/a.csv",
		"POST OTHER/7":                              "POST OTHER/7",
		"http://127.0.0.1:1OTHER answered":          "http://127.0.0.1:1OTHER answered",
		"the page /orders/7/refund, of 1/2/2026, /": "the page /orders/7/refund, of 1/2/2026, /",
		"the page /usr/7 says a / b":                "the page /usr/7 says a / b",
	} {
		assert.Equal(t, spell.Replace(want), p.HidePaths(spell.Replace(text)))
	}
}
