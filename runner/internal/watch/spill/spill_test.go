package spill

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEntriesReadAsTheyWereAdded(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	var l Log
	defer l.Close()
	var entries [][]byte
	var places []int64
	for l.written < inMemory+3*writeBytes {
		entry := make([]byte, random.IntN(1<<random.IntN(19)))
		_, _ = source.Read(entry) // it cannot fail
		entries, places = append(entries, entry), append(places, l.Add(entry))
		i := random.IntN(len(entries))
		require.True(t, bytes.Equal(entries[i], l.Get(places[i])))
	}
	for i := range entries {
		require.True(t, bytes.Equal(entries[i], l.Get(places[i])))
	}
	assert.NoError(t, l.Err())
}

func TestTheFileHasNoNameAndNothingInTheClear(t *testing.T) {
	var l Log
	defer l.Close()
	l.Add(bytes.Repeat([]byte("a secret"), inMemory/8))
	stored, err := io.ReadAll(l.file)
	require.NoError(t, err)
	assert.Greater(t, len(stored), inMemory)
	assert.False(t, bytes.Contains(stored, []byte("a secret")))
	name := l.file.Name()
	if runtime.GOOS == "windows" {
		l.Close()
	}
	assert.NoFileExists(t, name)
}

func TestAFailedReadFailsTheLog(t *testing.T) {
	var l Log
	defer l.Close()
	onDisk, atHand := l.Add(make([]byte, inMemory)), l.Add([]byte("x"))
	require.NoError(t, l.file.Close())
	assert.Nil(t, l.Get(onDisk))
	assert.Nil(t, l.Get(atHand))
	assert.ErrorIs(t, l.Err(), os.ErrClosed)
}
