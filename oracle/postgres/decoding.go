package postgres

import (
	"strings"

	"github.com/countersign/countersign/oracle"
)

// A change is one line of the test_decoding plug-in, such as
//
//	table public.t: UPDATE: old-key: id[integer]:1 new-tuple: id[integer]:2 note[text]:'it''s'
//
// The line holds every column, granted or not, so it must never be quoted in an error.
type change struct {
	// tables are as the plug-in quotes them. Only a TRUNCATE has several.
	tables []string
	// tuples are the old and new values by column, less those that are null or left out.
	tuples []map[string]string
	// nulls names the columns that are null in the last tuple.
	nulls []string
	op    oracle.Op
}

func parseChange(line string) (c change, ok bool) {
	names, rest, ok := cutOutsideQuotes(strings.TrimPrefix(line, "table "), ": ")
	for more := ok; more; {
		var name string
		name, names, more = cutOutsideQuotes(names, ", ")
		c.tables = append(c.tables, name)
	}
	action, rest, _ := strings.Cut(rest, ": ")
	if action == "TRUNCATE" || rest == "(no-tuple-data)" {
		return c, ok
	}
	c.op = oracle.Op(strings.ToLower(action))
	values := map[string]string{}
	for rest = strings.TrimPrefix(rest, "old-key: "); rest != ""; {
		if after, found := strings.CutPrefix(rest, "new-tuple: "); found {
			c.tuples, c.nulls, values, rest = append(c.tuples, values), nil, map[string]string{}, after
		}
		name, typed, hasName := cutOutsideQuotes(rest, "[")
		_, valued, hasType := cutOutsideQuotes(typed, "]:")
		if !hasName || !hasType {
			return c, false
		}
		var value string
		value, rest, _ = cutOutsideQuotes(valued, " ")
		if value == "null" {
			c.nulls = append(c.nulls, unquote(name, `"`))
		} else if value != "unchanged-toast-datum" {
			values[unquote(name, `"`)] = unquote(strings.TrimPrefix(value, "B"), "'")
		}
	}
	c.tuples = append(c.tuples, values)
	return c, ok
}

// cutOutsideQuotes is strings.Cut for a separator outside '…' and "…". A doubled
// quote needs no care: it closes the quotation and opens it again.
func cutOutsideQuotes(text, separator string) (before, after string, found bool) {
	var quote byte
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case strings.HasPrefix(text[i:], separator):
			return text[:i], text[i+len(separator):], true
		}
	}
	return text, "", false
}

func unquote(text, quote string) string {
	if len(text) < 2 || !strings.HasPrefix(text, quote) {
		return text
	}
	return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)
}
