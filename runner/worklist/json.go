package worklist

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

const maxJSONDepth = 64

// A node is a JSON value. Unlike a map it keeps a name that occurs twice, and
// unlike a float it keeps every digit.
type node struct {
	token    json.Token // a scalar, or the delimiter that opens an array or object
	names    []string
	children []node
}

func (n node) is(open json.Delim) bool { return n.token == open }

type jsonParser struct {
	*json.Decoder
	size *size
}

// parseJSON reads a sequence of values, which is one value or JSON Lines.
func (r *reader) parseJSON(text string) ([]node, error) {
	p := jsonParser{Decoder: json.NewDecoder(strings.NewReader(text)), size: &r.size}
	p.UseNumber()
	var values []node
	for strings.TrimLeft(text[p.InputOffset():], " \t\r\n") != "" {
		n, err := p.value(0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errors.New("the JSON stops in the middle of a value; export it again")
		}
		if isLimit(err) {
			return nil, err
		}
		if err != nil {
			line := 1 + strings.Count(text[:p.InputOffset()], "\n")
			return nil, fmt.Errorf("line %d: not valid JSON: %w; correct it there", line, err)
		}
		if values = append(values, n); len(values) > maxItems {
			return nil, errTooManyItems
		}
	}
	return values, nil
}

func (p *jsonParser) value(depth int) (n node, err error) {
	if depth > maxJSONDepth {
		return n, fmt.Errorf("it passes the limit of %d levels of nesting", maxJSONDepth)
	}
	if p.size.parsed++; p.size.parsed > maxCells {
		return n, table.LimitError{Limit: maxCells, Unit: "JSON values"}
	}
	if n.token, err = p.Token(); err != nil || !n.is('{') && !n.is('[') {
		return n, err
	}
	for p.More() {
		if n.is('{') {
			name, err := p.Token()
			if err != nil {
				return n, err
			}
			text, _ := name.(string)
			n.names = append(n.names, text)
		}
		child, err := p.value(depth + 1)
		if err != nil {
			return n, err
		}
		if n.children = append(n.children, child); len(n.children) > maxItems {
			return n, errTooManyItems
		}
	}
	_, err = p.Token()
	return n, err
}

func (r *reader) fromJSON(data []byte) ([]record, error) {
	format := r.format
	if utf8.Valid(data) {
		// JSON is UTF-8 by its standard. The setting is for the exports that the same workflow reads.
		format.Encoding = ""
	}
	text, warnings, err := table.DecodeAndWarn(data, format)
	if err != nil {
		return nil, err
	}
	r.warn(warnings...)
	values, err := r.parseJSON(text)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, errors.New("the file is empty; export it again")
	}
	if len(values) == 1 {
		values = r.unwrap(values[0])
	}
	if err := r.size.addItems(len(values), r.spec.Fields); err != nil {
		return nil, err
	}
	return r.fromObjects(values, r.spec.Fields, "item")
}

// unwrap returns the items of [...], of {"items": [...]}, or of a single item.
func (r *reader) unwrap(n node) []node {
	if n.is('[') {
		return n.children
	}
	at := slices.Index(n.names, "items")
	if at >= 0 && n.children[at].is('[') && !slices.Contains(n.names[at+1:], "items") {
		if _, err := locateSources(r.spec.Fields, n.names); err != nil {
			r.wrapped = true
			return n.children[at].children
		}
	}
	return []node{n}
}

func (r *reader) listInCell(text string, field gate.Field, parent record) ([]record, error) {
	values, err := r.parseJSON(text)
	if isLimit(err) {
		return nil, err
	}
	if err != nil || len(values) != 1 || !values[0].is('[') {
		return nil, fmt.Errorf(`%s is not a list; write it as JSON, such as [{"name": "value"}]`, table.Quote(text))
	}
	return r.entries(values[0].children, field, parent)
}

// entries reads the objects of a list field.
func (r *reader) entries(objects []node, field gate.Field, parent record) ([]record, error) {
	if err := r.size.addEntries(len(objects), field.Fields); err != nil {
		return nil, err
	}
	return r.fromObjects(objects, field.Fields, parent.place()+", "+header(field)+" entry")
}

func (r *reader) fromObjects(objects []node, fields gate.Fields, unit string) ([]record, error) {
	records := make([]record, len(objects))
	var sources []source
	for i, object := range objects {
		rec := record{number: i + 1, unit: unit, cells: make([]table.Cell, len(fields))}
		if !object.is('{') {
			return nil, fmt.Errorf(`%s is not an object; write it as {"name": "value"}`, rec.place())
		}
		var err error
		if i == 0 || !slices.Equal(object.names, objects[i-1].names) {
			if sources, err = locateSources(fields, object.names); err != nil && r.wrapped {
				sources, err = locateSources(withSignedAmounts(fields), object.names)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", rec.place(), err)
			}
		}
		for j, field := range fields {
			if sources[j].value < 0 {
				continue
			}
			value := object.children[sources[j].value]
			if field.Type != gate.List || !value.is('[') {
				rec.take(j, field, sources[j], func(i int) table.Cell { return cellOf(object.children[i], field) })
				continue
			}
			if rec.lists == nil {
				rec.lists = map[int][]record{}
			}
			if rec.lists[j], err = r.entries(value.children, field, rec); err != nil {
				return nil, err
			}
		}
		rec.whole = rec.cells
		records[i] = rec
	}
	return records, nil
}

func cellOf(n node, field gate.Field) table.Cell {
	switch v := n.token.(type) {
	case nil:
		return table.Cell{}
	case string:
		return table.Cell{Text: v}
	case bool:
		return table.Cell{Text: fmt.Sprint(v), Kind: table.Bool}
	case json.Number:
		return numberCell(string(v), field)
	}
	return table.Cell{Problem: fmt.Sprintf("an array or object cannot be read as the %s that the workflow declares; correct the value or the field's type", field.Type)}
}

func numberCell(text string, field gate.Field) table.Cell {
	cell := table.Cell{Text: text, Kind: table.Number}
	if !strings.ContainsAny(text, "eE") {
		return cell
	}
	// From 1e15 on, a number written with an exponent was a float that lost digits.
	d, err := decimal.NewFromString(text)
	if err != nil || field.Type == gate.Text || d.Exponent() < -60 || int(d.Exponent())+d.NumDigits() > 15 {
		cell.Problem = fmt.Sprintf("the number %s has an exponent, so digits may be lost; write it out in full, in quotes", table.Quote(text))
	} else {
		cell.Text = d.String()
	}
	return cell
}
