package expr

import (
	"errors"
	"regexp"
	"strings"
)

// A Part is a stretch of a template: literal text, or the inside of a ${…}.
type Part struct {
	Text       string
	Expression bool
}

// Split cuts a template into parts. $${ stands for a literal ${.
func Split(template string) ([]Part, error) {
	var parts []Part
	var cut cutter
	for template != "" {
		before, rest, found := strings.Cut(template, "${")
		if found && strings.HasSuffix(before, "$") {
			parts, template = append(parts, Part{Text: before + "{"}), rest
			continue
		}
		if before != "" {
			parts = append(parts, Part{Text: before})
		}
		if !found {
			break
		}
		end := cut.closingBrace(rest)
		if end < 0 {
			return nil, errors.New("a ${ is never closed; add the }, or write $${ for the characters themselves")
		}
		parts, template = append(parts, Part{Text: rest[:end], Expression: true}), rest[end+1:]
	}
	return parts, nil
}

const stringLiteral = `\b[rR]"[^"]*"|\b[rR]'[^']*'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	braces   = regexp.MustCompile(stringLiteral + `|[{}"']`)
	literals = regexp.MustCompile(stringLiteral + `|\b\d+\.\d+\b`)
)

// A cutter counts the quotes that are never closed. Each takes a search to the
// end of the template, and no valid expression has many.
type cutter struct{ strayQuotes int }

const maxStrayQuotes = 10

func (c *cutter) closingBrace(source string) int {
	for depth, from := 0, 0; c.strayQuotes <= maxStrayQuotes; {
		at := braces.FindStringIndex(source[from:])
		if at == nil {
			break
		}
		switch source[from+at[0] : from+at[1]] {
		case `"`, `'`:
			c.strayQuotes++
		case "{":
			depth++
		case "}":
			if depth--; depth < 0 {
				return from + at[0]
			}
		}
		from += at[1]
	}
	return -1
}

// exactLiterals makes 0.02 a decimal, before CEL can read it as a float.
func exactLiterals(source string) string {
	return literals.ReplaceAllStringFunc(source, func(token string) string {
		if token[0] < '0' || token[0] > '9' {
			return token
		}
		return `decimal("` + token + `")`
	})
}
