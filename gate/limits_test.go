package gate

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withBody returns a workflow whose one write has the YAML as its body, at column 9.
func withBody(body string) []byte {
	return []byte(`countersign: 1
name: limits
items: {key: [id], fields: {id: text}}
steps:
  - id: post
    require: [{surface: db.accounts, where: {id: "${item.id}"}}]
    effects: [{insert: db.notes, where: {id: "${item.id}"}}]
    api:
      target: books
      path: /notes
      json:
        ` + body + "\n")
}

// numbered repeats the text, with a new number for each # in it.
func numbered(text string, n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

func nested(open, inner, shut string, n int) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(shut, n)
}

func TestCostlyYAMLIsRefusedInEveryKindOfFile(t *testing.T) {
	const tooDeep = "limit of 100 levels; flatten it"
	for name, c := range map[string]struct{ text, want string }{
		"flow lists":         {nested("[", "", "]", 20_000), tooDeep},
		"flow mappings":      {nested("{a: ", "1", "}", 10_000), tooDeep},
		"never closed":       {strings.Repeat("[a: ", 10_000), tooDeep},
		"block lists":        {strings.Repeat("- ", 20_000) + "x", tooDeep},
		"at one column":      {strings.Repeat("a:\n-\n", 10_000), tooDeep},
		"by anchors":         {strings.Repeat("a:\n &x\n", 10_000), tooDeep},
		"by tags":            {numbered("a#: !t\n", 10_000), "the tag !t is not supported"},
		"a long key":         {strings.Repeat("k", 100_000) + ": [" + strings.Repeat("0,", 5000) + "0]", "limit of 256 MiB; shorten"},
		"many keys":          {numbered("k#: 1\n", 2001), "limit of 2000 keys in one mapping; split it"},
		"many empty entries": {strings.Repeat("-\n", 2100), "limit of 2000 empty values"},
		"many empty keys":    {"{" + numbered("k#,", 2100) + "}", "limit of 2000 empty values"},
		"many documents":     {strings.Repeat("---\n...\n", 600), "limit of 1000 document markers"},
		"aliases of text":    {"- &a " + strings.Repeat("x", 100_000) + strings.Repeat("\n- *a", 200), "limit of 16 MiB of text"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseWorkflow([]byte(c.text), nil)
			require.ErrorContains(t, err, c.want)
			_, err = ParseInvoiceTemplate("template.yaml", []byte(c.text))
			require.ErrorContains(t, err, c.want)
			file := filepath.Join(t.TempDir(), "deployment.yaml")
			require.NoError(t, os.WriteFile(file, []byte(c.text), 0o600))
			_, err = LoadDeployment(file)
			require.ErrorContains(t, err, c.want)
		})
	}
}

func TestLongYAMLIsNotTakenForDeep(t *testing.T) {
	for name, body := range map[string]string{
		"most keys":          numbered("k#: 1\n        ", 2000),
		"lists at their key": numbered("k#:\n        - a: 1\n          b:\n        - [x, {y: z}]\n        ", 300),
		"anchors and tags":   numbered("k#: &a#\n          x: !!str 1\n        &b# l#: *a#\n        ", 300),
		"anchors alone":      numbered("k#:\n          &a#\n          x: 1\n          y: 2\n        ", 300),
		"explicit keys":      numbered("? k#\n        : [1]\n        ", 300),
		"block text":         numbered("k#: |\n          - - [[ {a:\n        ", 300),
		"pairs in a list":    "[" + numbered("k#: 1, ", 3000) + "]",
		"deep, within reach": nested("[", "1", "]", 96),
	} {
		_, err := ParseWorkflow(withBody(body), nil)
		assert.NoError(t, err, name)
	}
}

func TestCostlyExpressionsAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		nested("(", "1", ")", 5000):                            "limit exceeded: 250; write a shorter expression",
		nested("{1:", "1", "}", 200):                           "limit of 32 parts",
		"size([1]" + strings.Repeat(".map(x,{x:x})", 30) + ")": "limit of 32 parts",
		strings.Repeat(`\'{}`, 40_000):                         "never closed",
	} {
		_, err := ParseWorkflow(withBody("|\n          ${"+source+"}"), nil)
		require.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 1000)
	}
	_, err := ParseWorkflow(withBody(`"${[1]`+strings.Repeat(".filter(x, x > 0).map(x, x + 1)", 20)+`}"`), nil)
	require.NoError(t, err, "a long chain whose type does not grow")
}

func TestOnlyTheFirstProblemsAreListed(t *testing.T) {
	_, err := ParseWorkflow(withBody(numbered("k#: ${item.x#}\n        ", 1000)), nil)
	require.ErrorContains(t, err, "there are more problems")
	assert.Equal(t, 100, strings.Count(err.Error(), "\n"))
}

func TestASealedWorkflowOpensPastTheLimitsOnSize(t *testing.T) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	for want, source := range map[string][]byte{
		"limit of 2000 keys":  withBody(numbered("k#: 1\n        ", 2001)),
		"limit of 2000 empty": withBody(strings.Repeat("-\n        ", 2100)),
		"256 KiB together":    withBody(strings.Repeat("- ${'"+strings.Repeat("x", 90_000)+"'}\n        ", 3)),
		"limit of 32 parts":   withBody(`"${` + nested("[", "1", "]", 33) + `}"`),
		"limit of 200 names":  append(withBody("{}"), numbered("  - read: [{surface: db.notes, where: {id: x}, as: n#}]\n", 201)...),
	} {
		_, err := ParseWorkflow(source, nil)
		require.ErrorContains(t, err, want)
		sealed, err := Seal(&Workflow{source: source}, key) // as a version without the limit sealed it
		require.NoError(t, err)
		bundle, err := OpenBundle(sealed)
		require.NoError(t, err, want)
		assert.Equal(t, "limits", bundle.Workflow().Name)
	}
}

// BenchmarkParseKeys shows that the cost follows the number of keys.
func BenchmarkParseKeys(b *testing.B) {
	for _, thousands := range []int{10, 50} {
		source := withBody(numbered("group#:"+numbered("\n          k#: 1", 1000)+"\n        ", thousands))
		b.Run(fmt.Sprint(thousands*1000), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := ParseWorkflow(source, nil)
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkRefuseYAML(b *testing.B) {
	for name, body := range map[string]string{
		"flow":  nested("[", "", "]", 100_000),
		"block": strings.Repeat("- ", 100_000),
		"keys":  numbered("k#: 1\n        ", 50_000),
	} {
		source := withBody(body)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := ParseWorkflow(source, nil)
				require.ErrorContains(b, err, "limit")
			}
		})
	}
}
