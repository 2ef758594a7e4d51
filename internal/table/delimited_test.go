package table

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func texts(rows []Row) [][]string {
	var all [][]string
	for _, row := range rows {
		var cells []string
		for _, c := range row.Cells {
			cells = append(cells, c.Text)
		}
		all = append(all, cells)
	}
	return all
}

func TestValuesAreExact(t *testing.T) {
	d, err := ReadDelimited([]byte("a,b\r\n\"one\r\ntwo\",5\" nail\r\n\"\"\"\", x \n"), Format{}, nil)
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"one\r\ntwo", `5" nail`}, {`"`, " x "}}, texts(d.Rows))
	assert.Equal(t, 4, d.Rows[1].Number)
}

func TestOffsetsAreInTheFilesOwnBytes(t *testing.T) {
	for data, last := range map[string]string{
		"\xef\xbb\xbfé\nü\n":                     "ü\n",
		"\xe9\n\xfc\n":                           "\xfc\n",
		"\xff\xfe=\xd8\x00\xde\n\x00b\x00\n\x00": "b\x00\n\x00",
	} {
		d, err := ReadDelimited([]byte(data), Format{}, nil)
		require.NoError(t, err)
		assert.Equal(t, last, data[d.Rows[0].Start:d.Rows[0].End])
	}
}

func TestFileLimits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.csv")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, MaxFileBytes+1))
	_, err := ReadFile(path, MaxFileBytes)
	require.ErrorContains(t, err, "huge.csv is larger than the limit of 256 MB")

	_, err = ReadDelimited([]byte(strings.Repeat("a,", maxColumns)+"a\n"), Format{Delimiter: ","}, nil)
	require.ErrorContains(t, err, "limit of 16384 columns")
}

// FuzzDelimited checks that what was read, written out again in quotes, reads the same.
func FuzzDelimited(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"2\r\n\"\"\"\n", "sep=;\rtitle\ra;b\r1;2;\r", "\xff\xfea\x00\n\x00", "a|b\nZo\xeb|\"", "a, b\n1, \"2\""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ReadDelimited(data, Format{Lenient: true, ByPosition: true}, []string{"2"}) // must not panic
		d, err := ReadDelimited(data, Format{}, []string{"a"})
		if err != nil {
			return
		}
		for _, row := range d.Rows {
			require.True(t, 0 < row.Start && row.Start < row.End && row.End <= len(data))
			var quoted []string
			for _, c := range row.Cells {
				quoted = append(quoted, `"`+strings.ReplaceAll(c.Text, `"`, `""`)+`"`)
			}
			s := scanner{text: strings.Join(quoted, ","), delimiter: ",", length: func(string) int { return 0 }}
			again, _ := s.next()
			require.Equal(t, row.Cells, again.Cells)
		}
	})
}
