package strictyaml

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// deepest finds the depth of a tree, counting nodes as the converter does.
type deepest struct {
	depth int
	most  *int
}

func (d deepest) Visit(n ast.Node) ast.Visitor {
	*d.most = max(*d.most, d.depth)
	if _, isPair := n.(*ast.MappingValueNode); !isPair {
		d.depth++
	}
	return d
}

// The parser nests some text that looks flat. Any few lines, repeated, are either
// flat or very deep, and the shape must tell which just as the parser does.
func TestShapeNestsAsTheParserDoes(t *testing.T) {
	starts := []string{"k#:", "k#:", "-", "-", "- k#:", "- -", "? k#", ":", "&a k#:", "!!str k#:", "*a :", `"k#":`, ""}
	values := []string{"", "", "", " x", " &a", " &a x", " *a", " !!str", " !!str x", " [x]", " {a: 1, b}", " [a: 1]", " |", " # note"}
	random := rand.New(rand.NewPCG(3, 4))
	flat, deep := 0, 0
	for range 1200 {
		var lines string
		for i := range 1 + random.IntN(3) {
			start := strings.ReplaceAll(starts[random.IntN(len(starts))], "#", "#x"+strconv.Itoa(i))
			lines += strings.Repeat(" ", random.IntN(2)*2*min(i, 2)) + start + values[random.IntN(len(values))] + "\n"
		}
		repeated := func(times int) string {
			var text strings.Builder
			for i := range times {
				text.WriteString(strings.ReplaceAll(lines, "k#", "k"+strconv.Itoa(i)))
			}
			return text.String()
		}
		if _, err := parser.ParseBytes([]byte(repeated(3)), 0); err != nil {
			continue
		}
		text, depth := repeated(maxDepth+10), 0
		parsed, err := parser.ParseBytes([]byte(text), 0)
		require.NoError(t, err, lines)
		ast.Walk(deepest{most: &depth}, parsed.Docs[0])
		if err := checkShape("f", lexer.Tokenize(text), true); depth > maxDepth {
			deep++
			assert.Error(t, err, "%q", lines)
		} else {
			flat++
			assert.NoError(t, err, "%q", lines)
		}
	}
	assert.Greater(t, flat, 50)
	assert.Greater(t, deep, 5)
}
