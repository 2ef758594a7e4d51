package flow_test

import (
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/flow"
)

func TestTextReadsBackAsItself(t *testing.T) {
	texts := []string{
		"", "paid", "Save encounter", "000123", "12.50", "true", "No", "null", "~", "a: b", "a, b", "# c", "*.updated_at",
		"${item.x}", "{a}", " padded ", "two\nlines", "tab\t", `"quoted" \ 'too'`, "Zoë Müller", "a - b", "\u00a0\u2028\x07", "2026-04-03",
	}
	var got struct{ Texts []any }
	require.NoError(t, yaml.Unmarshal([]byte(flow.Map{}.With("texts", flow.List(texts)).String()), &got))
	require.Len(t, got.Texts, len(texts))
	for i, text := range texts {
		require.Equal(t, text, got.Texts[i])
	}
}
