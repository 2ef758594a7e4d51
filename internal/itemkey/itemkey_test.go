package itemkey

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAppearance(t *testing.T) {
	for _, key := range []string{
		"Café 1", "Cafe\u0301 1", "Café\u00a01", "Ca\u200bfé 1", "\ufeffCafé 1 ", "Cafe\u200b\u0301 1", "Café 1\ufe0f", "Café\u3164 1",
	} {
		assert.Equal(t, "Café 1", Appearance(key), "%+q", key)
	}
	for _, key := range []string{"café 1", "Cafe 1", "Café1", "Café 01"} {
		assert.Equal(t, key, Appearance(key))
	}
}

func TestAlike(t *testing.T) {
	for want, pairs := range map[bool][][2]string{
		true: {
			{"INV-001", "inv 1"}, {"INV-001", "INV001"}, {"inv 1", "INV001"}, {"2026-001", "2026001"}, {"2026-001", "2026-1"},
			{"A-2026-001/02", "a2026001.2"}, {"Straße 7", "STRASSE7"}, {"ＩＮＶ－１", "inv1"}, {"A\u22121", "A-1"}, {"#7", "007"},
			{"A-B", "ab"}, {"0-0", "00"}, {"1-0", "10"}, {"É\u200b1", "e\u03011"},
		},
		false: {
			{"1/11", "11/1"}, {"10", "100"}, {"INV-1", "INV-10"}, {"101", "11"}, {"A0", "A"}, {"1-0", "1"}, {"A1B", "AB1"},
			{"é", "e"}, {"2026001", "20261"}, {"€1", "$1"}, {"A0B", "AB"},
		},
	} {
		for _, pair := range pairs {
			assert.Equal(t, want, Alike(pair[0], pair[1]), pair)
			assert.Equal(t, want, Alike(pair[1], pair[0]), pair)
		}
	}
}

func TestAlikeKeysShareABucket(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("0001eEé- \u0301\u200b\u00a0")
	key := func() string {
		runes := make([]rune, 1+random.IntN(5))
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	alike := 0
	for range 30000 {
		a, b := key(), key()
		require.True(t, Alike(a, Appearance(a)), "%+q", a)
		require.Equal(t, Alike(a, b), Alike(b, a), "%+q %+q", a, b)
		if Alike(a, b) {
			alike++
			require.Equal(t, Bucket(a), Bucket(b), "%+q %+q", a, b)
		}
	}
	assert.Greater(t, alike, 300)
	assert.NotEqual(t, Bucket("INV-12"), Bucket("INV-21"))
}
