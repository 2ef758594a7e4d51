package oracle

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSubtractEqualsTakingAwayOneAtATime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ignored := func(column string) bool { return column == "seen" }
	some := func() []Record {
		records := make([]Record, random.IntN(8))
		for i := range records {
			for range random.IntN(4) {
				cell := []Cell{{Null: true}, {}, {Text: "x"}}[random.IntN(3)]
				cell.Column = []string{"a", "b", "seen"}[random.IntN(3)]
				records[i] = append(records[i], cell)
			}
		}
		return records
	}
	for range 2000 {
		a, b := some(), some()
		want := slices.Clone(a)
		for _, r := range b {
			if i := slices.IndexFunc(want, func(other Record) bool { return Same(r, other, ignored) }); i >= 0 {
				want = slices.Delete(want, i, i+1)
			}
		}
		require.Equal(t, want, subtract(a, b, ignored))
	}
}
