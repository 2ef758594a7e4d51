package gate_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/gate"
)

func TestABundleSavedAgainIsTheSameBundle(t *testing.T) {
	p := newProject(t)
	want := p.bundle(p.author)
	crlf := bytes.ReplaceAll(want.Bytes(), []byte("\n"), []byte("\r\n"))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
	require.NoError(t, err)
	for _, saved := range [][]byte{crlf, wide, append([]byte("\ufeff"), crlf...), bytes.TrimSpace(crlf)} {
		got, err := gate.OpenBundle(saved)
		require.NoError(t, err)
		assert.Equal(t, want.Digest(), got.Digest())
		assert.Equal(t, want.Bytes(), got.Bytes(), "evidence keeps the bytes that were sealed")
	}
}
