package oracle

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
)

// oddCell is the JSON form of a cell that a plain string cannot carry.
type oddCell struct {
	Text string `json:"text,omitempty"`
	// Bytes holds text that is not UTF-8, which JSON would silently alter.
	Bytes []byte   `json:"bytes,omitempty"`
	Local *Reading `json:"local,omitempty"`
}

// MarshalJSON writes the record as an object, with its columns in order.
func (r Record) MarshalJSON() ([]byte, error) {
	if r == nil {
		return []byte("null"), nil
	}
	out := append(make([]byte, 0, 32*len(r)), '{')
	for i, cell := range r {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendString(out, cell.Column), ':')
		switch {
		case cell.Null:
			out = append(out, "null"...)
		case !utf8.ValidString(cell.Text):
			out = appendJSON(out, oddCell{Bytes: []byte(cell.Text), Local: cell.Local})
		case cell.Local != nil:
			out = appendJSON(out, oddCell{Text: cell.Text, Local: cell.Local})
		default:
			out = appendString(out, cell.Text)
		}
	}
	return append(out, '}'), nil
}

func appendString(out []byte, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return appendJSON(out, text)
	}
	return append(append(append(out, '"'), text...), '"')
}

func appendJSON[T string | oddCell](out []byte, v T) []byte {
	data, _ := json.Marshal(v) // neither type can fail
	return append(out, data...)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (r *Record) UnmarshalJSON(data []byte) error {
	if plain, ok := parsePlain(string(data)); ok {
		*r = plain
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); err != nil || open == nil {
		return err
	} else if open != json.Delim('{') {
		return errors.New("a record is not a JSON object")
	}
	*r = Record{}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		cell := Cell{Column: name.(string)}
		if err := decoder.Decode((*cellValue)(&cell)); err != nil {
			return err
		}
		*r = append(*r, cell)
	}
	return nil
}

// parsePlain reads a compact object of nulls and strings without escapes. Nearly
// every record is one, and a resume, a report and each worker read them all.
// BenchmarkUnmarshalRecord shows it to be over ten times quicker than the decoder.
func parsePlain(text string) (r Record, ok bool) {
	if strings.Contains(text, `\`) {
		return nil, false
	}
	r = make(Record, 0, strings.Count(text, `":`))
	for separator := `{"`; text != "}" || len(r) == 0; separator = `,"` {
		var cell Cell
		if text, ok = strings.CutPrefix(text, separator); !ok {
			return nil, false
		}
		cell.Column, text, _ = strings.Cut(text, `"`)
		if text, cell.Null = strings.CutPrefix(text, ":null"); !cell.Null {
			if text, ok = strings.CutPrefix(text, `:"`); !ok {
				return nil, false
			}
			cell.Text, text, _ = strings.Cut(text, `"`)
		}
		r = append(r, cell)
	}
	return r, true
}

type cellValue Cell

func (c *cellValue) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'n':
		c.Null = true
		return nil
	case '"':
		return json.Unmarshal(data, &c.Text)
	}
	var odd oddCell
	err := json.Unmarshal(data, &odd)
	c.Text, c.Local = odd.Text+string(odd.Bytes), odd.Local
	return err
}
