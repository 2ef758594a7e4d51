package oracle_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/countersign/countersign/oracle"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a flag on the command line still wins
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}

func TestComparisonFollowsTheExpectedType(t *testing.T) {
	for _, c := range []struct {
		kind         oracle.Kind
		want, stored string
		holds        bool
	}{
		{oracle.Decimal, "12.50", "12.5", true}, {oracle.Decimal, "12.50", "1.25e1", true}, {oracle.Decimal, "12.50", "-12.5", false},
		{oracle.Decimal, "0.00", "", false}, {oracle.Decimal, "0.30", "0.30000000000000004", false}, {oracle.Decimal, "1234", "1,234", false},
		{oracle.Text, "000123", "123", false}, {oracle.Text, "a", "a ", false}, {oracle.Integer, "123", "000123", true},
		{oracle.Date, "2026-04-03", "2026-04-03T00:00:00Z", true}, {oracle.Date, "2026-04-03", "2026-04-03 23:00:00", false},
		{oracle.Bool, "true", "1", true}, {oracle.Bool, "false", "maybe", false},
	} {
		assert.Equal(t, c.holds, oracle.Term{Kind: c.kind, Text: c.want}.Holds(oracle.Cell{Text: c.stored}), "%+v", c)
	}
	assert.False(t, oracle.Term{Kind: oracle.Decimal, Text: "1.234"}.Holds(oracle.Cell{Text: "1.234", Local: &oracle.Reading{Problem: "either way"}}))
}

func TestDecimalsAreEqualExactlyWhenTheirValuesAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cents := rapid.Int64().Draw(t, "cents")
		other := rapid.SampledFrom([]int64{cents, -cents, cents + 1, cents / 10}).Draw(t, "other")
		stored := decimal.New(other, -2).StringFixed(rapid.Int32Range(2, 9).Draw(t, "places"))
		assert.Equal(t, cents == other, oracle.Term{Kind: oracle.Decimal, Text: decimal.New(cents, -2).String()}.Holds(oracle.Cell{Text: stored}))
	})
}

// A trial is an effect, and an observation in which exactly it happened.
type trial struct {
	effect oracle.Effect
	seen   oracle.Observation
	// waived are the columns that may take any value.
	waived []string
}

func drawTrial(t *rapid.T) trial {
	text := rapid.StringN(1, 4, -1)
	c := trial{effect: oracle.Effect{
		Op:    rapid.SampledFrom([]oracle.Op{oracle.Insert, oracle.Update, oracle.Delete}).Draw(t, "op"),
		Where: []oracle.Term{{Column: "key", Kind: oracle.Text, Text: "k"}},
	}}
	before, after := oracle.Record{{Column: "key", Text: "k"}}, oracle.Record{{Column: "key", Text: "k"}}
	var ignored []string
	for i, role := range rapid.SliceOfN(rapid.SampledFrom([]string{"has", "any", "ignored", "generated", "unnamed"}), 1, 6).Draw(t, "roles") {
		column := fmt.Sprint("c", i)
		was := oracle.Cell{Column: column, Text: text.Draw(t, "was")}
		is := oracle.Cell{Column: column, Text: was.Text + text.Draw(t, "is")}
		switch {
		case role == "has":
			c.effect.Has = append(c.effect.Has, oracle.Term{Column: column, Kind: oracle.Text, Text: is.Text})
		case role == "any":
			c.effect.Any, c.waived = append(c.effect.Any, column), append(c.waived, column)
		case role == "ignored":
			ignored, c.waived = append(ignored, column), append(c.waived, column)
		case c.effect.Op != oracle.Insert:
			is = was
		case role == "generated":
			c.waived = append(c.waived, column)
		default:
			is = oracle.Cell{Column: column, Null: rapid.Bool().Draw(t, "null")}
		}
		if before, after = append(before, was), append(after, is); role == "generated" {
			c.seen.Surface.Generated = append(c.seen.Surface.Generated, column)
		}
	}
	c.seen.Ignored = func(column string) bool { return slices.Contains(ignored, column) }
	if c.effect.Op != oracle.Insert {
		c.seen.Before = []oracle.Record{before}
	}
	if c.effect.Op != oracle.Delete {
		c.seen.After = []oracle.Record{rapid.Permutation(after).Draw(t, "order")}
	}
	return c
}

func TestExactlyTheEffectHoldsAndNothingElseDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawTrial(t)
		holds := func(after ...oracle.Record) bool {
			seen := c.seen
			seen.After = after
			return len(oracle.Compare(c.effect, seen).Problems) == 0
		}
		require.True(t, holds(c.seen.After...))
		if c.effect.Op == oracle.Delete {
			assert.False(t, holds(c.seen.Before...), "not deleted")
			assert.False(t, holds(append(slices.Clone(c.seen.Before[0]), oracle.Cell{Column: "deleted", Text: "1"})), "only marked")
			return
		}
		saved := c.seen.After[0]
		assert.False(t, holds(), "missing")
		assert.False(t, holds(saved, saved), "twice")
		assert.False(t, holds(append(slices.Clone(saved), oracle.Cell{Column: "extra", Text: "x"})), "another column")
		if c.effect.Has != nil {
			assert.False(t, holds(c.seen.Before...), "nothing saved")
			assert.Equal(t, c.effect.Op == oracle.Insert, holds(append(slices.Clone(c.seen.Before), saved)...), "saved beside the old")
		}
		for i, cell := range saved {
			altered := slices.Clone(saved)
			altered[i] = oracle.Cell{Column: cell.Column, Text: cell.Text + "!"}
			assert.Equal(t, slices.Contains(c.waived, cell.Column), holds(altered), cell.Column)
		}
	})
}

func TestRecordsSurviveJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		record := oracle.Record{{Column: "null", Null: true}, {Column: "local", Text: "1,5", Local: &oracle.Reading{Plain: "1.5"}}}
		for _, data := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "cells") {
			record = append(record, oracle.Cell{Column: rapid.String().Draw(t, "column"), Text: string(data)})
		}
		if rapid.Bool().Draw(t, "plain") {
			record = append(record[:1], oracle.Cell{Column: rapid.StringMatching(`[a-z:,{}]*`).Draw(t, "name"), Text: rapid.StringMatching(`[nul:,{}é]*`).Draw(t, "text")})
		}
		data, err := json.Marshal(record)
		require.NoError(t, err)
		var back oracle.Record
		require.NoError(t, json.Unmarshal(data, &back))
		assert.Equal(t, record, back)
	})
}
