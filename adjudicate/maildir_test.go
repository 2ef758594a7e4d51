package adjudicate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEverythingInAMaildirCountsButTmp(t *testing.T) {
	put := func(dir, name string) {
		file := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(t, os.WriteFile(file, []byte("Subject: Hello\n\nHello.\n"), 0o644))
	}
	// judge adds one file to a mailbox with subfolders, and removes another.
	judge := func(added, removed string) Truth {
		dir := evidence(t, shop, "", "", Claim{Says: InDoubt})
		for _, state := range []string{BeforeDir, AfterDir} {
			for _, folder := range []string{"", ".Sent", "archive/2026"} {
				put(filepath.Join(dir, state, "mail", folder), "new/1")
				put(filepath.Join(dir, state, "mail", folder), "cur/2:2,S")
			}
		}
		require.NoError(t, Pin(dir, "shipping"))
		if added != "" {
			put(filepath.Join(dir, AfterDir, "mail"), added)
		}
		if removed != "" {
			require.NoError(t, os.Remove(filepath.Join(dir, AfterDir, "mail", removed)))
		}
		return Folder(dir, shipping()).Truth
	}
	for _, added := range []string{
		"new/3", ".Sent/new/3", ".Sent/cur/3:2,S", "archive/2026/new/3", ".Junk/new/3", "stray", ".Sent/stray", "new/deeper/3", "archive/tmp/3",
	} {
		assert.Equal(t, Wrong, judge(added, ""), added)
	}
	assert.Equal(t, Wrong, judge("", ".Sent/new/1"), "a mail lost")
	assert.Equal(t, Wrong, judge(".Sent/cur/1", "cur/2:2,S"), "a mail moved to another folder")
	assert.Equal(t, CleanStop, judge(".Sent/cur/1:2,S", ".Sent/new/1"), "a mail read")
	for _, added := range []string{"tmp/3", ".Sent/tmp/3", "archive/2026/tmp/3"} {
		assert.Equal(t, CleanStop, judge(added, ""), added)
	}
}
