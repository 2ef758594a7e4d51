package pdf

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// samples returns files of testdata, which are one page of ours as qpdf 11 encrypts it.
func samples(t testing.TB, pattern string) map[string]string {
	names, _ := filepath.Glob(filepath.Join("testdata", pattern))
	require.NotEmpty(t, names)
	files := map[string]string{}
	for _, name := range names {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		files[name] = string(data)
	}
	return files
}

func TestAFileThatOpensWithoutAPasswordIsRead(t *testing.T) {
	for name, file := range samples(t, "locked-*.pdf") {
		page, err := text(file)
		require.NoError(t, err, name)
		assert.Equal(t, "Total 119.00", page, name)

		opened, err := Open([]byte(file))
		require.NoError(t, err, name)
		attachments, err := opened.Attachments(func(string) bool { return true })
		require.NoError(t, err, name)
		assert.Equal(t, []Attachment{{"factur-x.xml", []byte("<Invoice/>")}}, attachments, name)
	}
	for name, file := range samples(t, "password-*.pdf") {
		_, err := Open([]byte(file))
		assert.ErrorIs(t, err, ErrEncrypted, name)
	}
}
